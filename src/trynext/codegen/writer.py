"""Turns an estimator into an expression that refers to the user's own code wherever it can."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from trynext.codegen.imports import Imports, public_path
from trynext.codegen.loading import Loaded, own_file
from trynext.codegen.settings import (
    has_settings,
    is_named_list,
    non_default,
    output_of,
    params_to_set,
    same,
    signature_of,
)
from trynext.codegen.syntax import Expression, Group, call, flat, joined, quoted
from trynext.codegen.values import literal
from trynext.display.escape import printable
from trynext.models.named import Named


class UserPart(NamedTuple):
    """A value inside one of the user's objects. `path` is the Python that reaches it from there."""

    owner: Loaded
    path: str
    value: Any


def _parts_of(owner: Loaded) -> Iterator[UserPart]:
    """The object and everything in it, outermost first."""
    pending = [("", owner.value)]
    for path, value in pending:
        yield UserPart(owner, path, value)
        if isinstance(value, Pipeline):
            pending += [(f"{path}[{quoted(name)}]", step) for name, step in value.steps]
        elif has_settings(value):
            for name, setting in value.get_params(deep=False).items():
                if is_named_list(setting):
                    pending += [(f"{path}.get_params()[{quoted(item[0])}]", item[1]) for item in setting]
                else:
                    reach = f".{name}" if hasattr(value, name) else f".get_params()[{quoted(name)}]"
                    pending.append((path + reach, setting))


def _prefixes_of(part: UserPart) -> Iterator[UserPart]:
    """The leading steps of a pipeline, as the shorter pipelines that slicing gives."""
    if isinstance(part.value, Pipeline):
        for end in range(-1, -len(part.value.steps), -1):
            yield UserPart(part.owner, f"{part.path}[:{end}]", part.value[:end])


