"""What may be cached: data and known libraries' code, and nothing of the user's, wherever it hides."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special, stats
from sklearn.compose import make_column_selector
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from trynext.store.fingerprint import Uncacheable, data_digest, fingerprint

CELLS = {
    "function": "def it(X): return X",
    "lambda": "it = lambda X: X",
    "cached function": "import functools\n@functools.cache\ndef it(X): return X",
    "named as a library's": "import functools, numpy\n@functools.wraps(numpy.mean)\ndef it(X): return X",
    "named as trynext's": "def it(X): return X\nit.__module__ = 'trynext.models.named'",
    "instance": "class Mine: pass\nit = Mine()",
    "instance that pickles as a number": "class Mine:\n  def __reduce__(self): return int, (1,)\nit = Mine()",
    "class": "class it: pass",
    "class named as a library's": "class it: __module__ = 'sklearn.base'",
    "subclass": "from sklearn.svm import SVC\nclass Mine(SVC): pass\nit = Mine()",
    "bound method": "class Mine:\n  def k(self): return 1\nit = Mine().k",
    "vectorized": "import numpy\nit = numpy.frompyfunc(lambda x: x, 1, 1)",
    "library reader": "from pandas import read_csv as it",
    "built-in reader": "it = open",
    "module": "import os as it",
    "another library's": "import fractions\nit = fractions.Fraction(1, 2)",
}


def hidden_on_a_fitted_model(value):
    model = StandardScaler().fit([[0.0], [1.0]])
    model.extra_ = value
    return FrozenEstimator(model)


PLACES = [
    lambda it: make_pipeline(FunctionTransformer(it)),
    lambda it: FunctionTransformer(partial(np.clip, a_min=it)),
    lambda it: {"scorers": [make_scorer(fbeta_score, beta=it)]},
    lambda it: pd.DataFrame({"cell": [[it]]}),
    hidden_on_a_fitted_model,
]


def run(cell):
    variables = {"__name__": "__main__"}
    exec(cell, variables)
    return variables["it"]


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_other_code_has_no_fingerprint_wherever_it_is(cell):
    for place in PLACES:
        assert fingerprint(place(1)) != fingerprint(place(2))
        with pytest.raises(Uncacheable):
            fingerprint(place(run(cell)))


def test_a_setting_that_names_a_file_has_no_fingerprint(tmp_path):
    (path := tmp_path / "splits.json").write_text("1")
    for value in ({"forcedsplits_filename": str(path)}, Path("anywhere"), CountVectorizer(input="filename")):
        with pytest.raises(Uncacheable, match="file"):
            fingerprint(value)


def test_the_log_tells_apart_the_users_scorers_by_their_bodies():
    first, again, edited = (data_digest(make_scorer(run(f"it = lambda y, p: {k}"))) for k in (1, 1, 2))
    assert first == again != edited


@pytest.mark.parametrize(
    "make",
    [
        lambda k: FunctionTransformer(np.log1p if k == 2 else special.expit),
        lambda k: SelectKBest(partial(mutual_info_classif, n_neighbors=k)),
        lambda k: make_column_selector(dtype_include=np.number if k == 2 else object),
        lambda k: [KFold(k), np.random.RandomState(0), stats.loguniform(1, 2)],
        lambda k: FrozenEstimator(DecisionTreeRegressor(random_state=0).fit([[0], [1]], [0, k])),
        lambda k: np.array([[1, k]]),
        lambda k: np.array([1, "1" if k == 2 else 1], dtype=object),
        lambda k: sparse.csr_array([[0, k]]),
        lambda k: pl.DataFrame({"a": ["x", str(k)]}),
        lambda k: ["text"] * 500 + [str(k)],
        lambda k: pd.DataFrame({"a": pd.array(["x", None, str(k)], dtype="string")}),
        lambda k: pd.DataFrame({"a": pd.array([1, None, k], dtype="Int64")}),
        lambda k: pd.DataFrame({"a": pd.Categorical(["x"], ["x", str(k)])}),
        lambda k: pd.DataFrame({"a": pd.to_datetime([k], unit="D", utc=True)}),
        lambda k: pd.DataFrame({"a": pd.date_range("2020", periods=k, tz="Europe/Paris")}),
        lambda k: pd.DataFrame({"a": [1]}, index=[k]),
    ],
)
def test_data_and_library_objects_are_known_by_their_values(make):
    first, again, changed = (fingerprint(make(k)) for k in (2, 2, 3))
    assert first == again != changed
