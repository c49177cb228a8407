"""The paired difference between two logged runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np
import pandas as pd

from trynext.analyses.runs.history import table_of
from trynext.analyses.runs.settings import changed_settings
from trynext.display.blocks import Block, Items, Lead, Page, Table
from trynext.display.result import Result
from trynext.display.words import listing, number
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.stats.estimate import Estimate
from trynext.store import log
from trynext.store.place import folder_of

if TYPE_CHECKING:
    from trynext.analyses.runs.versions import Evaluated, VersionComparison


@overload
def compare(a: int, b: int, *, store: bool | str | os.PathLike[str] = True) -> "Comparison": ...
@overload
def compare(a: "Evaluated", b: "Evaluated") -> "VersionComparison": ...
def compare(
    a: "int | Evaluated", b: "int | Evaluated", *, store: bool | str | os.PathLike[str] = True
) -> "Comparison | VersionComparison":
    """Measure how much better `b` scored than `a`: two logged runs on the same folds, or two evaluations.

    Parameters
    ----------
    a, b : int or Evaluation
        Run numbers, as `history` lists them, where -1 is the latest run. Or the evaluations of an old and a new
        version, whose rows are paired by `id` if both have one, and else by position.
    store : True or path, default True
        The folder of the log. True is the project's `.trynext` folder.

    Returns
    -------
    Comparison or VersionComparison
        The paired `difference` with its 90% interval, or the `reasons` why they cannot be compared. Two evaluations
        also give the rows `fixed` and `broken`, and the `worse_slices`.

    Examples
    --------
    >>> import tempfile, trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("tree", "linear"):
    ...         _ = trynext.learning_curve(name, X, y, train_sizes=[1.0], n_jobs=1, store=folder)
    ...     trynext.compare(1, 2, store=folder).better
    2
    """
    if not (isinstance(a, int | np.integer) and isinstance(b, int | np.integer)):
        # Comparing logged runs needs none of the error analysis, which is slow to import.
        from trynext.analyses.runs.versions import Evaluated, Version, compare_versions

        if not (isinstance(a, Evaluated) and isinstance(b, Evaluated)):
            raise InputError("compare takes two run numbers from trynext.history, or two results of trynext.evaluate.")
        return compare_versions(
            Version(a.predicted, a.ids, "the old version"), Version(b.predicted, b.ids, "the new version")
        )
    numbers = log.numbers(folder := folder_of(store))
    if not numbers:
        raise InputError(
            f"No runs are logged in {folder}. Run trynext diagnose here first, or in Python pass store=True."
        )
    a, b = _number(int(a), numbers), _number(int(b), numbers)
    return Comparison(a, b, log.read(folder, a, a) | log.read(folder, b, b))


def _number(given: int, numbers: list[int]) -> int:
    if given in numbers:
        return given
    if given in range(-len(numbers), 0):
        return numbers[given]
    raise InputError(
        f"There is no run {given!r}. The runs are numbered {numbers[0]} to {numbers[-1]}; trynext history lists them."
    )


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Two logged runs side by side.

    Attributes
    ----------
    a, b : int
        The numbers of the runs.
    comparable : bool
        Whether they share rows, folds, weights and score. If not, `reasons` says why.
    difference : Estimate or None
        The score of `b` less that of `a`.
    better : int or None
        The number of the run that is clearly better, if either is.
    changes : list of str
        What `b` did differently.
    runs : DataFrame
        Their two rows of the history.
    """

    a: int
    b: int
    logged: Mapping[int, log.LoggedRun]

    exported = ("a", "b", "comparable", "reasons", "difference", "better", "changes", "runs")

    @property
    def _pair(self) -> tuple[log.LoggedRun, log.LoggedRun]:
        return self.logged[self.a], self.logged[self.b]

    @cached_property
    def runs(self) -> pd.DataFrame:
        return table_of(self.logged)

    @cached_property
    def reasons(self) -> list[str]:
        """Why the runs cannot be compared."""
        a, b = self._pair
        differs = {name for name in a.digests if a.digests[name] != b.digests.get(name)}
        reasons = []
        if "rows" in differs:
            how = (
                f"{a.rows:,} rows and {b.rows:,}" if a.rows != b.rows else "the target or the order of the rows differs"
            )
            reasons.append(f"They were scored on different data: {how}.")
        elif not set(a.columns.values()) & set(b.columns.values()):
            reasons.append("Their data has no column in common, so nothing shows that the rows are the same.")
        else:
            if "folds" in differs and (a.command == "improve") != (b.command == "improve"):
                reasons.append(
                    "improve is scored on its test rows, and the other run on folds. "
                    "The report of improve sets its result beside the model that it started from."
                )
            elif "folds" in differs:
                settings = listing(map(keyword, ("random_state", "cv", "groups", "time")))
                reasons.append(
                    f"Their folds differ. Give both the same {settings}. Closing a leak also changes the folds."
                )
            if "weights" in differs:
                reasons.append(f"Their rows have different weights. Give both the same {keyword('sample_weight')}.")
        if "scoring" in differs:
            how = f"{a.scoring} and {b.scoring}" if a.scoring != b.scoring else "another class, stake or scorer"
            settings = listing(map(keyword, ("scoring", "positive")))
            reasons.append(f"They use different scores: {how}. Give both the same {settings}.")
        return reasons

    @property
    def comparable(self) -> bool:
        return not self.reasons

    @property
    def difference(self) -> Estimate | None:
        """The score of `b` less that of `a`. None if they are not comparable."""
        a, b = self._pair
        return (b.measurement - a.measurement).estimate() if self.comparable else None

    @property
    def better(self) -> int | None:
        """The number of the run that is clearly better, if either is."""
        gain = self.difference
        return None if gain is None else self.b if gain.low > 0 else self.a if gain.high < 0 else None

    @cached_property
    def changes(self) -> list[str]:
        """What `b` did differently."""
        a, b = self._pair
        columns = {
            "Columns added": [name for name in b.columns if name not in a.columns],
            "Columns removed": [name for name in a.columns if name not in b.columns],
            "Columns with other values": [
                name for name in a.columns if b.columns.get(name) not in (None, a.columns[name])
            ],
        }
        changes = [f"{title}: {listing(names)}." for title, names in columns.items() if names and self.comparable]
        return changes + changed_settings(a.settings, b.settings)

    def page(self) -> Page:
        runs = table_of(self.logged, for_people=True)
        shown = runs[["run", "command", "data", "model", "score", "low", "high", "verdict", "note"]]
        blocks: list[Block] = [self._lead(), Table(shown.dropna(axis=1, how="all").fillna(""))]
        scoring = " and ".join(dict.fromkeys(runs["scoring"]))
        return Page(
            f"Run {self.b} against run {self.a}", scoring, [*blocks, *[Items(self.changes)] * bool(self.changes)]
        )

    def _lead(self) -> Lead:
        gain = self.difference
        if gain is None:
            return Lead("Not comparable", " ".join(self.reasons), "warn")
        score = self.logged[self.a].measurement.value
        value, low, high = (number(each, "+", score) for each in (gain.value, gain.low, gain.high))
        text = (
            f"Run {self.b} scores {value} against run {self.a} on the same folds, with a 90% "
            f"interval of {low} to {high}."
        )
        if self.better is None:
            return Lead("No clear difference", text)
        return Lead(f"Run {self.better} is better", text, "good" if self.better == self.b else "warn")
