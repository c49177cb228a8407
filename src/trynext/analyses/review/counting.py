"""Counts a review's tags, and works out the score that corrected labels would give."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.review.rescoring import ceiling, corrected_score
from trynext.analyses.review.sheet import Sheet, read_sheet
from trynext.analyses.review.strata import HasErrors, Strata
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.result import Result
from trynext.display.words import count, percent
from trynext.errors import InputError
from trynext.problem.stats.estimate import LEVEL, Estimate


@dataclass(frozen=True, repr=False, eq=False)
class Tally(Result):
    """What a review found.

    Attributes
    ----------
    tags : DataFrame
        For each `tag`, commonest first: its `share` of the mistakes, from `low` to `high`; the `ceiling`, which is the
        score with all such mistakes mended; and the `rows` that have it.
    score : float
        The score against the given labels, of all rows together and not fold by fold.
    corrected_score : Estimate or None
        The score that these rows would have if all their labels were checked. None unless both mistakes and other rows
        were reviewed.
    corrections : DataFrame
        `row`, `given` and `correct_label`, for each label that was changed. `apply` writes them to a copy of `y`.
    reviewed, mistakes : int
        How many rows were reviewed, and how many of those are mistakes.
    notes : list of str
        What to know before trusting the figures.
    """

    strata: Strata
    tags: pd.DataFrame
    score: float
    corrected_score: Estimate | None
    corrections: pd.DataFrame
    reviewed: int
    mistakes: int
    notes: list[str]

    exported = ("reviewed", "mistakes", "tags", "score", "corrected_score", "corrections", "notes")

    def apply(self, y: Any) -> pd.Series:
        """A copy of the targets that the result was made from, with the corrections."""
        if len(y) <= (last := self.strata.predicted.positions.max()):
            raise InputError(f"y has {len(y):,} rows, but the result has a row {last:,}. Give the y that it was given.")
        given = pd.Series(y.squeeze(axis=1) if np.ndim(y) == 2 else y)
        corrected = given.astype(object)
        corrected.iloc[self.corrections["row"].to_numpy()] = self.corrections["correct_label"].to_numpy()
        if self.strata.classes is not None:
            return corrected.astype(given.dtype)
        stays_whole = given.dtype.kind in "iu" and not (self.corrections["correct_label"].astype(float) % 1).any()
        return corrected.astype(given.dtype) if stays_whole else corrected.infer_objects()

    def page(self) -> Page:
        metric = self.strata.predicted.metric
        blocks: list[Block] = []
        if len(self.tags):
            top = self.tags.iloc[0]
            summary = (
                f"It is on {percent(top.share)} of the mistakes ({percent(top.low)} to {percent(top.high)}). "
                f"Mending all of those would take the {metric.plain_label} from {metric.text(self.score)} to about "
                f"{metric.text(top.ceiling)}."
            )
            shown = self.tags.assign(ceiling=metric.shown(self.tags["ceiling"].to_numpy()))
            caption = "The ceiling is the score with a tag's mistakes mended. A mistake may have several tags."
            table = Table(shown, caption, dict.fromkeys(("share", "low", "high"), ".0%"))
            blocks += [Lead(f'The commonest cause is "{top.tag}"', summary), Section("Tags", [table])]
        if self.corrected_score:
            text = (
                f"{count(len(self.corrections), 'label')} corrected. With every label checked, the "
                f"{metric.plain_label} would be {metric.text(self.corrected_score)}, against "
                f"{metric.text(self.score)} on the given labels."
            )
            blocks.append(Section("Corrected score", [Text(text), Table(self.corrections, limit=10)]))
        if self.notes:
            blocks.append(Section("Notes", [Items(self.notes)]))
        subtitle = f"{count(self.reviewed, 'row')} reviewed · {count(self.mistakes, 'mistake')} · {metric.heading}"
        return Page("Tally of a review", subtitle, blocks)


def tally(result: ErrorAnalysis | HasErrors, table: pd.DataFrame | str | Path) -> Tally:
    """Count the tags of a review, with the score that mending each would reach, and the score on corrected labels.

    Parameters
    ----------
    result : Diagnosis, ErrorAnalysis or Evaluation
        The result that `review` was given.
    table : DataFrame, str or path
        The review's table once filled in, or its file: CSV, a workbook, or what the page exports. Put semicolons
        between `tags`. An empty `correct_label` means that the given one is right. If any row is marked as `reviewed`,
        rows with no mark, tag or correction are left out.

    Returns
    -------
    Tally
        Its `tags`, `corrected_score` and `corrections`. `apply(y)` gives a corrected copy of the targets.

    Examples
    --------
    >>> import trynext
    >>> evaluation = trynext.evaluate([0, 1, 1, 1] * 100, None, [0, 1] * 200)
    >>> table = trynext.review(evaluation).table
    >>> table.loc[table["mistake"], "tags"] = "blurry"
    >>> trynext.tally(evaluation, table).tags[["tag", "share", "ceiling"]].round(2)
          tag  share  ceiling
    0  blurry    1.0      1.0
    """
    strata = Strata.of(result)
    sheet, predicted = read_sheet(strata, table), strata.predicted
    wrong = strata.wrong[sheet.at]
    covered = bool(np.isin(strata.codes, strata.codes[sheet.at]).all())
    changed = sheet.truth != predicted.truth[sheet.at]
    at = sheet.at[changed]
    corrections = pd.DataFrame(
        {
            "row": predicted.positions[at],
            "given": strata.labels(predicted.truth[at], at),
            "correct_label": strata.labels(sheet.truth[changed], at),
        }
    )
    return Tally(
        strata,
        _count_tags(strata, sheet.at[wrong], [sheet.tags[place] for place in np.flatnonzero(wrong)]),
        strata.score,
        corrected_score(strata, sheet.at, sheet.truth) if covered else None,
        corrections.sort_values("row", ignore_index=True),
        len(wrong),
        int(wrong.sum()),
        [*strata.notes, *_notes(sheet, wrong, changed, covered)],
    )


def _count_tags(strata: Strata, mistakes: np.ndarray, tags: list[list[str]]) -> pd.DataFrame:
    weights, rows = strata.predicted.weights[mistakes], []
    for tag in sorted({tag for each in tags for tag in each}):
        has = np.array([tag in each for each in tags])
        share = float(np.average(has, weights=weights))
        low, high = _share_interval(share, weights, len(mistakes) / strata.wrong.sum())
        rows.append((tag, share, low, high, ceiling(strata, mistakes, has), int(has.sum())))
    table = pd.DataFrame(rows, columns=["tag", "share", "low", "high", "ceiling", "rows"])
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _share_interval(share: float, weights: np.ndarray, sampled: float) -> tuple[float, float]:
    """Jeffreys' interval, at Kish's effective sample size, corrected for the share of all mistakes `sampled`."""
    if sampled == 1:
        return share, share
    size = weights.sum() ** 2 / (weights @ weights) / (1 - sampled)
    low, high = betaincinv(share * size + 0.5, (1 - share) * size + 0.5, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return min(float(low), share), max(float(high), share)


def _notes(sheet: Sheet, wrong: np.ndarray, changed: np.ndarray, covered: bool) -> Iterator[str]:
    tagged = np.array([bool(tags) for tags in sheet.tags])
    if sheet.unread:
        yield f"Left out as not reviewed: {count(sheet.unread, 'row')}."
    if bare := int((wrong & ~tagged & ~changed).sum()):
        way_out = " If you stopped early, put an x under reviewed in the rows that you read." * (not sheet.marked)
        yield f"Counted as read, with no tag or correction: {count(bare, 'mistake')}.{way_out}"
    if stray := int((tagged & ~wrong).sum()):
        yield f"Shares are of the mistakes, so the tags of {count(stray, 'other row')} are not counted."
    if not covered:
        yield (
            "There is no corrected score. It needs reviewed rows both among the mistakes and among the rest, where "
            "with two classes each must have some. Review more of the sample."
        )
    if changed.any():
        yield (
            "The sample favors mistakes, so a score on data with only these corrections is biased. "
            "The corrected score is weighted to undo that, if the labels of the other rows were checked as closely."
        )
