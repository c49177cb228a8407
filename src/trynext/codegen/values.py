"""Values as the Python that builds them."""

import datetime
import enum
import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import get_scorer

from trynext.codegen.imports import Imports
from trynext.codegen.settings import same
from trynext.codegen.syntax import Expression, Group, call, mapping, quoted

# An array larger than this is data, not a setting that anyone could read.
LARGEST_ARRAY = 10_000


def literal(value: Any, write: Callable[[Any], Expression], imports: Imports) -> Expression | None:
    """`value` as an expression, if it is of a kind known here. `write` is given the values inside it."""
    for writer in (_builtin, _numpy, _pandas, _standard, _statistical):
        if (expression := writer(value, write, imports)) is not None:
            return expression
    return None


def _builtin(value: Any, write: Callable[[Any], Expression], imports: Imports) -> Expression | None:
    kind = type(value)
    if kind is str:
        return quoted(value)
    if kind is float:
        return repr(value) if math.isfinite(value) else "-" * (value < 0) + imports.name("numpy", repr(abs(value)))
    if value is None or kind in (bool, int, bytes, range, complex):
        return repr(value)
    if kind is list:
        return Group("[", tuple(map(write, value)), "]")
    if kind is tuple:
        return Group("(", tuple(map(write, value)), ",)" if len(value) == 1 else ")")
    if kind is dict:
        return mapping((write(key), write(item)) for key, item in value.items())
    if kind in (set, frozenset):
        return call(kind.__name__, write(sorted(value, key=repr)))
    if kind is slice:
        return call("slice", *map(write, [value.start, value.stop, *([] if value.step is None else [value.step])]))
    return None


def _numpy(value: Any, write: Callable[[Any], Expression], imports: Imports) -> Expression | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return f"{imports.module('numpy')}.{repr(value).partition('.')[2]}"
    if isinstance(value, np.generic):
        # The plain number is the same number, and easier to read.
        return write(value.item())
    if isinstance(value, np.dtype) and value.names is None:
        return call(imports.name("numpy", "dtype"), quoted(str(value)))
    if type(value) is np.ndarray and value.size <= LARGEST_ARRAY:
        items = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
        implied = value.dtype != object and np.array(items).dtype == value.dtype
        dtype = {} if implied else {"dtype": quoted(str(value.dtype))}
        return call(imports.name("numpy", "array"), write(items), keywords=dtype)
    if isinstance(value, np.random.RandomState):
        # A generator that has not been used yet still holds its seed.
        seed = int(value.get_state(legacy=False)["state"].get("key", [0])[0])
        if same(value, np.random.RandomState(seed)):
            return call(imports.name("numpy.random", "RandomState"), write(seed))
    return None


def _pandas(value: Any, write: Callable[[Any], Expression], imports: Imports) -> Expression | None:
    if value is pd.NA or value is pd.NaT:
        return imports.name("pandas", "NA" if value is pd.NA else "NaT")
    if isinstance(value, pd.Timestamp):
        zone = {"tz": quoted(str(value.tz))} if value.tz else {}
        return call(imports.name("pandas", "Timestamp"), quoted(value.isoformat()), keywords=zone)
    if isinstance(value, pd.Timedelta):
        return call(imports.name("pandas", "Timedelta"), quoted(str(value)))
    if isinstance(value, pd.Index) and len(value) <= LARGEST_ARRAY:
        return call(imports.name("pandas", "Index"), write(value.tolist()))
    if isinstance(value, pd.Series) and len(value) <= LARGEST_ARRAY:
        keywords = {"index": write(value.index.tolist()), "dtype": quoted(str(value.dtype))}
        return call(imports.name("pandas", "Series"), write(value.tolist()), keywords=keywords)
    return None


def _standard(value: Any, write: Callable[[Any], Expression], imports: Imports) -> Expression | None:
    if isinstance(value, partial):
        keywords = {name: write(item) for name, item in value.keywords.items()}
        return call(imports.name("functools", "partial"), *map(write, [value.func, *value.args]), keywords=keywords)
    if isinstance(value, enum.Enum) and (kind := imports.of(type(value))):
        return f"{kind}[{quoted(value.name)}]"
    if isinstance(value, datetime.date | datetime.timedelta) and getattr(value, "tzinfo", None) is None:
        imports.module("datetime")
        return repr(value)
    if isinstance(value, re.Pattern):
        return call(f"{imports.module('re')}.compile", write(value.pattern), write(value.flags))
    if isinstance(value, PurePath):
        return call(imports.name("pathlib", "Path"), quoted(str(value)))
    if isinstance(value, Decimal):
        return call(imports.name("decimal", "Decimal"), quoted(str(value)))
    return None


def _statistical(value: Any, write: Callable[[Any], Expression], imports: Imports) -> Expression | None:
    """SciPy's distributions and scikit-learn's scorers, which are made by factory functions, not by constructors."""
    if isinstance(getattr(value, "dist", None), stats.rv_continuous | stats.rv_discrete):
        keywords = {name: write(item) for name, item in value.kwds.items()}
        return call(imports.name("scipy.stats", value.dist.name), *map(write, value.args), keywords=keywords)
    # A scorer keeps its arguments in private attributes. If scikit-learn renames them, it becomes a placeholder.
    held, needed = getattr(value, "__dict__", {}), {"_score_func", "_sign", "_kwargs", "_response_method"}
    if isinstance(value, type(get_scorer("accuracy"))) and held.keys() >= needed:
        options = {} if held["_response_method"] == "predict" else {"response_method": held["_response_method"]}
        options |= ({} if held["_sign"] > 0 else {"greater_is_better": False}) | held["_kwargs"]
        keywords = {name: write(item) for name, item in options.items()}
        return call(imports.name("sklearn.metrics", "make_scorer"), write(held["_score_func"]), keywords=keywords)
    return None
