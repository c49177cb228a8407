"""The rows that could be labelled, in the form that the model takes."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe
from scipy import sparse

from trynext.data.frames import Features, as_frame, column_names, row_count, take
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.dataset import checked_features, read_images
from trynext.problem.problem import Problem
from trynext.problem.target import target_with_gaps

# Of a larger pool, a random sample of this many rows is ranked. More would cost time and add little choice.
MOST_RANKED = 100_000


@dataclass(frozen=True, eq=False)
class Pool:
    """`positions` gives each row's place in the user's pool, or in their `X` if they gave none."""

    X: Features
    positions: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def of(cls, problem: Problem, X: Features, y: Any, pool: Features, wanted: int) -> "Pool":
        notes = []
        if pool is None:
            pool, positions = X, np.flatnonzero(pd.isna(target_with_gaps(y)))
            if not len(positions):
                raise InputError(
                    "Every row has a target, so there is none to label. Add rows with an empty target, or give "
                    f"unlabelled rows with {keyword('pool')}."
                )
        elif isinstance(pool, str) or not (getattr(pool, "shape", ()) or isinstance(pool, list | tuple)):
            raise InputError(
                f"The pool must be rows like those of X, not {type(pool).__name__}. To read a file, use "
                f"trynext.read_table(path). For the number of rows to label, use {keyword('n')}."
            )
        elif not len(positions := np.arange(row_count(pool))):
            raise InputError(f"The pool has no rows. Give unlabelled rows with {keyword('pool')}.")
        if len(positions) > (most := max(MOST_RANKED, 10 * wanted)):
            notes.append(f"The batch comes from a random {most:,} of the pool's {count(len(positions), 'row')}.")
            positions = np.sort(np.random.default_rng(problem.seed).choice(positions, most, replace=False))
        rows = _like(problem, take(checked_features(pool), positions))
        if problem.album:
            _, readable, unread = read_images(rows)
            if not readable.any():
                raise InputError(f"The pool has no image to label. {' '.join(unread)} Check their paths.")
            rows, positions = take(rows, np.flatnonzero(readable)), positions[readable]
            notes += [f"In the pool: {note}" for note in unread]
        return cls(rows, positions, tuple(notes))


def _like(problem: Problem, pool: Features) -> Features:
    """The pool with the labelled rows' columns, in their order. It may lack those that only group or weight rows."""
    X, names, given = problem.X, problem.columns, column_names(pool)
    if not (is_into_dataframe(X) and is_into_dataframe(pool)):
        if len(given) != len(names):
            raise InputError(
                f"The pool has {count(len(given), 'column')}, and X has {len(names):,}. Give it the same columns."
            )
        if isinstance(X, pd.DataFrame) and not sparse.issparse(pool):
            return as_frame(pool).set_axis(X.columns, axis=1)
        return pool
    if missing := [f'"{name}"' for name in names if name not in given and name not in problem.hidden]:
        raise InputError(f"The pool lacks {listing(missing)}, which X has. Add it, or leave it out of X.")
    if isinstance(X, pd.DataFrame):
        return pool if given == names and isinstance(pool, pd.DataFrame) else as_frame(pool).reindex(columns=X.columns)
    return nw.from_native(pool).select([name for name in names if name in given]).to_native()
