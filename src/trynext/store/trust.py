"""Decides which of the names in a model file may be loaded.

A file holds no code, only names and values. But loading can call a name with values that the file chooses, so being
part of a known library is not enough: each name is allowed only in the role that real models give it.
"""

import dataclasses
import inspect
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

_ESTIMATOR_LIBRARIES = {"sklearn", "lightgbm", "xgboost", "imblearn", "trynext"}
# A package is named whole if a model needs more of its modules than this, unless it can also read and run files.
_FEW_MODULES, _GENERAL_LIBRARIES = 3, {"joblib", "numpy", "pandas", "polars", "pyarrow", "scipy", "sklearn"}
# Importing one of these could run a program.
_NEVER_IMPORTED = re.compile(r"__main__|test|mock|externals|datasets|_build|\.cli\b")

# Made by calling them, which for these can only build a value.
_VALUES = re.compile(
    r"builtins\.(range|frozenset|complex|object|dict|bytes)|datetime\.(date|datetime|time|timedelta|timezone)"
    r"|decimal\.Decimal|zoneinfo\.ZoneInfo|collections\.(OrderedDict|Counter|defaultdict)|functools\.partial"
    r"|numpy\.dtype|pandas\.(core\.(arrays\.\w+|dtypes\.dtypes)\.)?\w+Dtype|scipy\.sparse\._\w+\.\w{3}_(matrix|array)"
    r"|sklearn\.(utils\._bunch\.Bunch|tree\._tree\.Tree|_loss\._loss\.Cy\w+|compose\.\w+\._RemainderColsList)"
    r"|trynext\.store\.packing\.Packed"
)
# Filled with the file's values, and never called.
_PARTS = re.compile(
    r"(lightgbm\.basic|xgboost\.core)\.Booster|xgboost\.callback\.(EarlyStopping|EvaluationMonitor)"
    r"|catboost\.core\.CatBoost(Classifier|Regressor|Ranker)?"
    r"|scipy\.(interpolate\._bsplines\._?BSpline|stats\._\w+\.(\w+_gen|rv_\w+_frozen))"
    r"|sklearn\.(_loss\.(loss|link)|calibration|cluster\._bisect_k_means|ensemble\._hist_gradient_boosting\.predictor"
    r"|gaussian_process\.kernels|metrics\.(_scorer|_dist_metrics)|model_selection\._split|neighbors\._(kd|ball)_tree"
    r"|neural_network\._stochastic_optimizers|utils\._metadata_requests|compose\._column_transformer"
    r"|multiclass|impute\._iterative)\.\w+"
)
# Functions that only compute. NumPy and SciPy also have some that read files or run them, so these are listed.
_FUNCTIONS = re.compile(
    r"numpy\.(mean|median|sum|prod|std|var|a?min|a?max|nan(mean|median|sum|std|min|max)|nan_to_num|clip|a?round"
    r"|ravel|reshape|squeeze|transpose|(as)?array|atleast_[12]d|where|diff|cumsum|sort|real)"
    r"|scipy\.[\w.]*array_api_compat\.numpy\._aliases\.asarray|builtins\.(abs|len|min|max|round|sum)"
    r"|sklearn\.(metrics\.(_classification|_ranking|_regression|pairwise|cluster\._\w+)"
    r"|feature_selection\.(_univariate_selection|_mutual_info)|preprocessing\._data)\.[a-z]\w+"
    r"|sklearn\.(utils\.validation\.check_array|cluster\._kmeans\._kmeans_single_\w+)"
)


class Use(NamedTuple):
    """A name in a file, and the kind of skops node that holds it."""

    module: str
    name: str
    role: str

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


def uses_in(schema: bytes) -> list[Use]:
    """The distinct nodes of a skops schema, which is JSON."""
    found = set()

    def note(node: dict[str, Any]) -> None:
        if isinstance(node.get("__loader__"), str):
            found.add((str(node["__module__"]), str(node["__class__"]), node["__loader__"]))

    json.loads(schema, object_hook=note)
    return sorted(map(Use._make, found))


def is_allowed(use: Use, trusted: Collection[str] = ()) -> bool:
    """Whether `use` is safe, or is defined by one of the `trusted` modules. A missing library is an ImportError."""
    if any(is_within(use.module, module) for module in trusted):
        # What a trusted module merely imports, such as os.system, is not trusted with it.
        found = getattr(import_module(use.module), use.name)
        return any(is_within(getattr(found, "__module__", None) or "", module) for module in trusted)
    if _VALUES.fullmatch(use.path) or (_FUNCTIONS.fullmatch(use.path) and use.role in ("FunctionNode", "TypeNode")):
        return use.package != "sklearn" or _defined(use) is not None
    if _PARTS.fullmatch(use.path):
        return use.role in ("ObjectNode", "TupleNode") and inspect.isclass(_defined(use))
    if use.module == "numpy":
        return use.role == "FunctionNode" and isinstance(getattr(np, use.name, None), np.ufunc)
    return use.package in _ESTIMATOR_LIBRARIES and _is_model_part(_defined(use), use)


def to_trust(refused: Sequence[Use], files: Mapping[str, str]) -> list[str]:
    """What the user must name for these to load: their own modules by their `files`, and others by their names."""
    installed = Counter(
        package for package, module in {(use.package, use.module) for use in refused} if module not in files
    )
    whole = {package for package, modules in installed.items() if modules > _FEW_MODULES} - _GENERAL_LIBRARIES
    return list(
        dict.fromkeys(use.package if use.package in whole else files.get(use.module, use.module) for use in refused)
    )


def is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def _is_model_part(found: Any, use: Use) -> bool:
    if not inspect.isclass(found):
        return False
    if issubclass(found, BaseEstimator):
        return use.role in ("ObjectNode", "TypeNode")
    if not is_within(use.module, "trynext"):
        return False
    if issubclass(found, tuple):
        return use.role == "TupleNode"
    return use.role == "ObjectNode" and (
        dataclasses.is_dataclass(found)
        or is_within(use.module, "trynext.tasks")
        or is_within(use.module, "trynext.models")
    )


def _defined(use: Use) -> Any:
    """The object, if that module is where it is defined."""
    if _NEVER_IMPORTED.search(use.module):
        return None
    found = getattr(import_module(use.module), use.name)
    return found if getattr(found, "__module__", None) == use.module else None
