"""The command line. `read` must start quickly, so the other commands import what they need themselves."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from examples.commands import save_report
from trynext import Folder

from .pictures import open_photo, with_boxes
from .reader import Reader
from .spell import read_dictionary

log = logging.getLogger(__name__)

OUT = Path("trynext-out")
MODEL = OUT / "photo_ocr.npz"
SIGNS = 6000

app = App(name="python -m examples.photo_ocr", help="Reads the text in a photograph.", version_flags=[])


@app.command
def train(
    photos: Path | None = None,
    *,
    words: Path = Path("/usr/share/dict/words"),
    fonts: Path | None = None,
    signs: Annotated[int, Parameter(validator=validators.Number(gte=20))] = SIGNS,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    out: Path = OUT,
) -> None:
    """Train on rendered signs, and on labelled photos if there are any.

    Parameters
    ----------
    photos
        A folder with images/, words.csv and characters.csv. Only its training part is used.
    words
        A dictionary with one word on each line.
    fonts
        A folder of fonts, in place of those installed.
    signs
        How many signs to render.
    seed
        The seed of the signs and of the samples.
    out
        The folder for the model.
    """
    from . import training
    from .fonts import find_fonts
    from .photos import labelled_photos

    folder = Folder(out)
    folder.check()
    dictionary = read_dictionary(words)
    real = list(labelled_photos(photos, "training").values()) if photos else []
    reader = training.train(find_fonts(fonts), dictionary, real, signs, seed)
    with folder.writing(MODEL.name) as scratch:
        reader.save(scratch)
    print(f"Model: {folder.place(MODEL.name)}")


@app.command
def read(photo: Path, *, model: Path = MODEL, out: Path = OUT) -> None:
    """Print each word of a photo with its left, top, right and bottom, and draw the boxes.

    Parameters
    ----------
    photo
        A JPEG or PNG file.
    model
        What `train` wrote.
    out
        The folder for the picture.
    """
    pixels, folder, name = open_photo(photo), Folder(out), f"{photo.stem}-boxes.jpg"
    words = Reader.load(model).read(pixels)
    for word in words:
        print(word.text, *map(round, word.box), sep="\t")
    with folder.writing(name) as scratch:
        with_boxes(pixels, words).save(scratch, quality=90)
    log.info("Boxes: %s", folder.place(name))


@app.command
def ceiling(
    photos: Path,
    *,
    part: Literal["training", "tuning", "held-out"] = "tuning",
    model: Path = MODEL,
    out: Path = OUT,
) -> None:
    """Score the reader on labelled photos, and find the stage that is worth working on.

    Parameters
    ----------
    photos
        A folder with images/, words.csv and characters.csv.
    part
        Which photos to use. Keep the held-out ones for a last look.
    model
        What `train` wrote.
    out
        The folder for the report.
    """
    from . import measure
    from .photos import labelled_photos

    folder = Folder(out)
    folder.check()
    reader, labelled = Reader.load(model), list(labelled_photos(photos, part).values())
    result = measure.ceiling(reader, labelled)
    print(result)
    save_report(result, "photo_ocr-ceiling.html", folder)
