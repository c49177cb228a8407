"""The photo reader, trained in miniature on one font and a few words."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from examples.commands import run
from examples.photo_ocr import measure
from examples.photo_ocr.classify import CLASSES, JUNK, Guess, classes_of
from examples.photo_ocr.commands import app
from examples.photo_ocr.photos import PARTS, labelled_photos
from examples.photo_ocr.pictures import open_photo
from examples.photo_ocr.reader import Reader
from examples.photo_ocr.smoothing import bell, smoothed
from examples.photo_ocr.spell import Speller, Word
from trynext import InputError

FONT = Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans-Bold.ttf"
WORDS = ["north", "south", "hotel", "store", "house", "street"]
PHOTOS = 24


def sign(text, size, ink, ground, shape=(200, 80)):
    """A picture drawn without the example's renderer, and the box of each character."""
    image, font = Image.new("RGB", shape, ground), ImageFont.truetype(FONT, size)
    draw, corner = ImageDraw.Draw(image), (shape[0] // 8, shape[1] // 4)
    draw.text(corner, text, ink, font)
    _, top, _, bottom = draw.textbbox(corner, text, font)
    edges = [corner[0] + round(font.getlength(text[:n])) for n in range(len(text) + 1)]
    return image, [(edges[n], top, edges[n + 1], bottom) for n in range(len(text))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, words, characters = tmp_path_factory.mktemp("photos"), [], []
    (folder / "images").mkdir()
    for n in range(PHOTOS):
        name, text = f"{n:02}.png", WORDS[n % len(WORDS)].upper()
        image, boxes = sign(text, 16 + n * 7 % 15, *[("white", "navy"), ("black", "khaki")][n // 3 % 2])
        image.save(folder / "images" / name)
        words.append((name, *boxes[0][:2], *boxes[-1][2:], text))
        characters += [(name, *box, character) for box, character in zip(boxes, text, strict=True)]
    columns = ["image", "left", "top", "right", "bottom"]
    pd.DataFrame(words, columns=[*columns, "text"]).to_csv(folder / "words.csv", index=False)
    pd.DataFrame(characters, columns=[*columns, "char"]).to_csv(folder / "characters.csv", index=False)
    (folder / "dictionary").write_text("\n".join(WORDS))
    shutil.copy(FONT, folder)
    return folder


def command(*arguments):
    return run(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def model(folder):
    options = "--words", folder / "dictionary", "--fonts", folder, "--out", folder / "out"
    assert command("train", folder, "--signs", 100, *options) == 0
    return folder / "out" / "photo_ocr.npz"


@pytest.mark.parametrize(("size", "ink", "ground"), [(20, "black", "white"), (70, "yellow", "darkgreen")])
def test_read_finds_a_word_of_any_size_and_draws_its_box(model, tmp_path, capsys, size, ink, ground):
    image, boxes = sign("HOTEL", size, ink, ground, (400, 240))
    image.save(tmp_path / "sign.png")
    assert command("read", tmp_path / "sign.png", "--model", model, "--out", tmp_path) == 0
    text, *box = capsys.readouterr().out.split()
    assert text == "HOTEL"
    assert list(map(int, box)) == pytest.approx([*boxes[0][:2], *boxes[-1][2:]], abs=size / 4)
    drawn = open_photo(tmp_path / "sign-boxes.jpg").astype(int)
    red, green, blue = drawn[int(box[1]) - size // 2 - 14 : int(box[3]) + 2, int(box[0]) : int(box[2])].T
    assert (green - np.maximum(red, blue) > 150).any()


@pytest.mark.parametrize("shape", [(1, 1), (11, 11), (12, 3000), (3000, 40), (120, 160)])
def test_a_photo_without_text_gives_no_words(model, shape):
    pixels = np.random.default_rng(0).integers(120, 135, (*shape, 3), dtype=np.uint8)
    assert Reader.load(model).read(pixels) == []


def test_read_starts_without_the_heavy_libraries(model, folder, tmp_path):
    photo = folder / "images" / "20.png"
    arguments = ["-X", "importtime", "-m", "examples.photo_ocr", "read", photo, "--model", model, "--out", tmp_path]
    done = subprocess.run([sys.executable, *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.startswith("HOTEL\t")
    assert not {"scipy", "sklearn", "pandas", "matplotlib"} & set(done.stderr.split())


def test_ceiling_blames_the_stage_that_was_broken(model, folder, tmp_path, capsys):
    assert command("ceiling", folder, "--part", "held-out", "--model", model, "--out", tmp_path) == 0
    assert "Ceiling analysis" in capsys.readouterr().out
    assert "<svg" in (tmp_path / "photo_ocr-ceiling.html").read_text(encoding="utf-8")
    reader, photos = Reader.load(model), list(labelled_photos(folder, "tuning").values())
    assert measure.ceiling(reader, photos).baseline > 0.7
    for stage in ("detect", "split", "classify"):
        broken = Reader.load(model)
        broken.stages[stage] = lambda _: []
        result = measure.ceiling(broken, photos[:4])
        assert (result.baseline, result.bottleneck, result.table["score"].iloc[-1]) == (0, stage, 1)


def test_photos_are_dealt_out_in_runs_and_each_has_one_part(folder):
    texts = [[photo.labels[0].text.lower() for photo in labelled_photos(folder, part).values()] for part in PARTS]
    every = WORDS * (PHOTOS // len(WORDS))
    assert texts == [every[:10], every[10:20], every[20:]]


def test_the_measure_counts_words_of_three_characters_whatever_their_case():
    found, true = (
        [Word(text, (0, 0, 1, 1)) for text in each.split()] for each in ("The THE cat, of x12", "the Cat dog a")
    )
    assert measure.tally(found, true) == (2, 4, 3)
    assert measure.f1(2, 4, 3) == pytest.approx(2 / (4 / 2 + 3 / 2))


@pytest.mark.parametrize(
    ("seen", "meant", "expected"),
    [
        ("H0TEL", "HOTEL", "HOTEL"),
        ("Stneet", "Street", "Street"),
        ("Tetley", "Tetley", "Tetley"),
        ("1898", "1898", "1898"),
    ],
)
def test_spelling_mends_a_doubtful_letter_and_keeps_names_and_numbers(seen, meant, expected):
    chances = 0.7 * np.eye(CLASSES)[classes_of(seen)] + 0.3 * np.eye(CLASSES)[classes_of(meant)]
    junk = Guess(np.eye(CLASSES)[[JUNK] * 4], (0, 50, 40, 60))
    assert [word.text for word in Speller(WORDS)([Guess(chances, (0, 0, 40, 10)), junk])] == [expected]


def test_spelling_prefers_two_words_to_one_run_together_and_reads_from_the_left():
    seen = {"STREET": (60, 0, 120, 10), "NORTHSTREET": (0, 0, 120, 10), "NORTH": (0, 1, 55, 11)}
    words = Speller(WORDS)([Guess(np.eye(CLASSES)[classes_of(text)], box) for text, box in seen.items()])
    assert [word.text for word in words] == ["NORTH", "STREET"]


def test_smoothing_is_scipys():
    values = np.random.default_rng(0).random((3, 20))
    assert smoothed(values, bell(2)) == pytest.approx(ndimage.gaussian_filter(values, 2))
    assert smoothed(values, np.ones(4)) == pytest.approx(ndimage.uniform_filter(values, 4))


def test_deep_and_transparent_pictures_keep_their_letters(tmp_path):
    ink = np.asarray(sign("HOTEL", 20, "white", "black")[0].convert("L"))
    Image.fromarray(ink.astype(np.uint16) * 200 + 9000).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * ink] * 3 + [ink])).save(tmp_path / "clear.png")
    for name in ("deep.png", "clear.png"):
        assert abs(np.corrcoef(open_photo(tmp_path / name)[..., 0].ravel(), ink.ravel())[0, 1]) > 0.99


def test_bad_input_gets_one_message(model, folder, tmp_path, capsys):
    photo, text = folder / "images" / "00.png", folder / "dictionary"
    np.savez(tmp_path / "old.npz", format="photo_ocr 0")
    (tmp_path / "cut.npz").write_bytes(model.read_bytes()[:5000])
    for arguments, message in [
        (("read", text, "--model", model), "as a photo"),
        (("read", photo, "--model", tmp_path / "none.npz"), "Run `train`"),
        *((("read", photo, "--model", each), "not a model") for each in (text, *tmp_path.glob("*.npz"))),
        (("train", "--words", tmp_path / "none"), "--words"),
        (("train", "--words", text, "--fonts", tmp_path), "--fonts"),
        (("train", tmp_path, "--words", text), "words.csv"),
        (("train", "--signs", 0), "--signs"),
    ]:
        assert command(*arguments, "--out", tmp_path / "out") == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_word_without_its_character_boxes_is_refused(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("out"))
    pd.read_csv(folder / "characters.csv").iloc[1:].to_csv(copy / "characters.csv", index=False)
    with pytest.raises(InputError, match="has 4 character boxes"):
        labelled_photos(copy, "training")
