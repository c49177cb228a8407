import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image

import trynext
from trynext.cli.app import run
from trynext.errors import InputError


def test_a_photo_changes_as_little_as_with_scikit_learn():
    photo = load_sample_image("china.jpg")[::6, ::6]
    result, pixels = trynext.palette(photo, 8), photo.reshape(-1, 3).astype(float)
    assert len(np.unique(result.image.reshape(-1, 3), axis=0)) == 8
    assert result.error == pytest.approx(np.sqrt(np.mean((result.image.reshape(-1, 3) - pixels) ** 2)))
    assert result.error < 1.03 * np.sqrt(KMeans(8, random_state=0).fit(pixels).inertia_ / pixels.size)


def test_the_command_keeps_few_colors_and_transparency_and_predict_applies_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flag = np.array([[[255, 0, 0, 255]] * 3 + [[0, 0, 255, 128], [9, 99, 9, 0]]], dtype=np.uint8)
    Image.fromarray(flag).save("flag.png")
    assert run(["palette", "flag.png", "--colors", "16", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["colors"] == [[255, 0, 0], [0, 0, 255]]
    with Image.open("trynext-out/image.png") as written:
        assert (np.array(written)[0, :4] == flag[0, :4]).all()
        assert np.array(written)[0, 4, 3] == 0

    (tmp_path / "new.csv").write_text("red,green,blue\n10,20,200\n180,0,30\n")
    assert run(["predict", "trynext-out/model.skops", "new.csv"]) == 0
    assert pd.read_csv("trynext-out/predictions.csv")["hex"].tolist() == ["#0000ff", "#ff0000"]


@pytest.mark.parametrize(
    ("image", "colors", "message"),
    [
        (np.zeros((2, 2, 3)), 0, "1 to 256"),
        (np.zeros((2, 2, 4)), 4, "no visible pixel"),
        (np.full((2, 2), 300), 4, "not an image"),
        (__file__, 4, "Cannot read"),
    ],
)
def test_bad_input_gets_one_clear_message(image, colors, message):
    with pytest.raises(InputError, match=message):
        trynext.palette(image, colors)
