"""A mismatch in words, tables and charts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trynext.analyses.mismatch.broken import NEARLY_ALL, BrokenColumn, Fault
from trynext.analyses.mismatch.population import MIN_UNSEEN
from trynext.display.blocks import Block, Items, Section, Table
from trynext.display.charts import Bars, Chart, Line, Mark, Rule
from trynext.display.words import count, listing, number, percent
from trynext.problem.stats.estimate import Estimate

if TYPE_CHECKING:
    from trynext.analyses.mismatch.result import Mismatch

TITLES = {
    "none": "No change that matters",
    "broken_column": "A broken column",
    "covariate_shift": "Other kinds of rows",
    "label_shift": "Another mix of classes",
    "concept_shift": "A new rule",
    "unseen_rows": "Rows unlike any seen before",
    "memorized": "Rows that the model had learned",
    "unexplained": "Unexplained, or chance",
}


def summary(result: "Mismatch") -> str:
    sentences = [_score(result), *reasons(result)]
    if title := untried_repair(result):
        sentences.append(f"Mend that first: {title[0].lower()}{title[1:]}, and predict again.")
    if result.steps and (step := result.steps[0]).score:
        metric = result.earlier.metric
        outcome, start = f"gives {metric.text(step.score.value)}", step.score.value - step.gain.value
        # In time, cures are judged on only the last rows, which may score quite otherwise than all of them.
        if result.later_score and not result.later_score.low <= start <= result.later_score.high:
            outcome = (
                f"takes the rows that it was tried on from {metric.text(start)} to {metric.text(step.score.value)}"
            )
        if step.scoring != metric.plain_label:
            outcome = f"improves the {step.scoring} by {number(step.gain.value)}"
        if result.cures_are_expected:
            outcome = f"should give {metric.text(step.score.value)} if the rule is the same"
        sentences.append(f"The first cure {outcome}: {step.title[0].lower()}{step.title[1:]}.")
    if len(result.to_label):
        unknown = "A new rule cannot be seen without labels" if result.later_score is None else "The labels are few"
        if "concept_shift" not in result.causes:
            sentences.append(f"{unknown}: {_what_to_label(result)}.")
    return " ".join(sentences)


def untried_repair(result: "Mismatch") -> str:
    """From predictions alone a repair cannot be tried, so it is no cure. It is still the thing to do."""
    if result.cause != "broken_column" or result.predict is not None:
        return ""
    return next((each.repair.title for each in result.broken if each.repair and not each.is_guess), "")


def _what_to_label(result: "Mismatch") -> str:
    if len(result.to_label) == (~result.later.labelled).sum():
        return f"label all of the {result.names[1]} rows, though they are so few that only a large change would show"
    return f"labelling {count(len(result.to_label), 'random row')} would settle whether the rule has changed"


def _score(result: "Mismatch") -> str:
    metric, (first, second) = result.earlier.metric, result.names
    label, before = metric.plain_label[0].upper() + metric.plain_label[1:], metric.text(result.earlier_score.value)
    if result.later_score is None or result.drop is None:
        if result.later.labelled.all():
            return f"{label} was {before}. The {second} rows are all of one class, so they have no such score."
        return f"{label} was {before}. On the {second} rows, expect {metric.text(result.expected_score)}."
    after = metric.text(result.later_score if len(result.to_label) else result.later_score.value)
    change = f"from {before} on the {first} rows to {after} on the {second} rows"
    if result.clear_drop:
        return f"{label} {'rose' if metric.is_negated else 'fell'} {change}."
    if result.drop.high < 0:
        return f"{label} went {change}, which is better."
    return f"{label} went {change}, {'a small or uncertain loss' if result.drop.low > 0 else 'which is within chance'}."


def reasons(result: "Mismatch", with_costs: bool = True) -> Iterator[str]:
    for cause in result.causes:
        since = f" since {_time(result, result.since)}" if cause == result.cause and result.since is not None else ""
        reason = _REASONS[cause](result, since)
        names = (cause, "unseen_rows") if cause == "covariate_shift" else (cause,)
        parts = [result.parts[name] for name in names if name in result.parts]
        cost = sum(each.value for each in parts)
        if with_costs and result.clear_drop and result.drop and any(each.low > 0 for each in parts) and cost > 0:
            share = "All" if cause == result.cause and cost >= result.drop.value else number(cost)
            yield f"{share} of that is {reason}."
        else:
            yield f"There is {'also ' * (cause != result.cause)}{reason}."
    if _is_unexplained(result):
        yield f"Most of the change in score, {number(result.parts['unexplained'].value)}, is not explained."
    if result.memorized:
        yield (
            f"The model seems to have been fitted on the {result.names[0]} rows, which flatters its score there. "
            "Compare with rows that it has not seen."
        )
    elif not (result.causes or result.clear_drop):
        moved = [f'"{name}"' for name in result.column_table["column"]]
        yield f"{listing(moved, 3)} changed, at no clear cost." if moved else "No change was found."


def _is_unexplained(result: "Mismatch") -> bool:
    rest = result.parts.get("unexplained")
    return bool(result.clear_drop and result.drop and rest and rest.low > 0 and rest.value > result.drop.value / 2)


def _broken(result: "Mismatch", since: str) -> str:
    by_name = {each.column: each for each in result.broken}
    faults = [_fault(result, by_name[name]) for name in result.columns if name in by_name]
    return f"{'a broken column' if len(faults) == 1 else 'a set of broken columns'}: {listing(faults, 3)}"


def _fault(result: "Mismatch", each: BrokenColumn) -> str:
    time_index = result.earlier.data.time_index
    if each.since is not None and time_index is not None:
        return f'"{each.column}" {each.words} since {_time(result, time_index.shown(each.since))}'
    share = each.affected.mean()
    words = f'"{each.column}" {each.words}' + (f" in {percent(share)} of the rows" if share < NEARLY_ALL else "")
    # Only labels tell a frozen column from rows that were picked for having that value.
    is_doubtful = each.fault == Fault.FROZEN and not result.rule_tested
    return words + " (unless the rows truly have that value)" * is_doubtful


def _moved(result: "Mismatch", since: str) -> str:
    table = result.column_table
    blamed = table[table["cause"] == "covariate_shift"].head(1)
    details = [f'"{name}" {change}' for name, change in zip(blamed["column"], blamed["change"], strict=True)]
    if result.unseen_share >= MIN_UNSEEN:
        details.append(f"{percent(result.unseen_share)} of the rows are unlike any seen before")
    is_same = result.rule_tested and "concept_shift" not in result.causes and not _is_unexplained(result)
    same = ", under the same rule" if is_same else ""
    return f"a shift to other kinds of rows{since}{same}" + (f": {', and '.join(details)}" if details else "")


def _mixed(result: "Mismatch", since: str) -> str:
    assert result.class_shares is not None
    name, before, after = max(result.class_shares.itertuples(index=False), key=lambda row: row[2] - row[1])
    about = "about " if len(result.to_label) else ""
    return f'another mix of classes{since}: "{name}" went from {percent(before)} to {about}{percent(after)} of the rows'


def _new_rule(result: "Mismatch", since: str) -> str:
    where = f", most of all where {result.slice.rule}" if result.slice else ""
    return f"a new rule{since}: rows that look the same have other targets{where}"


_REASONS = {"broken_column": _broken, "covariate_shift": _moved, "label_shift": _mixed, "concept_shift": _new_rule}


def _time(result: "Mismatch", time: Any) -> str:
    if isinstance(time, pd.Timestamp):
        return f"{time.day} {time:%B %Y}"
    return f"{result.earlier.data.roles.get('time', 'time')} {time:.15g}"


def details(result: "Mismatch") -> list[Block]:
    parts: dict[str, list[Block]] = {
        "Where the fall comes from": _parts(result),
        "Columns that changed": _columns(result),
        "Cures": list(result.cure_blocks),
        "About the comparison": [Items(notes)] if (notes := [*_notes(result), *result.notes]) else [],
    }
    shown: list[Block] = [Section(title, blocks) for title, blocks in parts.items() if blocks]
    return shown + ([] if result.periods is None else [Section("Over time", [_over_time(result)], report_only=True)])


def _parts(result: "Mismatch") -> list[Block]:
    if not (result.drop and result.clear_drop and len(result.parts) > 1):
        return []
    names, parts = [TITLES[name] for name in result.parts], list(result.parts.values())
    costs = [each.signed(result.drop.value) for each in (*parts, result.drop)]
    table = pd.DataFrame({"cause": [*names, "In all"], "cost (90% interval)": costs})
    values, lows, highs = np.array([(each.value, each.low, each.high) for each in parts]).T
    label = f"cost in {result.earlier.metric.plain_label}"
    return [
        Table(table),
        Chart("The fall, by cause", "The parts add up to the fall.", [Bars(names, values, lows, highs)], label),
    ]


def _columns(result: "Mismatch") -> list[Block]:
    table = result.column_table
    if table.empty:
        return []
    costs = [
        ("not measured" if isinstance(cause, str) else "not to blame")
        if np.isnan(cost)
        else Estimate(cost, low, high).signed()
        for cause, cost, low, high in table[["cause", "cost", "low", "high"]].itertuples(index=False)
    ]
    shown = table[["column", "change", "moved"]].assign(cost=costs)
    caption = "By what the change costs, not by the share of rows that moved."
    return [Table(shown, caption, {"moved": ".0%"}, limit=8)]


def _notes(result: "Mismatch") -> Iterator[str]:
    metric, second = result.earlier.metric, result.names[1]
    if result.later_score and result.causes:
        yield f"Under the old rule, the {second} rows would score {metric.text(result.expected_score)}."
    if place := result.slice:
        scores = [
            metric.text(each) if np.isfinite(each) else "undefined" for each in (place.score, place.score_elsewhere)
        ]
        share, where = percent(place.row_share), "With the columns repaired, where" if result.broken else "Where"
        yield f"{where} {place.rule} ({share} of the rows) the score is {scores[0]}, and elsewhere {scores[1]}."
    if result.unseen_share >= MIN_UNSEEN:
        yield "Nothing earlier shows how the model does on the unseen rows, so the expected score is a guess for those."
    if result.later_score and not result.rule_tested:
        yield f"Too few labelled {second} rows are like {result.names[0]} ones to test whether the rule changed."
    if result.later_score and len(result.to_label):
        yield "The later score combines labels and predictions. It holds if the labelled rows are a random sample."
    if result.broken and result.predict is None:
        yield "The model was not asked about repaired rows, so the costs of broken columns are from an imitation."


def _over_time(result: "Mismatch") -> Chart:
    table, metric = result.periods, result.earlier.metric
    assert table is not None
    table = table.sort_values("start")
    score, low, high, expected = (metric.shown(table[name].to_numpy()) for name in ("score", "low", "high", "expected"))
    starts = table["start"].to_numpy()
    marks: list[Mark] = [
        Line(starts, score, "score", np.minimum(low, high), np.maximum(low, high)),
        Line(starts, expected, "expected under the old rule", dashed=True),
    ]
    caption = "Where the two lines part, the rule has changed. Where they move together, the rows or a column have."
    if result.since is not None:
        marks.append(Rule("the change", x=result.since))
    return Chart("The score by period", caption, marks, "start of the period", metric.heading)
