"""The names that a generated module uses, and the lines that bring them in."""

import builtins
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from trynext.codegen.loading import Origin, own_file
from trynext.codegen.syntax import WIDTH, Group, flat, is_name, laid_out, quoted
from trynext.models.loading import home_of

_ALIASES = {"numpy": "np", "pandas": "pd"}
# The generated module may get one of these names itself, and an import statement would then find the wrong file.
_GENERATED_NAME = re.compile(r"step_\d+|improved")
# scikit-learn offers these only after another import.
_EXPERIMENTAL = {
    "IterativeImputer": "enable_iterative_imputer",
    "HalvingGridSearchCV": "enable_halving_search_cv",
    "HalvingRandomSearchCV": "enable_halving_search_cv",
}


class Imports:
    """Gives each thing that the module refers to a unique name, and collects the statements that define the names."""

    def __init__(self) -> None:
        self._taken = {"model", "load", "base", "sys", "trynext", *_ALIASES.values(), *dir(builtins)}
        self._modules: set[str] = set()
        self._installed: dict[tuple[str, str], str] = {}
        self._own: dict[tuple[str, str], str] = {}
        self._folders: dict[Path, None] = {}
        self._assignments: dict[str, str] = {}
        self._placeholders: dict[int, tuple[Any, str, str]] = {}

    def module(self, name: str) -> str:
        self._modules.add(name)
        return _ALIASES.get(name, name)

    def name(self, module: str, name: str) -> str:
        """What to call `name` of an installed module."""
        if module == "builtins":
            return name
        if module.partition(".")[0] in _ALIASES:
            return self.module(module.partition(".")[0]) + "".join(module.partition(".")[1:]) + f".{name}"
        switch = _EXPERIMENTAL.get(name) if module.startswith("sklearn") else None
        # Once a class is stable, its documentation stops asking for the switch, and importing that warns.
        if switch and f"import {switch}" in (getattr(sys.modules[module], name).__doc__ or ""):
            self.name("sklearn.experimental", switch)
        return self._bind(self._installed, module, name, name)

    def of(self, code: Any) -> str | None:
        """What to call a function or a class, or None if it cannot be imported."""
        if (found := public_path(code)) is None:
            return None
        module, (name, dot, rest) = found[0], found[1].partition(".")
        file = own_file(module)
        if file is None:
            return self.name(module, name) + dot + rest
        home = home_of(file)
        if module == home.module:
            return self._from_file(file, name, name) + dot + rest
        self._folders[file.parents[module.count(".") + (file.stem == "__init__")]] = None
        return self._bind(self._own, module, name, name) + dot + rest

    def origin(self, origin: Origin, is_base: bool) -> str:
        """What to call an object from the user's file. The model that a step starts from is always `base`."""
        if is_base and not origin.factory and origin.key is None:
            return self._from_file(origin.path, origin.name, "base", reserved=True)
        text = self._from_file(origin.path, origin.name, origin.name)
        text += ("" if origin.key is None else f"[{quoted(origin.key)}]") + ("()" if origin.factory else "")
        return self._assignments.setdefault(text, "base") if is_base else text

    def placeholder(self, value: Any, kind: str, description: str) -> str:
        """A variable for the user to fill in, for a value that cannot be written as code."""
        if id(value) not in self._placeholders:
            name = self._fresh(
                "your_" + re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", kind, flags=re.ASCII).lower().strip("_")
            )
            # Keep the value alive, or Python could give its id to another object.
            self._placeholders[id(value)] = value, name, description
        return self._placeholders[id(value)][1]

    def paragraphs(self) -> list[str]:
        """In order: the standard library, other libraries, the user's files, assignments, and placeholders."""
        modules = sorted(self._modules | ({"sys"} if self._folders else set()))
        lines = [(name, f"import {name}" + (f" as {_ALIASES[name]}" if name in _ALIASES else "")) for name in modules]
        lines += _from_lines(self._installed)
        standard = [line for module, line in lines if module.partition(".")[0] in sys.stdlib_module_names]
        paths = [f"sys.path.insert(0, {quoted(str(folder))})" for folder in self._folders]
        groups = [
            standard,
            [line for _, line in lines if line not in standard],
            paths + [line for _, line in _from_lines(self._own)],
            [f"{name} = {text}" for text, name in self._assignments.items()],
            [f"# PLACEHOLDER: put {text} here.\n{name} = ..." for _, name, text in self._placeholders.values()],
        ]
        return ["\n".join(group) for group in groups if group]

    def _from_file(self, path: Path, name: str, wanted: str, reserved: bool = False) -> str:
        home = home_of(path)
        if home.importable and not _GENERATED_NAME.fullmatch(home.module):
            self._folders.update(dict.fromkeys([path.parent, home.root]))
            return (
                self._own.setdefault((home.module, name), wanted)
                if reserved
                else self._bind(self._own, home.module, name, wanted)
            )
        text = f"{self.name('trynext.models.loading', 'import_file')}({quoted(str(path))}).{name}"
        if text not in self._assignments:
            self._assignments[text] = wanted if reserved else self._fresh(wanted)
        return self._assignments[text]

    def _bind(self, names: dict[tuple[str, str], str], module: str, name: str, wanted: str) -> str:
        if (module, name) not in names:
            names[module, name] = self._fresh(wanted)
        return names[module, name]

    def _fresh(self, wanted: str) -> str:
        name, copies = wanted, 1
        while name in self._taken:
            copies += 1
            name = f"{wanted}_{copies}"
        self._taken.add(name)
        return name


def public_path(code: Any) -> tuple[str, str] | None:
    """The shortest module that offers a function or class, and its name there."""
    name = getattr(code, "__qualname__", None) or getattr(code, "__name__", "")
    owner = getattr(code, "__objclass__", code)
    module = getattr(owner, "__module__", None)
    parts = (module or "").split(".")
    # NumPy's and SciPy's universal functions do not say where they live.
    homes = [".".join(parts[:end]) for end in range(1, len(parts) + 1)] if module else ["numpy", "scipy.special"]
    for home in [module] if module and own_file(module) else homes:
        found = sys.modules.get(home)
        for part in name.split("."):
            found = getattr(found, part, None) if part.isidentifier() else None
        if found is code and home != "__main__" and all(is_name(part) for part in home.split(".")):
            return home, name
    return None


def _from_lines(names: dict[tuple[str, str], str]) -> list[tuple[str, str]]:
    by_module = defaultdict(list)
    for (module, name), alias in sorted(names.items()):
        by_module[module].append(name if alias == name else f"{name} as {alias}")
    lines = []
    for module, items in by_module.items():
        line = Group(f"from {module} import ", tuple(items), "")
        lines.append(
            (module, flat(line) if len(flat(line)) <= WIDTH else laid_out(Group(f"{line.opening}(", line.items, ")")))
        )
    return lines
