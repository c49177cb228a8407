"""What users stored with a release opens whole, and the step code that it wrote still runs. See `record.py`."""

import json
import runpy
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse

import trynext
from trynext.cli.app import run
from trynext.store.cache import Cache
from trynext.store.saved import open_saved


def minor(version):
    return tuple(int(part) for part in version.split(".")[:2])


# scikit-learn reads its own older models, but not newer ones.
ARCHIVES = {minor(path.stem.rpartition("-")[2]): path for path in Path(__file__).parent.glob("*.zip")}
ARCHIVE = ARCHIVES[max(version for version in ARCHIVES if version <= minor(sklearn.__version__))]
NEW_ROWS = {"recommend": "new_pairs.csv", "implicit": "new_pairs.csv", "palette": "pixels.csv"}


def stored_in(folder):
    with zipfile.ZipFile(ARCHIVE) as archive:
        return [Path(name).stem for name in archive.namelist() if name.startswith(f"{folder}/")]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(autouse=True)
def in_the_users_folder(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    monkeypatch.delenv("TRYNEXT_STORE")
    monkeypatch.setattr(sys, "path", [*sys.path])


def assert_predicts_as_recorded(model, name, options=""):
    assert run(f"predict {model} {NEW_ROWS.get(name, 'new.csv')} --to now/{name}.csv {options}".split()) == 0
    now, then = (pd.read_csv(f"{folder}/{name}.csv") for folder in ("now", "expected"))
    # Some models compute in single precision, whose last digits depend on the processor.
    pd.testing.assert_frame_equal(now, then, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", stored_in("models"))
def test_a_saved_model_gives_the_same_outputs(name):
    has_own_code = name in ("amount_added", "label_augmented")
    assert_predicts_as_recorded(f"models/{name}.skops", name, "--trust own_code.py" if has_own_code else "")


@pytest.mark.parametrize(("kind", "target"), [("classes", "label"), ("numbers", "amount")])
def test_a_stream_goes_on_from_its_checkpoint(kind, target):
    assert run(f"stream longer.csv --target {target} --checkpoint checkpoint_{kind}.skops --out {kind}".split()) == 0
    assert_predicts_as_recorded(f"{kind}/model.skops", f"resumed_{kind}")


@pytest.fixture
def among_the_rare_files(in_the_users_folder, tmp_path, monkeypatch):
    """See `record_rare.py`."""
    with zipfile.ZipFile(Path(__file__).parent / "rare" / "files.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("among_the_rare_files")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("partial_label", "--target label --drop amount --model own_models.py:label"),
        ("partial_amount", "--target amount --drop label --model own_models.py:amount"),
        ("drifting", "--target amount --drop label"),
    ],
)
def test_a_checkpoint_with_own_model_or_drift_predicts_and_goes_on(name, options):
    assert_predicts_as_recorded(f"{name}.skops", name)
    assert run(f"stream longer.csv {options} --checkpoint {name}.skops --out out".split()) == 0
    assert_predicts_as_recorded("out/model.skops", f"resumed_{name}")


@pytest.mark.usefixtures("among_the_rare_files")
def test_components_of_a_sparse_matrix_are_the_same():
    now = open_saved("sparse_components.skops").model.transform(sparse.load_npz("matrix.npz"))
    np.testing.assert_allclose(now, np.load("expected/sparse_components.npy"), atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", stored_in("steps"))
def test_step_code_builds_the_same_model(name):
    rows, new = (trynext.read_table(file) for file in ("rows.csv", "new.csv"))
    target, columns = name.partition("_")[0], rows.columns.drop(["amount", "label"])
    now = runpy.run_path(f"steps/{name}.py")["model"].fit(rows[columns], rows[target]).predict(new[columns])
    then = pd.read_csv(f"expected/{name}.csv")["prediction"]
    # A new fit may differ a little, since the estimators go on improving.
    if target == "label":
        assert np.mean(now == then) >= 0.75
    else:
        assert np.abs(now - then).mean() < 0.25 * rows[target].std()


def test_the_log_has_every_run_with_its_score():
    then = json.loads(Path("expected/history.json").read_text())["runs"]
    now = trynext.history().to_dict()["runs"]
    assert len(now) == len(then)
    for recorded, read in zip(then, now, strict=True):
        assert {key: read[key] for key in recorded} == pytest.approx(recorded)
    difference = json.loads(Path("expected/compare.json").read_text())["difference"]
    assert trynext.compare(2, 3).to_dict()["difference"] == pytest.approx(difference)


def test_the_cache_opens(caplog):
    with closing(Cache(Path(".trynext"))) as cache:
        assert cache.get(["no such key"]) == {}
    assert not caplog.records


def test_the_output_list_still_tells_our_files_from_the_users():
    assert run(["cluster", "numbers.csv", "--k", "2", "--out", "out"]) == 0
    assert [path.name for path in Path("out").glob("report*")] == ["report.html"]