class Writer:
    """`base` is the user's model, and `others` are their candidates."""

    def __init__(self, base: Loaded | None, others: Sequence[Loaded], imports: Imports) -> None:
        self.base, self.imports = base, imports
        self.parts = [part for owner in [*([base] if base else []), *others] for part in _parts_of(owner)]
        self.estimators = [part for part in self.parts if has_settings(part.value)]
        self.prefixes = [prefix for part in self.estimators for prefix in _prefixes_of(part)]

    def write(self, value: Any) -> Expression:
        if has_settings(value):
            return self._reused(value) or self._estimator(value)
        return (
            literal(value, self.write, self.imports)
            or self.imports.of(value)
            or next((self._reference(part) for part in self.parts if same(part.value, value)), None)
            or self._rebuilt(value)
            or self._placeholder(value)
        )

    def _reused(self, estimator: Any) -> Expression | None:
        """A clone of an equal estimator of the user's, or else of the nearest one with `set_params` for the rest."""
        for part in [*self.estimators, *self.prefixes]:
            if (not part.path or _is_customized(part.value)) and same(part.value, estimator):
                return self._clone(part)
        nearest: tuple[UserPart, dict[str, Any]] | None = None
        for part in [*self.estimators, *self.prefixes]:
            found = params_to_set(part.value, estimator) if part.owner is self.base or not part.path else None
            if found and self._is_worth_changing(part, found) and (nearest is None or len(found) < len(nearest[1])):
                nearest = part, found
        if nearest is None:
            return None
        return call(f"{self._clone(nearest[0])}.set_params", keywords=self._keywords(nearest[1]))

    def _is_worth_changing(self, part: UserPart, found: dict[str, Any]) -> bool:
        """True for the user's whole model, and for a part if one of its non-default settings stays unchanged."""
        if part.owner is self.base and not part.path:
            return True
        settings = non_default(part.value, part.value.get_params(deep=False))
        names = [[item[0] for item in value] if is_named_list(value) else [name] for name, value in settings.items()]
        return any(name not in found for group in names for name in group)

    def _estimator(self, estimator: Any) -> Expression:
        settings = non_default(estimator, estimator.get_params(deep=False))
        if public_path(type(estimator)) is None:
            return self._placeholder(estimator)
        if isinstance(estimator, Named):
            settings.pop("name", None)
            maker = f"{self.imports.module('trynext')}.model"
            return call(maker, quoted(estimator.name), keywords=self._keywords(settings))
        if isinstance(estimator, Pipeline) and "steps" in settings:
            expression = self._pipeline(estimator, settings)
        else:
            expression = self._construct(type(estimator), settings)
        output = output_of(estimator)
        return joined("", expression, f".set_output(transform={quoted(output)})") if output else expression

    def _pipeline(self, pipeline: Pipeline, settings: dict[str, Any]) -> Expression:
        steps = [tuple(step) for step in settings.pop("steps")]
        runs = list(self._runs(steps))
        estimators = [estimator for _, estimator in steps]
        automatic = [name for name, _ in make_pipeline(*estimators).steps] == [name for name, _ in steps]
        if type(pipeline) is Pipeline and automatic and len(runs) == len(steps):
            maker = self.imports.name("sklearn.pipeline", "make_pipeline")
            return call(maker, *map(self.write, estimators), keywords=self._keywords(settings))
        items = tuple(run if isinstance(run, str) else self.write(run) for run in runs)
        return call(str(self.imports.of(type(pipeline))), Group("[", items, "]"), keywords=self._keywords(settings))

    def _runs(self, steps: list[tuple[Any, ...]]) -> Iterator[str | tuple[Any, ...]]:
        """The steps, with each run of several that the user's pipeline also has written as a slice of it."""
        theirs = [part for part in self.estimators if isinstance(part.value, Pipeline)]
        while steps:
            shared = [
                (_common_length(steps, part.value.steps[start:]), start, part)
                for part in theirs
                for start in range(len(part.value.steps))
            ]
            length, start, part = max(shared, key=lambda found: found[0], default=(0, 0, None))
            if part is None or length < 2:
                yield steps[0]
            else:
                end = start + length - len(part.value.steps)
                yield f"*{self._clone(part)}.steps" + (f"[{start or ''}:{end or ''}]" if start or end else "")
            steps = steps[max(1, length) :]

    def _construct(self, cls: type, settings: dict[str, Any]) -> Expression:
        """A call of the constructor. A required first argument is passed by position, as people write it."""
        name, first = str(self.imports.of(cls)), next(iter(signature_of(cls).values()), None)
        keywords = self._keywords(settings)
        if first and first.name in keywords and first.default is first.empty and first.kind is not first.KEYWORD_ONLY:
            return call(name, keywords.pop(first.name), keywords=keywords)
        return call(name, keywords=keywords)

    def _rebuilt(self, value: Any) -> Expression | None:
        """The constructor call for an object that keeps its arguments as attributes, such as a splitter, or None."""
        if isinstance(value, FrozenEstimator) or not hasattr(value, "__dict__") or public_path(type(value)) is None:
            return None
        # Repeated splitters keep some of their arguments in `cvargs`.
        held = vars(value) | vars(value).get("cvargs", {})
        settings = {name: held[name] for name in signature_of(value.__class__) if name in held}
        try:
            equal = same(type(value)(**settings), value)
        except Exception:
            # The constructor may be anyone's and raise anything. The user then sees a placeholder in the code.
            return None
        return self._construct(type(value), non_default(value, settings)) if equal else None

    def _placeholder(self, value: Any) -> str:
        kind = value.__name__ if inspect.isroutine(value) or inspect.isclass(value) else type(value).__name__
        description = kind.strip("<>")
        if has_settings(value):
            apart = Writer(None, [], Imports())
            description = flat(call(kind, keywords=apart._keywords(non_default(value, value.get_params(deep=False)))))
        elif inspect.isfunction(value):
            description = f"function {description}({', '.join(inspect.signature(value).parameters)})"
        return self.imports.placeholder(value, kind, printable(" ".join(f"your {description}".split())))

    def _keywords(self, settings: dict[str, Any]) -> dict[str, Expression]:
        return {name: self.write(value) for name, value in settings.items()}

    def _reference(self, part: UserPart) -> str:
        return self.imports.origin(part.owner.origin, part.owner is self.base) + part.path

    def _clone(self, part: UserPart) -> str:
        copier = ("sklearn.base", "clone") if _can_be_cloned(part.value) else ("copy", "deepcopy")
        return f"{self.imports.name(*copier)}({self._reference(part)})"


def _can_be_cloned(estimator: Any) -> bool:
    """`clone` fails for a CatBoost model that has a list among its settings."""
    try:
        clone(estimator)
    except RuntimeError:
        return False
    return True


def _is_customized(estimator: Any) -> bool:
    """Whether it has non-default settings or is the user's own class. Otherwise it is clearer written out."""
    return bool(non_default(estimator, estimator.get_params(deep=False)) or own_file(type(estimator).__module__))


def _common_length(ours: Sequence[Any], theirs: Sequence[Any]) -> int:
    equal = [same(tuple(a), tuple(b)) for a, b in zip(ours, theirs, strict=False)]
    return [*equal, False].index(False)
