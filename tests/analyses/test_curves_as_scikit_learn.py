"""Runs the curve tests that come installed with scikit-learn, with trynext's functions in place of its own."""

import inspect
import warnings
from functools import partial

import pytest
from sklearn import model_selection

import trynext

# It uses marks that this project does not register.
with warnings.catch_warnings(action="ignore"):
    from sklearn.model_selection.tests import test_validation as theirs

NAMES = ("learning_curve", "validation_curve")
# docs/curves.md lists each of these.
DIFFERENT = {
    "test_learning_curve_with_shuffle": "shuffled subsets hold every class, so they are other rows",
    "test_fit_param_deprecation": "fit_params, which scikit-learn 1.7 still warns of, is not taken",
}


def calls():
    """Each test of a curve, with the arguments that it is parametrized with."""
    for name, test in vars(theirs).items():
        if not name.startswith("test_"):
            continue
        marks = [mark.args for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]
        if not marks and any(curve in name for curve in NAMES):
            yield name, {}
        for names, rows in marks:
            for row in rows if names == "func, extra_args" else ():
                if row[0].__name__ in NAMES:
                    yield name, {"func": row[0].__name__, "extra_args": row[1]}


def in_order(name):
    """scikit-learn's default is not to shuffle. The function keeps its name, which some tests look for."""
    ours = partial(getattr(trynext, name), shuffle=False, n_jobs=1)
    ours.__name__ = name
    return ours


# scikit-learn does not run its own tests with every warning as an error.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "arguments"), list(calls()), ids=lambda value: value if isinstance(value, str) else ""
)
def test_scikit_learns_test(name, arguments, monkeypatch, request):
    if name in DIFFERENT:
        request.applymarker(pytest.mark.xfail(reason=DIFFERENT[name], strict=True))
    for curve in NAMES:
        assert getattr(theirs, curve) is getattr(model_selection, curve)
        monkeypatch.setattr(theirs, curve, in_order(curve))
    test, given = getattr(theirs, name), {**arguments, "global_random_seed": 42}
    if "func" in given:
        given["func"] = getattr(theirs, given["func"])
    test(
        **{
            key: given[key] if key in given else request.getfixturevalue(key)
            for key in inspect.signature(test).parameters
        }
    )
