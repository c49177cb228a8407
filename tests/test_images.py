"""Images as a kind of column, from the file to the page."""

import json
import os
import pickle
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import trynext
from trynext.analyses.audit.image_copies import copy_sets
from trynext.analyses.errors import ErrorAnalysis
from trynext.cli.app import run
from trynext.data import images
from trynext.data.schema import Kind, kind_of
from trynext.errors import InputError
from trynext.models import AugmentedImages, Columns
from trynext.models.pixels import pixel_values
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.store.fingerprint import fingerprint

DIGITS = load_digits(n_class=3)
ROWS = 90


def write(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels).astype(np.uint8)).save(path)
    return str(path)


@pytest.fixture
def folder(tmp_path):
    for row in range(ROWS):
        write(tmp_path / "digits" / "abc"[DIGITS.target[row]] / f"{row}.png", 15 * DIGITS.images[row])
    return tmp_path / "digits"


def rows_of(folder):
    table = trynext.read_table(folder)
    return table[["image"]], table["label"]


def scenes(folder, count, seed=0):
    """Smooth random pictures in color."""
    rng = np.random.default_rng(seed)
    small = (Image.fromarray(rng.integers(40, 200, (5, 5, 3), dtype=np.uint8)) for _ in range(count))
    return [write(folder / f"{seed}_{row}.png", each.resize((64, 48))) for row, each in enumerate(small)]


def copy_of(path):
    copy = path.replace(".png", " copy.jpg")
    with Image.open(path) as image:
        ImageEnhance.Brightness(image.resize((50, 37))).enhance(1.15).save(copy, quality=80)
    return copy


def test_a_folder_scores_as_its_pixels_do_and_its_paths_are_no_leak(folder):
    audit = trynext.audit("linear", *rows_of(folder), n_jobs=1)
    expected = cross_val_score(LogisticRegression(max_iter=500), DIGITS.data[:ROWS], DIGITS.target[:ROWS]).mean()
    assert audit.score.value == pytest.approx(expected, abs=0.05)
    assert not audit.findings


def test_paths_count_from_the_table_and_keep_their_case(tmp_path):
    for name, shade in (("A", 0), ("b", 255)):
        write(tmp_path / "set" / "img" / f"{name}.png", np.full((4, 4), shade))
    (tmp_path / "set" / "t.csv").write_text("photo,y\nimg/A.png,1\nimg/b.png,2\n,3\nimg/A.png,4\n")
    photos = trynext.read_table(tmp_path / "set" / "t.csv")["photo"]
    np.testing.assert_allclose(pixel_values(photos)[:, 0], [0, 1, np.nan, 0])


def test_names_of_absent_files_stay_ids_and_a_note_says_why():
    X = pd.DataFrame({"photo": [f"p{row}.jpg" for row in range(30)], "size": range(30)})
    assert kind_of(X["photo"]) == Kind.ID
    assert "p0.jpg were not found" in Problem.of(X, np.arange(30) % 2).notes[0]


def test_bad_files_are_set_aside_by_name(folder):
    (folder / "a" / "broken.png").write_bytes(next((folder / "a").iterdir()).read_bytes()[:50])
    Image.new("1", (8100, 8100)).save(folder / "b" / "huge.png")
    X, y = rows_of(folder)
    problem = Problem.of(X, y)
    assert problem.rows == ROWS
    assert re.search("a/broken.png is damaged.*b/huge.png has over", problem.notes[0])
    with pytest.raises(InputError, match=r"broken\.png"):
        Columns().fit(X)
    with pytest.warns(UserWarning, match="broken.png"):
        assert len(trynext.read_table(folder, images="image")) == ROWS


