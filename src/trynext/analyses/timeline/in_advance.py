"""Scores a forecast again without assuming that a row's other columns are known in advance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from trynext.analyses.timeline.frequency import RowKeys, keys_of
from trynext.data.frames import Features, take
from trynext.display.plain import plain
from trynext.display.words import listing
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.keywords import keyword
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate
from trynext.problem.time_index import TimeIndex


@dataclass(frozen=True, eq=False)
class Assumptions:
    """A forecast's horizon, and its outcome when the other columns are not known in advance (None without any)."""

    time_index: TimeIndex
    outcome: Outcome | None

    @classmethod
    def of(cls, scored: Outcome) -> "Assumptions":
        assert scored.problem.time_index
        return cls(scored.problem.time_index, next(iter(with_columns_unknown([scored], keys_of(scored.problem))), None))

    @property
    def ahead(self) -> str:
        return self.time_index.ahead

    @property
    def columns_unknown(self) -> Estimate | None:
        return self.outcome.estimate if self.outcome and self.outcome.ok else None

    def __str__(self) -> str:
        return assumptions(self.time_index, {"the model": self.outcome} if self.outcome else {})

    def to_dict(self) -> dict[str, Any]:
        return {"ahead": self.ahead, "columns_unknown": plain(self.columns_unknown)}


def with_columns_unknown(outcomes: Sequence[Outcome], keys: RowKeys) -> list[Outcome]:
    """Each model, fitted and scored on the same folds with the other columns as they were one horizon earlier.

    Unlike dropping them, that keeps what is known all the same: a shop's size, the day of the week, the last price.
    Empty if there are no other columns.
    """
    problem = outcomes[0].problem
    known = [name for name in problem.columns if name in (keys.time, *keys.series, *problem.roles.values())]
    if len(known) == len(problem.columns):
        return []
    X = _restored(take(problem.X, _earlier_rows(problem, keys.codes)), problem.X, known)
    trials = [Trial(each.trial.estimator, folds=tuple(each.fits)) for each in outcomes]
    return list(run(replace(problem, X=X), trials, "With the columns not known in advance").values())


def assumptions(time_index: TimeIndex, columns_unknown: Mapping[str, Outcome]) -> str:
    """What a forecast's scores assume. `columns_unknown` has the outcomes of `with_columns_unknown`, by name."""
    default = "" if time_index.declared else f" (set that with {keyword('horizon')})"
    words = f"Scores are for forecasts {time_index.ahead} ahead{default}"
    if not columns_unknown:
        return f"{words}."
    scores = [f"{name} scores {outcome.text()}" for name, outcome in columns_unknown.items() if outcome.ok]
    otherwise = f"If they are not, {listing(scores)}" if scores else "The score without that was not measured"
    return f"{words}, with the other columns known in advance. {otherwise}."


def _earlier_rows(problem: Problem, series: np.ndarray) -> np.ndarray:
    """For each row, the last one of its series that is at least a horizon older, or else the table's oldest row."""
    assert problem.time_index
    rows = pd.DataFrame({"series": series, "tick": problem.time_index.ticks}).sort_values("tick", kind="stable")
    # Ticks with fractions, such as 0.1 and 0.3, are a whole horizon apart only up to rounding.
    wanted = rows.assign(tick=rows.tick - problem.time_index.horizon * (1 - 1e-6))
    found = pd.merge_asof(wanted, rows.reset_index(names="row"), on="tick", by="series")["row"]
    return found.fillna(rows.index[0]).to_numpy(dtype=int)[np.argsort(rows.index)]


def _restored(changed: Features, X: Features, columns: list[Any]) -> Features:
    """`changed` with these columns as they are in `X`."""
    if not columns:
        return changed
    if isinstance(X, pd.DataFrame):
        changed = changed.set_axis(X.index)
        for name in columns:
            changed[name] = X[name].array
        return changed
    if hasattr(X, "columns"):
        frame = nw.from_native(X, eager_only=True)
        return nw.from_native(changed, eager_only=True).with_columns(frame[name] for name in columns).to_native()
    changed = np.array(changed)
    changed[:, columns] = np.asarray(X)[:, columns]
    return changed
