"""The page of an error analysis, and its sections in a diagnosis."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from trynext.analyses.errors import charts, totals
from trynext.analyses.errors.fixable import BRIER, MIN_GAIN
from trynext.analyses.errors.parts import ErrorParts
from trynext.analyses.errors.slices import Slice
from trynext.data.images import short_name
from trynext.display.blocks import Block, Gallery, Items, Lead, Page, Section, Table, Text
from trynext.display.pictures import gallery
from trynext.display.words import column_value, count, number, percent
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.estimate import Estimate

SHOWN = 8
EXAMPLES = 4
SLICES_IN_A_SUMMARY = 3
COLUMNS_BESIDE = 4
PAIRS_SHOWN = 3
PICTURES_A_GROUP = 8
# A slice needs a few dozen errors to be both found and confirmed.
FEW_ROWS = 1_000
# The columns that are shown as percentages.
_SHARES = (
    "share",
    "rate",
    "usual rate",
    "of error",
    "precision",
    "recall",
    "false positive rate",
    "flagged",
)


def error_page(result: ErrorParts) -> Page:
    subtitle = result.data.describe() + (f" · score {result.data.metric.text(result.score)}" if result.score else "")
    blocks: list[Block] = [_lead(result), *(Text(note, "note") for note in result.data.notes)]
    others = [finding.summary for finding in result.findings if finding.kind != "weak_slice"]
    blocks += [Section("Findings", [Items(others)]), _slices(result), *_details(result)]
    return Page("Error analysis", subtitle, blocks)


def error_sections(result: ErrorParts) -> list[Block]:
    """The slices, and the rest folded."""
    return [_slices(result), *(replace(section, report_only=True, folded=True) for section in _details(result))]


def _lead(result: ErrorParts) -> Lead:
    if result.predicted is None:
        return Lead(
            "No predictions", "The model has no predict method, so its errors cannot be traced to rows.", "note"
        )
    if not result.predicted.errors.any():
        return Lead(
            "No errors", f"All {count(len(result.predicted.rows), 'tested row')} are predicted exactly.", "good"
        )
    if result.found and (first := result.found[0]).fixable is not False:
        return Lead("Fixable slice" if first.fixable else "Weakest slice", f"{first}; {first.outlook}.")
    if result.found:
        text = "Some rows hold more than their share of the error, but no model tried does clearly better on them."
        return Lead("No fixable slice found", f"{text} The largest share is where {result.hard_slices[0]}.", "note")
    if not result.data.columns:
        return Lead("Slices not searched", "Give the rows' columns to find where the errors are.", "note")
    text = "The search found no rule on the columns that marks out rows whose error is clearly above the rest."
    if len(result.predicted.rows) < FEW_ROWS:
        text += f" On {count(len(result.predicted.rows), 'row')}, it misses all but the plainest."
    return Lead("No weak slice found", text)


def _details(result: ErrorParts) -> Iterator[Section]:
    if (predicted := result.predicted) is not None:
        for title, blocks in (
            ("Mistakes in each slice", _slice_examples(result)),
            ("Predicted against actual", _totals(result, predicted)),
            ("Mistakes", _mistakes(result, predicted)),
            ("Suspect labels", _labels(result)),
            ("Threshold and probabilities" if result.tradeoff else "Probabilities", _decisions(result)),
        ):
            yield Section(title, list(blocks), report_only=title in ("Probabilities", "Predicted against actual"))
    if len(result.outliers):
        found = any(finding.kind == "outliers" for finding in result.findings)
        yield Section("Outliers", list(_outliers(result, found)), report_only=not found, folded=not found)


def _table(frame: pd.DataFrame, caption: str, **formats: str) -> Table:
    frame = frame.rename(columns=lambda name: name.replace("_", " "))
    return Table(frame, caption, dict.fromkeys(_SHARES, ".1%") | formats, SHOWN)


def _slices(result: ErrorParts) -> Block:
    if (predicted := result.predicted) is None:
        return Text("")
    rows = [
        (each.rule, percent(each.row_share), percent(each.share), each.error, _better(each)) for each in result.found
    ]
    table = pd.DataFrame(rows, columns=["where", "of rows", "of error", predicted.error_name, "what does better"])
    caption = f"Over all rows, the {predicted.error_name} is {number(predicted.mean(predicted.errors))}."
    caption += " These slices can overlap." * (len(rows) > 1)
    if any(each.fix and each.fix.loss == BRIER for each in result.found):
        caption += f" What does better is judged by its probabilities ({BRIER})."
    return Section("Where the errors are", [Table(table, caption, summary_limit=SLICES_IN_A_SUMMARY)])


def _better(found: Slice) -> str:
    if found.fix:
        return f"{found.fix.by}: {percent(found.fix.gain)} less error"
    return "not measured" if found.fixable is None else f"nothing by a clear {percent(MIN_GAIN)}"


def _slice_examples(result: ErrorParts) -> Iterator[Block]:
    yield from _slice_pictures(result)
    for each in result.found:
        if "text" in (examples := result.mistakes_among(each.inside)):
            yield Table(examples.head(EXAMPLES), f"Mistakes where {each.rule}.", {"row": "d"})


def _totals(result: ErrorParts, predicted: PredictedRows) -> Iterator[Block]:
    if words := totals.in_words(predicted):
        yield Text(f"The model {words}")
    if result.totals:
        yield from totals.band_blocks(result.totals)


def _mistakes(result: ErrorParts, predicted: PredictedRows) -> Iterator[Block]:
    if result.confusion is None:
        yield from charts.residual_charts(predicted)
    else:
        yield charts.confusion_chart(result.confusion, result.confused_pairs)
        if len(result.confusion) > 2 and len(result.confused_pairs):
            yield _table(
                result.confused_pairs, "Confused classes. Share is of all mistakes, and rate of the given class."
            )
    if len(result.worst_rows):
        what = "misread texts" if "text" in result.worst_rows else "rows"
        yield _with_columns(result, result.worst_rows, f"The worst {what}. Rows count from 0.")
        yield from _mistake_pictures(result)
    if len(result.words):
        words = result.words.dropna(axis=1).drop(columns=["column"] * (result.words["column"].nunique() == 1))
        yield _table(
            words, "Words that misread texts have in common. The usual rate is that of all texts of the class."
        )


def _with_columns(result: ErrorParts, rows: pd.DataFrame, caption: str) -> Table:
    """The first rows beside a few of their own values, starting with the columns that slices name."""
    rows, frame = rows.head(SHOWN), result.data.frame
    if frame is not None and "text" not in rows:
        named = [column for each in result.found for column in each.columns]
        columns = list(dict.fromkeys([*named, *frame.columns]))[:COLUMNS_BESIDE]
        values = frame.take(np.searchsorted(result.data.positions, rows["row"]))[columns].set_axis(rows.index)
        if result.image_column in columns:
            values[result.image_column] = values[result.image_column].map(short_name, na_action="ignore")
        for name in values.select_dtypes("floating"):
            values[name] = values[name].map(column_value, na_action="ignore")
        names = (name if isinstance(name, str) else f"x{name}" for name in values.columns)
        values.columns = [f"your {name}" if name in rows else name for name in names]
        rows = pd.concat([rows, values], axis=1)
    return Table(rows, caption, {"row": "d"}, SHOWN, EXAMPLES)


def _labels(result: ErrorParts) -> Iterator[Block]:
    if len(suspects := result.suspect_labels):
        caption = f"{count(len(suspects), 'label')} to review. Confidence is the estimated chance that it is wrong."
        if not any(finding.kind == "label_noise" for finding in result.findings):
            caption += " There is no clear sign of widespread noise."
        yield _with_columns(result, suspects, caption)
        yield from _suspect_pictures(result)


def _decisions(result: ErrorParts) -> Iterator[Block]:
    if tradeoff := result.tradeoff:
        target, goal = result.data.target, tradeoff.goal.removeprefix("minus ")
        is_loss = goal != tradeoff.goal
        decisions = tradeoff.decisions.assign(score=lambda table: 0 - table["score"]) if is_loss else tradeoff.decisions
        yield Text(
            f'For the best {goal}, answer "{target.classes[target.positive]}" '
            f"from a {tradeoff.scale} of {tradeoff.threshold} upward."
        )
        scores = tradeoff.decisions.get("score", [])
        if len(scores) == 2 and scores[1] <= scores[0]:
            yield Text("On held-out rows, moving the threshold gains nothing. Leave it where it is.", "note")
        caption = "Each fold's threshold was chosen without its own rows."
        if len(tradeoff.decisions) == 1:
            caption = "Too few rows are left to test the threshold on."
        yield _table(decisions.rename(columns={"score": goal}), caption)
        if len(tradeoff.top):
            yield _table(
                tradeoff.top, "The highest-ranked rows. Lift is precision over that of chance.", top=".0%", lift=".1f"
            )
        yield charts.tradeoff_chart(tradeoff)
    if result.calibration:
        yield charts.calibration_chart(result.calibration)


def _outliers(result: ErrorParts, found: bool) -> Iterator[Block]:
    caption = "Rows beyond the fences, which lie 1.5 interquartile ranges (IQR) outside the quartiles. Far out is 3."
    fences = {name: result.outliers[name].map(column_value) for name in ("low", "high")}
    table = result.outliers.assign(**fences).rename(columns={"share": "of error"})
    yield replace(_table(table, caption, rows=","), summary_limit=EXAMPLES)
    lines = []
    # Reading `without_outliers` refits the model, which is worth the time only beside a finding.
    for way in result.without_outliers.itertuples() if found else ():
        change = result.data.metric.shown(Estimate(way.gain, way.low, way.high))
        effect = f"changes the score by {change.signed(float(result.score or 0))}"
        effect = f"fails: {way.failure}" if pd.isna(way.gain) else effect
        lines.append(f"Training without the {way.rows:,} {way.left_out} {effect}.")
    if lines:
        yield Items(lines)


def _mistake_pictures(result: ErrorParts) -> Iterator[Gallery]:
    if (predicted := result.predicted) is None or result.image_column is None:
        return
    yield _answers(result, "The worst mistakes, each with its label and then the prediction.", result.worst_rows)
    for pair in result.confused_pairs.head(PAIRS_SHOWN).itertuples():
        classes = predicted.data.target.classes
        given, answers = classes[predicted.truth], classes[predicted.prediction.values]
        table = result.mistakes_among((given == pair.given) & (answers == pair.predicted))
        caption = f'"{pair.given}" taken for "{pair.predicted}": {count(pair.rows, "row")}.'
        yield _answers(result, caption, table.head(PICTURES_A_GROUP))


def _suspect_pictures(result: ErrorParts) -> Iterator[Gallery]:
    if result.image_column is not None:
        table = result.suspect_labels.rename(columns={"suggested": "predicted"})
        yield _answers(result, "The most suspect, each with its label and then the one suggested.", table)


def _slice_pictures(result: ErrorParts) -> Iterator[Gallery]:
    for each in result.found if result.image_column is not None else ():
        yield _answers(
            result, f"Mistakes where {each.rule}.", result.mistakes_among(each.inside).head(PICTURES_A_GROUP)
        )


def _answers(result: ErrorParts, caption: str, table: pd.DataFrame) -> Gallery:
    assert result.data.frame is not None
    paths = result.data.frame[result.image_column].take(np.searchsorted(result.data.positions, table["row"]))
    spell = number if result.task == "regression" else str
    labels = (
        f"{spell(given)} → {spell(answer)}" for given, answer in zip(table["given"], table["predicted"], strict=True)
    )
    return gallery(caption, paths, labels)
