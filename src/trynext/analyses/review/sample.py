"""A random sample of a model's mistakes, to read and tag."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.review.sheet import split_tags
from trynext.analyses.review.strata import WORST_SHARE, HasErrors, Strata
from trynext.display.blocks import Block, Page, Table, Text
from trynext.display.result import Result
from trynext.display.words import count, percent
from trynext.errors import InputError
from trynext.io.export import write_table
from trynext.keywords import keyword
from trynext.output import atomic

# Nobody reads more columns than this, and a spreadsheet or a page of thousands is slow.
MOST_COLUMNS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Review(Result):
    """Rows to read. Fill in `table`, the file of `save_csv` or the page of `save_html`, and give it to `tally`.

    Attributes
    ----------
    table : DataFrame
        `row` (a position in `X`), `given` and `predicted`; `tags`, `correct_label` and `reviewed`, to fill in; whether
        the row is a `mistake`; and then the row's own columns.
    rows, mistakes : int
        How many rows the sample was drawn from, and how many of those are mistakes.
    """

    strata: Strata
    table: pd.DataFrame
    columns: pd.DataFrame
    tags: Sequence[str]

    exported = ("rows", "mistakes", "table")

    @property
    def rows(self) -> int:
        return len(self.strata.wrong)

    @property
    def mistakes(self) -> int:
        return int(self.strata.wrong.sum())

    def save_csv(self, path: str | Path) -> Path:
        """Write `table`, for a spreadsheet."""
        write_table(self.table, path)
        return Path(path)

    def save_html(self, path: str | Path) -> Path:
        """Write the page for reviewing, as one file that holds the sampled rows and needs no server."""
        from trynext.analyses.review.workbench import workbench

        with atomic(Path(path)) as scratch:
            scratch.write_text(workbench(self), encoding="utf-8")
        return Path(path)

    def page(self) -> Page:
        drawn = int(self.table["mistake"].sum())
        summary = (
            f"Drawn at random: {drawn:,} of the {count(self.mistakes, 'mistake')}, and {len(self.table) - drawn:,} of "
            f"the {count(self.rows - self.mistakes, 'other row')}."
        )
        if self.strata.classes is None:
            summary += f" The mistakes are the {percent(WORST_SHARE)} of rows with the largest errors."
        blocks: list[Block] = [
            Text(summary),
            Text(
                "Tag each mistake with its causes, and correct every wrong label, also where the model agrees with it. "
                "Then give the table, or what the page exports, to tally."
            ),
            Table(self.table[["row", "given", "predicted", "mistake"]], limit=5),
        ]
        return Page("Rows to review", self.strata.predicted.data.describe(), blocks)


def review(
    result: ErrorAnalysis | HasErrors,
    n: int = 100,
    *,
    right: float = 0.3,
    tags: str | Sequence[str] = (),
    random_state: int = 0,
) -> Review:
    """Draw a random sample of a model's mistakes to read and tag, with some rows that it got right.

    Parameters
    ----------
    result : Diagnosis, ErrorAnalysis or Evaluation
        What `diagnose`, `error_analysis` or `evaluate` returned.
    n : int, default 100
        The number of rows to read in all.
    right : float, default 0.3
        The share of those that the model got right, or more if mistakes run out. Without them there is no corrected
        score, since correcting only the mistakes flatters a model.
    tags : list of str, optional
        The causes that the page offers from the start.
    random_state : int, default 0
        The same seed draws the same rows.

    Returns
    -------
    Review
        Its `table` is to be filled in. `save_csv` writes it, and `save_html` writes a page that shows a row at a time.

    Examples
    --------
    >>> import trynext
    >>> evaluation = trynext.evaluate([0, 1, 1, 1] * 100, None, [0, 1] * 200)
    >>> table = trynext.review(evaluation, n=50).table
    >>> len(table), int(table["mistake"].sum())
    (50, 35)
    """
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"{keyword('n')} is the number of rows to read. Give a whole number of 1 or more, not {n!r}.")
    if not 0 <= right < 1:
        raise InputError(f"{keyword('right')} is a share of the sample. Give one from 0 to below 1, not {right!r}.")
    strata = Strata.of(result)
    predicted, at = strata.predicted, strata.draw(n, right, random_state)
    if not len(at):
        raise InputError(f"The model made no mistakes. To check the labels anyway, pass {keyword('right', 0.3)}.")
    table = pd.DataFrame(
        {
            "row": predicted.positions[at],
            "given": strata.labels(predicted.truth[at], at),
            "predicted": strata.labels(predicted.prediction.values[at], at),
            "tags": pd.Series([""] * len(at), dtype=object),
            "correct_label": np.full(len(at), None),
            "reviewed": np.full(len(at), None),
            "mistake": strata.wrong[at],
        }
    )
    frame = predicted.data.frame
    columns = table[[]] if frame is None else frame.iloc[predicted.rows[at], :MOST_COLUMNS].reset_index(drop=True)
    named = columns.rename(columns=lambda name: f"{name} (data)" if str(name).strip().lower() in table else name)
    return Review(strata, pd.concat([table, named], axis=1), columns, split_tags(tags))