def test_rotation_depth_and_transparency_are_honored(tmp_path):
    ramp = np.tile(np.arange(0, 256, 17), (16, 1))
    exif = Image.Exif()
    exif[0x0112] = 3  # Upside down.
    Image.fromarray(ramp[:, ::-1].astype(np.uint8)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray((16 * ramp).astype(np.uint16)).save(tmp_path / "deep.png")
    ink = write(tmp_path / "ink.png", np.dstack([0 * ramp] * 3 + [255 - ramp]))
    paths = [write(tmp_path / "plain.png", ramp), tmp_path / "turned.png", tmp_path / "deep.png", ink]
    plain, turned, deep, inked = pixel_values(pd.Series(paths))
    np.testing.assert_allclose([turned, deep, 2 * inked], [plain] * 3, atol=0.02)


def test_each_file_is_decoded_once_for_all_folds(folder, monkeypatch):
    opened, real = [], images.open_image
    monkeypatch.setattr(images, "open_image", lambda path, size: opened.append(path) or real(path, size))
    trynext.audit("linear", *rows_of(folder), n_jobs=1)
    assert len(opened) == len(set(opened)) == ROWS


def test_a_worker_needs_no_files(folder):
    X, y = rows_of(folder)
    expected, sent = Columns().fit_transform(X), pickle.dumps(Problem.of(X, y))
    shutil.rmtree(folder)
    received = pickle.loads(sent)
    np.testing.assert_array_equal(Columns().fit_transform(received.X), expected)


def test_a_changed_picture_changes_the_pixels_and_the_key_of_the_cache(folder):
    X, y = rows_of(folder)
    before, path = fingerprint(Problem.of(X, y).album), Path(X["image"][0])
    assert fingerprint(Problem.of(X, y).album) == before
    times = path.stat()
    write(path, np.full((8, 8), 255))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert fingerprint(Problem.of(X, y).album) != before
    assert pixel_values(X["image"])[0, :256].min() == pytest.approx(1)


def test_copies_across_folds_are_found_and_closed(tmp_path):
    paths = scenes(tmp_path, 60)
    labels = np.random.default_rng(1).integers(2, size=60)
    audit = trynext.audit(
        trynext.model("neighbors", n_neighbors=1), paths + list(map(copy_of, paths)), [*labels, *labels], n_jobs=1
    )
    assert (audit.verdict, list(audit.findings[0].rows)) == ("duplicates", list(range(60, 120)))
    assert audit.honest_score.value < 0.7 < audit.score.value


def test_copies_in_the_test_set_are_found(tmp_path):
    paths = scenes(tmp_path, 40)
    test = [*map(copy_of, paths[:4]), *scenes(tmp_path, 6, seed=1)]
    audit = trynext.audit("linear", paths, np.arange(40) % 2, test=test, n_jobs=1)
    assert [list(each.rows) for each in audit.findings if each.kind == "duplicates"] == [[0, 1, 2, 3]]


def test_blank_pictures_are_no_copies(tmp_path):
    blank = [write(tmp_path / f"{shade}.png", np.full((8, 8), shade)) for shade in (0, 9, 200)]
    assert len(set(copy_sets(pd.Series([*blank, *scenes(tmp_path, 20)])))) == 23


def test_distorted_cells_are_moved_and_mirrored(tmp_path):
    picture = np.random.default_rng(0).integers(256, size=(32, 32))
    cells = pd.Series([write(tmp_path / "a.png", picture)])
    moved = images.to_pixels(images.distorted(cells, np.array([[2, -1]]), True))[0][0, :, ::-1, 0]
    np.testing.assert_array_equal(moved[2:, :-1], picture[:-2, 1:])


def test_mirrored_copies_teach_a_saved_model_the_other_side(tmp_path):
    rng, paths = np.random.default_rng(0), []
    for row in range(40):
        picture = rng.integers(30, size=(16, 16))
        picture[slice(0, 8) if row % 2 else slice(8, 16), slice(0, 6) if row < 20 else slice(10, 16)] = 255
        paths.append(write(tmp_path / f"{row}.png", picture))
    X, y = pd.DataFrame({"photo": pd.Categorical(paths)}), np.arange(40) % 2
    plain = make_pipeline(Columns(), LogisticRegression())
    trynext.save_model(AugmentedImages(plain, "flip").fit(X[:20], y[:20]), tmp_path / "model.skops")
    sure = trynext.load_model(tmp_path / "model.skops").predict_proba(X[20:])[np.arange(20), y[20:]]
    assert sure.min() > 0.95 > plain.fit(X[:20], y[:20]).predict_proba(X[20:])[np.arange(20), y[20:]].min()


def test_a_loaded_model_opens_only_the_images_of_its_rows(tmp_path):
    *paths, other = scenes(tmp_path, 9)
    X, y, file = pd.DataFrame({"photo": paths}, dtype=object), np.arange(8) % 2, tmp_path / "model.skops"
    filling = SimpleImputer(strategy="constant", fill_value=other)
    model = make_pipeline(filling, Columns(), LogisticRegression()).fit(X, y)
    gap = X.where(paths[0] != X, np.nan)
    loaded = trynext.load_model(trynext.save_model(model, file))
    again = trynext.load_model(trynext.save_model(loaded, tmp_path / "again.skops"))
    for each in (loaded, again, pickle.loads(pickle.dumps(loaded))):
        assert type(each) is type(model) and not hasattr(each, "transform")
        np.testing.assert_allclose(each.predict_proba(X), model.predict_proba(X))
        with pytest.raises(InputError, match="not named by these rows"):
            each.predict(gap)
        with pytest.raises(InputError, match="runs alone or in parallel"):
            each[:-1].transform(gap)
    with pytest.raises(InputError, match="not named by these rows"):
        trynext.evaluate(file, gap, y)
    whole = trynext.load_model(trynext.save_model(make_pipeline(Columns(), LogisticRegression()).fit(X, y), file))
    assert trynext.explain(whole, X, y).importance["column"].tolist() == ["photo"]
    trusted = trynext.load_model(tmp_path / "again.skops", trust="trynext")
    np.testing.assert_allclose(trusted[:-1].transform(gap), model[:-1].transform(gap))


def test_a_loaded_clustering_reads_images_only_as_a_whole(folder, tmp_path):
    X = rows_of(folder)[0]
    model = trynext.cluster(X, k=3).model
    loaded = trynext.load_model(trynext.save_model(model, tmp_path / "model.skops"))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(InputError, match="runs alone or in parallel"):
        type(loaded).predict(loaded, X)


def test_the_paths_of_test_images_are_not_drift(folder):
    X, y = rows_of(folder)
    train, test = slice(0, 24), slice(24, ROWS)
    X, y = (each.sample(frac=1, random_state=0) for each in (X, y))
    found = trynext.audit("linear", X[train], y[train], test=(X[test], y[test]), cv=2, n_jobs=1).findings
    assert "drift" not in [finding.kind for finding in found]


def test_the_report_shows_the_picture_of_a_wrong_label(folder, tmp_path):
    moved = folder / "b" / "x&y.png"
    (folder / "a" / "0.png").rename(moved)
    trynext.error_analysis("linear", *rows_of(folder), n_jobs=1).save_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f'<img src="{images.data_uri(moved)}" alt="b/x&amp;y.png"><span>b → a' in page


def test_clusters_and_anomalies_come_from_the_pixels(folder, tmp_path):
    X, y = rows_of(folder)
    clusters = trynext.cluster(X, k=3, max_k=3)
    assert adjusted_rand_score(y, clusters.labels) > 0.7
    trynext.save_model(clusters.model, tmp_path / "model.skops")
    np.testing.assert_array_equal(trynext.load_model(tmp_path / "model.skops").predict(X), clusters.labels)
    write(Path(X["image"][7]), 255 - 15 * DIGITS.images[0])
    assert trynext.anomalies(X, top=1).table["row"].tolist() == [7]


class Topics(BaseEstimator):
    """Stands in for an encoder: a text's vector is its topic's, with noise."""

    images = False

    def __init__(self, vectors, columns):
        self.vectors, self.columns = vectors, columns

    def fit_transform(self, X):
        return self.vectors[X.index]


@pytest.mark.parametrize("planted", [True, False])
def test_similar_mistakes_make_a_slice_only_where_there_is_one(planted):
    rng = np.random.default_rng(0)
    topics, y = rng.integers(8, size=800), rng.integers(2, size=800)
    vectors = rng.normal(size=(8, 30))[topics] + rng.normal(size=(800, 30))
    wrong = rng.random(800) < np.where((topics == 0) & planted, 0.6, 0.1)
    X = pd.DataFrame({"note": [f"this is note number {row}" for row in range(800)]})
    problem = replace(Problem.of(X, y), encoders=(Topics(vectors, ["note"]),))
    found = ErrorAnalysis(PredictedRows(problem, np.arange(800), Prediction(y ^ wrong), np.arange(800))).found
    assert bool(found) == planted
    if planted:
        assert (topics[found[0].inside] == 0).mean() > 0.8
        assert not topics[[int(row) for row in re.findall(r'number (\d+)"', found[0].rule)[:2]]].any()
        assert 'note is like "this is note' in found[0].rule


def test_the_command_never_takes_a_changed_picture_from_the_cache_and_predicts_past_a_bad_one(
    folder, tmp_path, monkeypatch, capsys
):
    def command(*arguments):
        assert not run([*map(str, arguments), "--json", "--out", str(tmp_path / "out")])
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    audit = ("audit", folder, "--target", "label", "--jobs", 1)
    assert command(*audit)["score"]["value"] > 0.9
    for path in folder.rglob("*.png"):
        write(path, np.random.default_rng(int(path.stem)).integers(256, size=(8, 8)))
    assert command(*audit)["score"]["value"] < 0.6
    command("anomalies", folder)
    (folder / "a" / "0.png").write_text("no picture")
    predicted = command("predict", tmp_path / "out" / "model.skops", folder)
    assert predicted["rows"] == ROWS - 1
    assert "a/0.png is damaged" in " ".join(predicted["warnings"])
