"""Decides which of the names in a model file may be loaded.

A model file holds names and values, not code. But loading can call a named class or function with values that the file
chooses, so a name is not safe just because a known library defines it. Each is allowed only in the role (the kind of
skops node) that it has in real models. trynext's own classes are allowed by the table in `migrations`, and `restoring`
checks the attributes of the allowed objects.
"""

import inspect
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from trynext.store.migrations import BY_PATH, FORMAT, row_for
from trynext.store.packing import Packed

_ESTIMATOR_MODULES = re.compile(r"(sklearn|imblearn)\..+|(lightgbm|xgboost)\.sklearn")
# A refusal suggests trusting a whole package when the model needs more than this many of its modules.
_FEW_MODULES = 3
# These are never suggested whole, since they have functions that read, write or run files.
_GENERAL_LIBRARIES = {"joblib", "numpy", "pandas", "polars", "pyarrow", "scipy", "sklearn"}
# Modules that may run a script or download data when imported.
_NEVER_IMPORTED = re.compile(r"__main__|test|mock|externals|datasets|_build|\.cli\b")

_NUMPY_SCALAR = "|".join(
    name for name, value in vars(np).items() if isinstance(value, type) and issubclass(value, np.generic)
)
_PANDAS_DTYPE = r"pandas\.(core\.(arrays\.\w+|dtypes\.dtypes)\.)?\w+Dtype"
_LOSS = r"sklearn\._loss\._loss\.Cy\w+"
_SPARSE = r"scipy\.sparse\._\w+\.\w{3}_(matrix|array)"
# Classes that a file may call with its own arguments, since that only builds a value.
_CONSTRUCTED = (
    r"builtins\.(range|frozenset|complex)|datetime\.(date|datetime|time|timedelta|timezone)|decimal\.Decimal"
    rf"|zoneinfo\.ZoneInfo|{_PANDAS_DTYPE}"
)
# The plain values, by the kind of skops node that may hold each. A TypeNode gives the class itself, as in dtype=float.
_VALUES = {
    "JsonNode": r"builtins\.str",
    "ListNode": r"builtins\.list",
    "SetNode": r"builtins\.set",
    "TupleNode": r"builtins\.tuple",
    "SliceNode": r"builtins\.slice",
    "BytesNode": r"builtins\.bytes",
    "BytearrayNode": r"builtins\.bytearray",
    "DictNode": r"builtins\.dict|collections\.(OrderedDict|Counter)|sklearn\.utils\._bunch\.Bunch",
    "DefaultDictNode": r"collections\.defaultdict",
    "PartialNode": r"functools\.partial",
    "NdArrayNode": rf"numpy\.(ndarray|{_NUMPY_SCALAR})",
    "MaskedArrayNode": r"numpy\.ma\.(core\.)?MaskedArray",
    "DTypeNode": r"numpy\.dtype",
    "RandomStateNode": r"numpy\.random\.(mtrand\.)?RandomState",
    "RandomGeneratorNode": r"numpy\.random\.(_generator\.)?Generator",
    "SparseMatrixNode": _SPARSE,
    "TreeNode": r"sklearn\.tree\._tree\.Tree",
    "LossNode": rf"{_LOSS}|sklearn\.linear_model\._sgd_fast\.((Squared)?(Hinge|EpsilonInsensitive)|ModifiedHuber)",
    "ConstructorFromReduceNode": rf"{_CONSTRUCTED}|{_LOSS}",
    "ObjectNode": rf"builtins\.object|{_PANDAS_DTYPE}|{_LOSS}|{_SPARSE}",
    "TypeNode": rf"builtins\.(int|float|str|bool|list|set|tuple|dict|bytes|object)|numpy\.(dtype|{_NUMPY_SCALAR})"
    rf"|collections\.(OrderedDict|Counter)|{_CONSTRUCTED}|{_SPARSE}",
}
# Helper classes inside estimators. A file may set their attributes, but not call their constructors.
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
    r"|scipy\.(_lib|_external)\.array_api_compat\.numpy\._aliases\.asarray|builtins\.(abs|len|min|max|round|sum)"
    r"|sklearn\.(metrics\.(_classification|_ranking|_regression|pairwise|cluster\._\w+)"
    r"|feature_selection\.(_univariate_selection|_mutual_info)|preprocessing\._data)\.[a-z]\w+"
    r"|sklearn\.(utils\.validation\.check_array|cluster\._kmeans\._kmeans_single_\w+)"
)
_UFUNC_MODULES = re.compile(r"numpy(\._core\._multiarray_umath)?|scipy\.special(\._\w*ufuncs)?")


