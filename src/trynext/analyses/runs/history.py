"""The list of earlier runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from trynext.display.blocks import Page, Section, Table, Text
from trynext.display.result import Result
from trynext.display.words import count
from trynext.errors import InputError
from trynext.problem.metrics import standard
from trynext.store import log
from trynext.store.place import folder_of

_COLUMNS = [
    *("run", "time", "command", "data", "rows", "model", "scoring", "score", "low", "high"),
    *("verdict", "note", "settings", "fingerprint", "folds"),
]
_SHOWN = ["run", "time", "command", "data", "model", "scoring", "score", "verdict", "note"]
# Enough of the data's hash to tell tables apart.
_FINGERPRINT_CHARACTERS = 8


def history(store: bool | str | os.PathLike[str] = True, *, last: int | None = None) -> "RunHistory":
    """List the logged runs, oldest first.

    Parameters
    ----------
    store : True or path, default True
        The folder of the log. True is the project's `.trynext` folder.
    last : int, optional
        Show only this many of the latest runs.

    Returns
    -------
    RunHistory
        Its `runs` frame has a row for each run.

    Examples
    --------
    >>> import tempfile, trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = trynext.learning_curve("linear", X, y, n_jobs=1, store=folder, note="first try")
    ...     trynext.history(folder).runs["note"].tolist()
    ['first try']
    """
    if last is not None and last < 1:
        raise InputError(f"last must be a number of runs above zero, not {last}.")
    numbers = log.numbers(folder := folder_of(store))
    shown = numbers[-(last or 0) :]
    return RunHistory(log.read(folder, shown[0], shown[-1]) if shown else {}, len(numbers), folder)


@dataclass(frozen=True, repr=False, eq=False)
class RunHistory(Result):
    """The runs in the experiment log.

    Attributes
    ----------
    runs : DataFrame
        A row for each run shown: its number, time, command, data, model, score with its interval, verdict and note.
    total : int
        How many runs the log holds.
    """

    logged: Mapping[int, log.LoggedRun]
    total: int
    folder: Path

    exported = ("runs", "total")

    @cached_property
    def runs(self) -> pd.DataFrame:
        return table_of(self.logged)

    def page(self) -> Page:
        if not self.logged:
            return Page("History", "", [Text(f"No runs are logged in {self.folder}. Run trynext diagnose here first.")])
        runs = table_of(self.logged, for_people=True)
        shown = runs[_SHOWN].assign(time=runs["time"].str[:16].str.replace("T", " "))
        shown = shown.dropna(axis=1, how="all").fillna("")
        # What every run shares is said once, which leaves the width to what differs.
        shared = [name for name in ("command", "data", "scoring") if name in shown and shown[name].nunique() == 1]
        counted = (
            count(self.total, "run") if len(shown) == self.total else f"the last {len(shown):,} of {self.total:,} runs"
        )
        details = Table(runs[["run", "rows", "low", "high", "fingerprint", "settings"]], limit=len(shown))
        return Page(
            "History",
            " · ".join([counted, *shown[shared].iloc[0]]),
            [Table(shown.drop(columns=shared), limit=len(shown)), Section("Details", [details], report_only=True)],
        )


def table_of(runs: Mapping[int, log.LoggedRun], for_people: bool = False) -> pd.DataFrame:
    """`for_people` makes a loss a positive number."""
    rows = []
    for number, run in runs.items():
        score = standard.shown(run.score, run.best) if for_people else run.score
        found: dict[str, object] = {"run": number, "score": score.value, "low": score.low, "high": score.high}
        found |= {"fingerprint": run.digests["data"][:_FINGERPRINT_CHARACTERS], "folds": len(run.measurement.scores)}
        found["scoring"] = run.scoring.removeprefix("minus ") if for_people else run.scoring
        rows.append([found[name] if name in found else getattr(run, name) for name in _COLUMNS])
    return pd.DataFrame(rows, columns=_COLUMNS)
