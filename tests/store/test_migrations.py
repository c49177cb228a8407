"""The table of stored classes. tests/released loads real files of format 1 through it."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sklearn.linear_model import Ridge

import trynext
from trynext import models
from trynext.codegen import module_for
from trynext.store.migrations import BY_FORMAT_1_PATH, BY_NAME, BY_PATH, CLASSES
from trynext.store.saved import HEADER, SCHEMA

FORMAT_1 = Path(__file__).with_name("format_1.skops")


def test_every_row_gives_the_place_where_its_class_is_defined():
    for path in BY_PATH:
        cls = resolve_name(":".join(path.rsplit(".", 1)))
        assert f"{cls.__module__}.{cls.__name__}" == path


def test_a_name_stands_for_one_class():
    assert len(BY_NAME) == len(BY_PATH) == len({(row.name, row.path) for row in CLASSES})
    assert len(BY_FORMAT_1_PATH) == sum(row.format_1 is not None for row in CLASSES)


def test_every_public_estimator_loads_without_trust_and_is_stored_without_its_module(tmp_path):
    classes = [getattr(models, name) for name in models.__all__]
    # The loader checks an encoder's name, so that one cannot be blank.
    blanks = [cls("someone/encoder") if cls is models.Embedding else cls.__new__(cls) for cls in classes]
    path = trynext.save_model(blanks, tmp_path / "all.skops")
    assert [type(each) for each in trynext.load_model(path)] == classes
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read(HEADER))["version"] == 2
        assert b"trynext." not in archive.read(SCHEMA)


def test_step_code_imports_estimators_from_the_public_package():
    assert "from trynext.models import Brief\n" in module_for(models.Brief(Ridge()), title="Stop early")


@pytest.mark.parametrize("trust", [(), "trynext"])
@pytest.mark.filterwarnings("ignore:.*was saved with")
def test_format_1_is_renamed_and_converted_and_format_2_is_not(tmp_path, monkeypatch, trust):
    row = BY_FORMAT_1_PATH["trynext.models.columns.Columns"]
    resaved = trynext.save_model(trynext.load_model(FORMAT_1), tmp_path / "model.skops")
    changed = replace(row, renamed={"feature_names_in_": "names"}, convert=lambda state: {"last_": state["names"][-1]})
    monkeypatch.setitem(BY_FORMAT_1_PATH, "trynext.models.columns.Columns", changed)
    monkeypatch.setitem(BY_NAME, f"trynext.{row.name}", changed)
    assert vars(trynext.load_model(FORMAT_1, trust)[0]) == {"last_": "kind"}
    assert trynext.load_model(resaved, trust)[0].feature_names_in_.tolist() == ["a", "kind"]
