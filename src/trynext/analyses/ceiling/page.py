"""The page of a ceiling analysis."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from trynext.display.blocks import Block, Lead, Page, Section, Table, Text
from trynext.display.charts import Bars, Chart, Rule
from trynext.display.words import count, listing, number
from trynext.problem.stats.estimate import Estimate

if TYPE_CHECKING:
    from trynext.analyses.ceiling.analysis import Ceiling

# With fewer examples, or groups of them, than this, a bootstrap interval covers clearly less than it claims.
FEW_EXAMPLES = 20


def ceiling_page(result: "Ceiling") -> Page:
    table = Table(
        result.table.assign(**result.table[["gain", "low", "high"]].map(number, sign="+", beside=result.baseline)),
        "Each row makes that stage perfect, on top of those above it. Low and high bound the gain (90%); "
        "better and worse count the examples whose score changed.",
        limit=len(result.table),
    )
    subtitle = f"{count(result.examples, 'example')} · the pipeline scores {number(result.baseline)}"
    return Page("Ceiling analysis", subtitle, [_lead(result), table, *_notes(result), _chart(result), *_failed(result)])


def _lead(result: "Ceiling") -> Lead:
    if result.bottleneck is None:
        return Lead(
            "No bottleneck", f"No stage, made perfect, raises the score above {number(result.baseline)}.", "good"
        )
    row = result.table.set_index("stage").loc[result.bottleneck]
    gain = Estimate(row["gain"], row["low"], row["high"])
    text = f"Making {_label(result, result.bottleneck)} perfect would gain {gain.signed()}, the most of any stage."
    if result.close_seconds:
        text += f" These examples cannot tell that from the gain of {listing(result.close_seconds)}."
    elif gain.low <= 0:
        text += " These examples cannot tell that from no gain."
    return Lead("Bottleneck", text, "note" if result.close_seconds or gain.low <= 0 else "plain")


def _label(result: "Ceiling", stage: str) -> str:
    return listing([*result.covers.get(stage, ()), stage])


def _notes(result: "Ceiling") -> Iterator[Block]:
    for stage, earlier in result.covers.items():
        yield Text(
            f"There are no true outputs for {listing(earlier)}, so the gain of {stage} includes what they would add.",
            "note",
        )
    for stage in result.table["stage"][result.table["high"] < 0]:
        yield Text(
            f"The true outputs of {stage} lower the score. Check that they have the form that the stage returns, "
            "and whether a later stage has learned to rely on its mistakes.",
            "warn",
        )
    if result.groups < FEW_EXAMPLES:
        few = count(result.groups, "example" if result.groups == result.examples else "group")
        yield Text(f"With only {few}, the intervals are too narrow.", "warn")


def _chart(result: "Ceiling") -> Chart:
    table = result.table
    starts = table["score"] - table["gain"]
    labels = [_label(result, stage) for stage in table["stage"]]
    caption = f"Perfect stages take the score from {number(result.baseline)} to {number(table['score'].iloc[-1])}."
    if result.bottleneck is not None:
        caption += f" The longest step is {_label(result, result.bottleneck)}."
    bars = Bars(labels, table["gain"], low=starts + table["low"], high=starts + table["high"], starts=starts)
    return Chart("What each stage could add", caption, [bars, Rule("as it is", x=result.baseline)], x_label="score")


def _failed(result: "Ceiling") -> Iterator[Block]:
    if result.failures.empty:
        return
    by_stage = result.failures.groupby("stage", sort=False).agg(
        examples=("row", "nunique"), first_row=("row", "first"), reason=("reason", "first")
    )
    text = (
        f"{result.failures['row'].nunique():,} of {count(result.examples, 'example')} failed in at least one run. "
        f"A failed run scores {number(result.failure_score)}."
    )
    yield Section(
        "Failures", [Text(text, "warn"), Table(by_stage.reset_index().rename(columns={"first_row": "first row"}))]
    )
