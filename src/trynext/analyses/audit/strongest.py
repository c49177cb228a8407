"""Names the few columns that carry most of the signal, since only the user knows when each becomes known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from trynext.analyses.audit.case import Case, codes_of, floats_of
from trynext.analyses.audit.probe import Aim, guesses, prepared, splits_by
from trynext.analyses.audit.suspects import level_means
from trynext.display.words import listing
from trynext.models.kinds import holds_numbers

MAX_COLUMNS = 5
# The columns are listed until, alone, they explain this share of what all the columns do.
MOST = 0.8
# A column is listed only if it has this share of the strongest one's importance.
MIN_IMPORTANCE = 0.15
# By chance, held-out predictions explain less than this many rows' worth of the target's variance.
CHANCE_ROWS = 9
MIN_ROWS = 30
_TREES = 24
_COLUMNS_A_SPLIT = 30
_ROWS_A_LEAF = 8


@dataclass(frozen=True)
class Strongest:
    """The columns, strongest first, and a sentence about them. Both are empty if there is no signal to carry."""

    columns: tuple[Any, ...] = ()
    summary: str = ""


def strongest(case: Case) -> Strongest:
    names = [name for name in case.kinds if name not in case.given.hidden]
    rows = case.sample()
    if len(names) < 2 or len(rows) < MIN_ROWS:
        return Strongest()
    aim, groups = Aim.of(case.problem.target, rows, ranked=True), case.problem.groups
    splits = splits_by(np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0])
    frame = case.frame.take(rows)
    coded = [_as_numbers(frame[name], case, aim) for name in names]

    def guess_from(places: Any) -> np.ndarray:
        return min(guesses(np.hstack([coded[place] for place in places]), aim.values, splits), key=aim.missed)

    whole = guess_from(range(len(names)))
    if (signal := 1 - aim.missed(whole)) < CHANCE_ROWS / len(rows):
        return Strongest()
    importances = _importances(coded, aim)
    ranked = np.argsort(-importances, kind="stable")[: min(MAX_COLUMNS, len(names))]
    ranked = ranked[importances[ranked] >= MIN_IMPORTANCE * importances.max()]
    columns = tuple(names[place] for place in ranked)
    quoted = listing(f'"{name}"' if isinstance(name, str) else f"column {name}" for name in columns)
    it, they_are = ("it", "it is") if len(columns) == 1 else ("them", "they are")
    if len(ranked) == len(names):
        opening = f"The signal is in {quoted}, strongest first."
    else:
        most = 1 - aim.missed(guess_from(ranked)) >= MOST * signal
        rest = guess_from(np.setdiff1d(np.arange(len(names)), ranked))
        where = f"Most of the signal is in {quoted}" if most else f"The signal is spread out, and strongest in {quoted}"
        with_them, without = (aim.worded(min(1.0, aim.error(guess))) for guess in (whole, rest))
        opening = f"{where}: a quick model has {with_them} with {it}, and {without} without."
    return Strongest(columns, f"{opening} Check that {they_are} known when the prediction is made.")


def _as_numbers(column: pd.Series, case: Case, aim: Aim) -> np.ndarray:
    """Standardized numbers as they are; for a category or a text, what it says of the target on held-out rows."""
    if holds_numbers(column):
        # Ranks tame long tails. Gaps get a place of their own, below every value.
        coded = pd.Series(floats_of(column)).rank(pct=True).fillna(-0.5).to_numpy()[:, None]
    elif case.kinds[column.name] in ("text", "date"):
        coded = min(guesses(prepared(column.to_frame()), aim.values), key=aim.missed)
    else:
        coded = level_means(codes_of(column), aim.values)
    return (coded - coded.mean(axis=0)) / max(float(np.sqrt(coded.var(axis=0).sum())), 1e-12)


def _importances(coded: list[np.ndarray], aim: Aim) -> np.ndarray:
    matrix = np.hstack(coded)
    width = matrix.shape[1]
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=_ROWS_A_LEAF,
        max_features=min(width, max(_COLUMNS_A_SPLIT, width // 4)),
        random_state=0,
    )
    forest.fit(matrix, aim.values if aim.values.shape[1] > 1 else aim.values[:, 0])
    owners = np.repeat(np.arange(len(coded)), [each.shape[1] for each in coded])
    return np.bincount(owners, forest.feature_importances_)
