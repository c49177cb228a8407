"""Code as a notebook holds it: with no file, and with variables that change between runs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import make_scorer
from sklearn.preprocessing import FunctionTransformer

from trynext.store.fingerprint import Fingerprints

CELLS = {
    "body": "def it(X): return X * {}",
    "variable": "K = {}\ndef it(X): return X * K",
    "variable in a comprehension": "K = {}\ndef it(X): return [[x * K for x in row] for row in X]",
    "default": "def it(X, *, k={}): return X * k",
    "closure": "it = (lambda k: lambda X: X * k)({})",
    "helper": "def helper(): return {}\ndef it(X): return X * helper()",
    "circle": "def one(n): return other(n) + {}\ndef other(n): return one(n)\nit = other",
    "cached helper": "import functools\n@functools.cache\ndef helper(): return {}\ndef it(): return helper()",
    "partial": "import functools, operator\nit = functools.partial(operator.mul, {})",
    "table": "import pandas as pd\nT = pd.DataFrame([['a', {}]])\ndef it(X): return X.merge(T)",
    "set": "WORDS = set(['a', 'b', '{}'])\ndef it(X): return X in WORDS",
    "base class": "class Base:\n  k = {}\nclass Mine(Base): pass\nit = Mine()",
    "property": "class Mine:\n  @property\n  def k(self): return {}\nit = Mine()",
    "static": "class Mine:\n  @staticmethod\n  def k(): return {}\nit = Mine.k",
    "bound method": "class Mine:\n  def k(self): return {}\nit = Mine().k",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass Mine:\n  k: int = {}\nit = Mine()",
    "enum": "import enum\nclass Kind(enum.Enum):\n  A = {}\nit = Kind.A",
    "transformer": (
        "from sklearn.base import *\nclass Mine(TransformerMixin, BaseEstimator):\n"
        "  def fit(self, X, y, sample_weight=None): return self\n  def transform(self, X): return X * {}\nit = Mine()"
    ),
}


def fingerprint(cell, name="__main__"):
    variables = {"__name__": name} if name else {}
    exec(cell, variables)
    return Fingerprints().of(FunctionTransformer(variables["it"]))


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_running_a_cell_again_changes_nothing_and_editing_it_does(cell):
    first, again, edited = (
        fingerprint(cell.format(2)),
        fingerprint("\n\n" + cell.format(2)),
        fingerprint(cell.format(3)),
    )
    assert None not in (first, edited)
    assert first == again != edited


def test_a_class_that_claims_to_be_built_in_is_not_believed():
    assert fingerprint(CELLS["property"].format(2), None) != fingerprint(CELLS["property"].format(3), None)


@pytest.mark.parametrize(
    "cell",
    [
        "import os\ndef it(X): return X * int(os.environ['K'])",
        "from os import environ as e\ndef it(X): return X * int(e['K'])",
        "import pandas as pd\ndef it(X): return X.merge(pd.read_csv(X.name))",
        "import pandas as pd\ndef it(X): return pd.Timestamp.now() - X",
        "import pandas as pd\ndef it(X): return pd.Timestamp('today') - X",
        "import time\ndef it(X): return time.time() - X",
        "def it(X): return [open(name).read() for name in X]",
        "def it(X): return eval('K')",
        "import pandas as pd\nit = pd.read_csv",
        "import threading\nLOCK = threading.Lock()\ndef it(X): return LOCK",
    ],
)
def test_code_that_may_read_the_outside_world_has_no_fingerprint(cell):
    assert fingerprint(cell) is None


def test_a_function_inside_a_scorer_counts():
    scorers = [make_scorer(eval(f"lambda y, p: {k}", {"__name__": "__main__"})) for k in (1, 1, 2)]
    first, again, edited = map(Fingerprints().of, scorers)
    assert first == again != edited


def test_a_setting_that_names_a_file_stands_for_the_file(tmp_path):
    (path := tmp_path / "weights.bin").write_text("1")
    before = Fingerprints().of({"path": str(path)})
    assert Fingerprints().of({"path": str(path)}) == before
    path.write_text("22")
    assert Fingerprints().of({"path": str(path)}) != before
    assert Fingerprints().of({"path": tmp_path}) is None


@pytest.mark.parametrize(
    "make",
    [
        lambda k: np.array([[1, k]]),
        lambda k: np.array([1, "1" if k == 2 else 1], dtype=object),
        lambda k: sparse.csr_array([[0, k]]),
        lambda k: pl.DataFrame({"a": ["x", str(k)]}),
        lambda k: ["text"] * 500 + [str(k)],
        lambda k: pd.DataFrame({"a": pd.array(["x", None, str(k)], dtype="string")}),
        lambda k: pd.DataFrame({"a": pd.array([1, None, k], dtype="Int64")}),
        lambda k: pd.DataFrame({"a": pd.Categorical(["x"], ["x", str(k)])}),
        lambda k: pd.DataFrame({"a": pd.to_datetime([k], unit="D", utc=True)}),
        lambda k: pd.DataFrame({"a": [1]}, index=[k]),
    ],
)
def test_data_of_every_kind_is_known_by_its_values(make):
    first, again, changed = (Fingerprints().of(make(k)) for k in (2, 2, 3))
    assert None not in (first, changed)
    assert first == again != changed
