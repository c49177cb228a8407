"""Reads what the user means by a part, and plans the trial that goes without it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from trynext.analyses.ablation.steps import steps_of, without_steps
from trynext.display.words import listing
from trynext.engine.setup import Model
from trynext.engine.trial import Trial
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

# Each part costs a cross-validation, and among more than this the largest losses are mostly chance.
MAX_PARTS = 2_000

Parts: TypeAlias = Mapping[Any, Any] | Iterable[Any] | Literal["steps"] | None


@dataclass(frozen=True)
class Part:
    """Columns of `X`, and full names of steps, that are left out together."""

    name: Hashable
    columns: tuple[Hashable, ...] = ()
    steps: tuple[str, ...] = ()


def trial_without(estimator: Estimator, parts: Sequence[Part], folds: tuple[int, ...] | None) -> Trial:
    steps = {step for part in parts for step in part.steps}
    columns = tuple(dict.fromkeys(column for part in parts for column in part.columns))
    return Trial(without_steps(estimator, steps) if steps else estimator, folds=folds, without=columns)


def parts_of(model: Model, estimator: Estimator, problem: Problem, wanted: Parts) -> list[Part]:
    """`model` is the user's own object, whose steps may be given as themselves. `estimator` is its copy."""
    names = _Names(model, estimator, problem)
    if wanted is None:
        # Without its only column a model has nothing, so what there is to learn is about its steps.
        steps = names.every_step() if len(problem.columns) == 1 else []
        parts = steps if len(steps) > 1 else [Part(column, (column,)) for column in names.columns]
    elif isinstance(wanted, str):
        if wanted != "steps":
            raise InputError(f'parts must be a dict, a list or "steps". For one part, write parts=["{wanted}"].')
        if not (parts := names.every_step()):
            raise InputError("The model has no steps to leave out. Pass a pipeline, or ablate columns.")
    elif isinstance(wanted, Mapping):
        parts = [names.part(name, members) for name, members in wanted.items()]
    else:
        parts = [names.part(item if isinstance(item, str | int) else _title(item), _listed(item)) for item in wanted]
    if not 0 < len(parts) <= MAX_PARTS:
        raise InputError(
            f"There are {len(parts):,} parts to leave out, and there must be from 1 to {MAX_PARTS:,}. "
            f"Name groups of columns with {keyword('parts')}."
        )
    return list(dict.fromkeys(parts))


def _listed(members: Any) -> list[Any]:
    several = isinstance(members, Iterable) and not isinstance(members, str) and not hasattr(members, "get_params")
    return list(members) if several else [members]


def _title(members: Any) -> str:
    return listing(type(each).__name__ if hasattr(each, "get_params") else each for each in _listed(members))


class _Names:
    """Resolves what the user wrote to columns and to full names of steps."""

    def __init__(self, model: Model, estimator: Estimator, problem: Problem) -> None:
        self.columns = dict.fromkeys(problem.columns)
        self.steps = list(steps_of(estimator))
        self.own = {id(step.value): step.address for step in steps_of(model)}

    def every_step(self) -> list[Part]:
        addresses = (step.address for step in self.steps if not step.only_holds_others)
        return [Part(self._shortest(address), steps=(address,)) for address in addresses]

    def part(self, name: Hashable, members: Any) -> Part:
        """Where a step and a column share a name, it means the step if it stands alone, and the column in a list."""
        if isinstance(members, str) and self._matching(members):
            return Part(name, steps=(self._address(members),))
        listed = _listed(members)
        if not listed:
            raise InputError(f'The part "{name}" is empty. Give it columns, or the name of a step.')
        columns = tuple(each for each in listed if isinstance(each, Hashable) and each in self.columns)
        return Part(name, columns, tuple(self._address(each) for each in listed if each not in columns))

    def _matching(self, name: str) -> list[str]:
        found = [step.address for step in self.steps if f"__{step.address}".endswith(f"__{name}")]
        return [name] if name in found else found

    def _shortest(self, address: str) -> str:
        words = address.split("__")
        endings = ("__".join(words[start:]) for start in reversed(range(len(words))))
        return next(ending for ending in endings if self._matching(ending) == [address])

    def _address(self, member: Any) -> str:
        if hasattr(member, "get_params") and id(member) in self.own:
            return self.own[id(member)]
        found = self._matching(str(member))
        if len(found) > 1:
            raise InputError(f'Several steps are named "{member}". Say which: {listing(found)}.')
        if not found:
            choices = [*self.columns, *(self._shortest(step.address) for step in self.steps)]
            raise InputError(f'There is no column or removable step "{member}". {did_you_mean(member, choices)}')
        return found[0]
