"""Takes functions, classes and modules apart into the values that decide what they do.

A library's code is known by its name and version. The user's own is known by its bytecode and by all that it refers
to, so that a notebook's cell or a variable that changes is noticed as surely as an edited file.
"""

import dis
import os
import re
import sys
from functools import cache, cached_property
from importlib.util import find_spec
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from trynext.store.environment import is_installed

# The flag of a type that a class statement made, and not compiled code.
_MADE_AT_RUN_TIME = 1 << 9
# Names through which code can depend on something that no fingerprint sees: files, variables, the network, the clock.
_OUTSIDE = re.compile(
    r"(open|read|scan|load|fetch|download)(_\w+|[A-Z]\w*)?|\w+_(open|load|file)|from_(pretrained|checkpoint|disk)"
    r"|(load|genfrom)txt|loadmat|fromfile|memmap|imread|readlines?|urlopen|urlretrieve|r?glob|iterdir|listdir|scandir|exists"
    r"|environ|getenv|argv|stdin|connect|socket|requests|httpx|subprocess|system|popen|ctypes|duckdb|boto3|shelve"
    r"|h5py|ConfigParser|model_file|now|utcnow|today|import_module|__import__|modules|globals|exec"
)
_STOPWATCHES = ("sleep", "perf_counter", "monotonic", "process_time")
# What Python and its libraries note on a class or a module without changing what it does.
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(doc|slotnames|firstlineno|static_attributes|annotat\w+|dataclass_\w+|orig_bases|parameters"
    r"|builtins|cached|file|loader|spec|path|warningregistry)__"
)


class Unsure(Exception):
    """The value may depend on something that its fingerprint would miss. The text goes on from "because it"."""


def is_library(module: str | None) -> bool:
    """Whether an imported module is part of Python, of trynext or of an installed package."""
    if module is None or module == "__main__" or module not in sys.modules:
        return False
    top, file = module.partition(".")[0], getattr(sys.modules[module], "__dict__", {}).get("__file__")
    if file is None:
        return top in sys.stdlib_module_names or (top != module and is_library(top))
    return top == "trynext" or is_installed(str(file))


def library_name(value: Any) -> tuple[str, str, str] | None:
    """The module, name and version under which a library offers this very function, class or module."""
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not (isinstance(module, str) and is_library(module)):
        return None
    name = (
        "" if isinstance(value, ModuleType) else getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    )
    found: Any = sys.modules.get(module)
    for part in filter(None, name.split(".")):
        found = getattr(found, part, None)
    # Some of Python's own types, such as that of a function, cannot be found under their names.
    if found is not value and not (isinstance(value, type) and not value.__flags__ & _MADE_AT_RUN_TIME):
        return None
    # An import can give a function such as `read_csv` any name, so its own is checked.
    _refuse_outside(name or module)
    return module, name, str(getattr(sys.modules.get(module.partition(".")[0]), "__dict__", {}).get("__version__"))


def contents(value: Any) -> Any:
    """What a piece of code consists of, or None if this is not code."""
    match value:
        case FunctionType():
            return _function(value)
        case CodeType():
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
            counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
            return value.co_code, value.co_consts, value.co_exceptiontable, names, counts
        case type():
            return value.__module__, value.__qualname__, type(value), value.__bases__, _members(value)
        case ModuleType():
            return value.__name__, _members(value)
        case property():
            return "property", value.fget, value.fset, value.fdel
        case cached_property():
            return "cached property", value.func
        case staticmethod() | classmethod():
            return type(value), value.__func__
        case _ if value is os.environ:
            _refuse_outside("environ")
        case GetSetDescriptorType() | MemberDescriptorType():
            return "slot", value.__name__
    # What `functools.cache` or a compiler has wrapped is pickled by its name alone.
    wrapped = getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None
    return None if wrapped is None else (type(value), wrapped)


def _members(holder: Any) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in vars(holder).items() if not _BOOKKEEPING.fullmatch(name)]


def _function(function: FunctionType) -> Any:
    code, home = function.__code__, function.__globals__
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    given = cells, function.__defaults__, function.__kwdefaults__, vars(function)
    if is_library(home.get("__name__")):
        return home["__name__"], code.co_qualname, given
    return code, given, [(name, home[name]) for name in _globals_used(code) if name in home]


def _refuse_outside(name: str) -> None:
    if _OUTSIDE.fullmatch(name):
        raise _reads_outside(name)


def _reads_outside(name: str) -> Unsure:
    return Unsure(f'uses "{name}", and so may depend on files or settings that trynext cannot watch')


@cache
def _globals_used(code: CodeType) -> tuple[str, ...]:
    for name in (*code.co_names, *(word for word in ("now", "today") if word in code.co_consts)):
        _refuse_outside(name)
    names: list[str] = []
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        # Two steps before an import comes its level, which is above zero for a relative one.
        if step.opname == "IMPORT_NAME" and (steps[place - 2].argval or not _importable_library(step.argval)):
            raise Unsure(f"imports {step.argval or 'a module'} inside a function")
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            names.append(step.argval)
            # Only some uses of these names read anything: a frame has `eval`, and `time.sleep` is harmless.
            if step.argval == "eval" or (step.argval == "time" and steps[place + 1].argval not in _STOPWATCHES):
                raise _reads_outside(step.argval)
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _globals_used(each))
    return tuple(dict.fromkeys([*names, *inner]))


def _importable_library(module: str) -> bool:
    top = module.partition(".")[0]
    if top in sys.modules:
        return is_library(top)
    origin = getattr(find_spec(top), "origin", None) or ""
    return origin in ("built-in", "frozen") or is_installed(origin)