class Use(NamedTuple):
    """A name in a file, and the kind of skops node that holds it. A bound method is named `Class.method`."""

    module: str
    name: str
    role: str

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


def uses_in(schema: bytes, version: int = FORMAT) -> list[Use]:
    """The distinct nodes of a skops schema, which is JSON. trynext's classes get their current paths."""
    found = set()

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__loader__"), str):
            node = with_current_path(node, version)
            method = f".{node['content']['func']}" if node["__loader__"] == "MethodNode" else ""
            found.add((str(node["__module__"]), f"{node['__class__']}{method}", node["__loader__"]))
        return node

    json.loads(schema, object_hook=note)
    return sorted(map(Use._make, found))


def with_current_path(node: dict[str, Any], version: int) -> dict[str, Any]:
    """The node, with its stored class name replaced by the module and name under which the class is imported."""
    if node["__module__"] == "_loss":
        # scikit-learn 1.7 stores its compiled losses under this name, which `import` would look for anywhere.
        return node | {"__module__": "sklearn._loss._loss"}
    if (row := row_for(f"{node['__module__']}.{node['__class__']}", version)) is None:
        return node
    module, _, name = f"trynext.{row.path}".rpartition(".")
    # A named tuple of format 1 is converted to an object's attributes.
    role = "ObjectNode" if version == 1 and row.convert and node["__loader__"] == "TupleNode" else node["__loader__"]
    return node | {"__module__": module, "__class__": name, "__loader__": role}


def is_allowed(use: Use, trusted: Collection[str] = ()) -> bool:
    """Whether `use` is safe, or is defined by one of the `trusted` modules. A missing library is an ImportError."""
    if any(is_within(use.module, module) for module in trusted):
        # What a trusted module merely imports, such as os.system, is not trusted with it.
        name, _, method = use.name.partition(".")
        home = getattr(getattr(import_module(use.module), name), "__module__", None) or ""
        if not method.startswith("__") and any(is_within(home, module) for module in trusted):
            return True
    # A bound method could be any method, such as one that writes a file.
    if "." in use.name:
        return False
    if use.path in BY_PATH:
        return use.role == _own_role(use)
    if use.role in _VALUES and re.fullmatch(_VALUES[use.role], use.path):
        return True
    if use.role in ("FunctionNode", "TypeNode"):
        return only_computes(use.module, use.name)
    if use.role not in ("ObjectNode", "TupleNode"):
        return False
    if _PARTS.fullmatch(use.path):
        return inspect.isclass(_defined(use.module, use.name))
    if use.role != "ObjectNode" or not _ESTIMATOR_MODULES.fullmatch(use.module):
        return False
    found = _defined(use.module, use.name)
    return inspect.isclass(found) and issubclass(found, BaseEstimator)


def only_computes(module: str, name: str) -> bool:
    """Whether this library function is known to do nothing but compute its result from its arguments."""
    if _FUNCTIONS.fullmatch(f"{module}.{name}"):
        return not is_within(module, "sklearn") or _defined(module, name) is not None
    if _UFUNC_MODULES.fullmatch(module):
        found = getattr(import_module(module), name, None)
        # SciPy wraps some of its ufuncs in functions.
        return isinstance(found, np.ufunc) or (module == "scipy.special" and hasattr(found, "nin"))
    return False


def to_trust(refused: Sequence[Use], files: Mapping[str, str]) -> list[str]:
    """The `trust` that would allow these names. `files` gives the file of each module that is the user's own."""
    installed = Counter(
        package for package, module in {(use.package, use.module) for use in refused} if module not in files
    )
    whole = {package for package, modules in installed.items() if modules > _FEW_MODULES} - _GENERAL_LIBRARIES
    return list(
        dict.fromkeys(use.package if use.package in whole else files.get(use.module, use.module) for use in refused)
    )


def is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def _own_role(use: Use) -> str:
    """The kind of node that may hold a class of the table."""
    cls = getattr(import_module(use.module), use.name)
    if cls is Packed:
        return "ConstructorFromReduceNode"
    return "TupleNode" if issubclass(cls, tuple) else "DictNode" if issubclass(cls, dict) else "ObjectNode"


def _defined(module: str, name: str) -> Any:
    """The named object, or None if the module only imports it from elsewhere or is not safe to import."""
    if _NEVER_IMPORTED.search(module):
        return None
    found = getattr(import_module(module), name)
    return found if getattr(found, "__module__", None) == module else None
