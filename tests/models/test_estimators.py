"""scikit-learn's `check_estimator`, on every estimator that trynext.models defines."""

import copy
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import check_estimator

import trynext.models
from trynext.data.frames import as_frame


def defined():
    """Every public estimator class that no other one of ours is built on."""
    found = {}
    for each in pkgutil.walk_packages(trynext.models.__path__, "trynext.models."):
        for name, value in vars(importlib.import_module(each.name)).items():
            if inspect.isclass(value) and issubclass(value, BaseEstimator) and value.__module__ == each.name:
                found[name] = value
    bases = {base for value in found.values() for base in value.__mro__[1:]}
    return {name: value for name, value in found.items() if value not in bases}


class Watching(LogisticRegression):
    def fit(self, X, y, sample_weight=None, eval_set=None):
        return super().fit(X, y, sample_weight)


def with_first_doubled(X):
    return as_frame(X).assign(doubled=lambda frame: frame.iloc[:, 0] * 2)


CLASSES = defined()
# For those that cannot be made without arguments. A new one fails here until it is listed.
ARGUMENTS = {
    "Added": [with_first_doubled],
    "Augmented": [LogisticRegression(), copy.copy],
    "AugmentedImages": [LogisticRegression()],
    "BlendClassifier": [[(1, LogisticRegression()), (2, LogisticRegression(C=0.5))]],
    "BlendRegressor": [[(1, Ridge()), (2, Ridge(0.5))]],
    "Brief": [LogisticRegression()],
    "ClassWeighted": [LogisticRegression()],
    "EarlyStopping": [Watching()],
    "EncodedLabels": [LogisticRegression()],
    "Forecaster": [Ridge()],
    "LatestRows": [Ridge()],
    "LeastAbsolute": [Ridge()],
    "LeastCost": [LogisticRegression()],
    **{name: [Ridge()] for name in ("Floored", "LeastPinball", "LogLink", "QuantileCalibrated")},
    "Named": ["linear", "regression"],
    "Thresholded": [LogisticRegression()],
    "WithoutOutliers": [Ridge()],
    "WithoutSuspects": [LogisticRegression(), LogisticRegression()],
}
# The checks pass only arrays, so this has tests of its own.
NEED_A_NAMED_COLUMN = ("PerExposure",)
# tests/pretrained checks it, with a real encoder.
NEED_AN_EXTRA = ("Embedding",)
# The defaults would give the same verdicts, many times more slowly.
QUICKER = {"max_iter": 60, "horizon": 60}


def weights_are_not_copies(reason):
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


BY_DESIGN = {
    **dict.fromkeys(
        ["AdaptiveKernelClassifier", "AdaptiveKernelRegressor"],
        weights_are_not_copies("it tunes itself by leaving out one row at a time, and a copy would stay in"),
    ),
    "Augmented": weights_are_not_copies("a copy of a row would be distorted in another way"),
    "EarlyStopping": weights_are_not_copies("it holds out rows, and copies would fall on both sides"),
    "Forecaster": {"check_estimators_empty_data_messages": "it needs no columns, since it has the past of the target"},
    "LatestRows": dict.fromkeys(
        ["check_estimators_nan_inf", "check_dtype_object"], "it may leave out the row that its estimator would refuse"
    ),
    "Named": weights_are_not_copies("its columns are scaled without weights, as in any pipeline"),
    "QuantileCalibrated": weights_are_not_copies("it holds out rows, and copies would fall on both sides"),
    "WithoutOutliers": {"check_estimators_nan_inf": "it may leave out the row that its estimator would refuse"},
}


def test_the_package_exports_every_estimator_and_nothing_else():
    assert {name: getattr(trynext.models, name) for name in trynext.models.__all__} == CLASSES


@pytest.mark.parametrize("name", CLASSES)
def test_the_manual_lists_it_and_its_help_explains_every_parameter(name):
    assert f"`{name}`" in (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    headings = " ".join(re.findall(r"(?m)^(\S.*) : |^\*\*", inspect.getdoc(CLASSES[name])))
    parameters = inspect.signature(CLASSES[name]).parameters.values()
    assert {each.name for each in parameters if each.kind is not each.VAR_KEYWORD} <= set(re.findall(r"\w+", headings))


# The checks provoke warnings on purpose, and look for the ones that matter themselves.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in CLASSES if name not in NEED_A_NAMED_COLUMN + NEED_AN_EXTRA])
def test_estimator(name):
    expected = BY_DESIGN.get(name, {})
    estimator = CLASSES[name](*ARGUMENTS.get(name, ()))
    estimator.set_params(**{key: value for key, value in QUICKER.items() if key in estimator.get_params(deep=False)})
    results = check_estimator(estimator, expected_failed_checks=expected, on_fail=None, on_skip=None)
    failed = {each["check_name"]: repr(each["exception"]) for each in results if each["status"] == "failed"}
    assert failed == {}
    assert any(each["status"] == "passed" for each in results)
