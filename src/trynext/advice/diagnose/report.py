"""The page of a diagnosis: the verdict and the steps first, then the evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple

import pandas as pd

from trynext.advice.diagnose.result import Diagnosis
from trynext.advice.search.trial_table import Untried
from trynext.advice.steps import WORTHWHILE, Step
from trynext.display.blocks import Block, Code, Items, Lead, Page, Section, Shares, Table, Text, Tone
from trynext.display.words import count, duration, listing, number
from trynext.pipelines.parts import core

VERDICTS = {
    "leak": "A column gives the answer away",
    "duplicates": "Copies of rows inflate the score",
    "group_leak": "The model memorizes groups",
    "time_leak": "Shuffled folds hide a drift in time",
    "data_mismatch": "Data mismatch",
    "label_noise": "Label noise",
    "inconclusive": "Inconclusive",
    "no_signal": "No signal",
    "not_converged": "Not converged",
    "healthy": "Healthy",
    "plateau": "Plateau",
    "high_variance": "High variance",
    "high_bias": "High bias",
    "wrong_objective": "Wrong objective",
}
NOT_MEASURED = "not measured"
_SHOWN_IN_A_LINE = 8


def page(diagnosis: Diagnosis) -> Page:
    tone: Tone = "good" if diagnosis.verdict == "healthy" else "plain" if diagnosis.small_fault else "warn"
    title = (diagnosis.audit.headline or VERDICTS[diagnosis.verdict]).lower()
    title += ", but only a little" if diagnosis.small_fault else ""
    curves = [curve.chart() for curve in (diagnosis.learning_curve, diagnosis.validation_curve) if curve]
    ways_out = diagnosis.audit.ways_out
    others = [
        f"{each.summary} {ways_out.get(each.kind, '')}".strip()
        for each in diagnosis.findings
        if each.summary not in diagnosis.summary
    ]
    blocks: list[Block] = [
        Lead(f"Verdict: {title}", diagnosis.summary, tone),
        *([Text(ways_out[diagnosis.verdict], "note")] if diagnosis.verdict in ways_out else []),
        Section("Try next", _steps(diagnosis)),
        *(
            diagnosis.timeline.sections(diagnosis.first, diagnosis.learning_curve.older_rows)
            if diagnosis.timeline
            else []
        ),
        *_budget(diagnosis),
        *([Section("Also found", [Items(others)])] if others else []),
        *_on_test(diagnosis),
        Section(
            "Scores",
            [Table(diagnosis.scores, "Means over folds. The baseline ignores every column.")],
            report_only=True,
        ),
        Section("Curves", [*curves, *diagnosis.evidence], report_only=True),
        *diagnosis.errors.sections(),
        *diagnosis.audit.sections(),
        *_code(diagnosis),
        _tried(diagnosis),
        *_notes(diagnosis),
    ]
    return Page(
        f"Diagnosis of {type(core(diagnosis.start.trial.estimator)).__name__}", diagnosis.problem.describe(), blocks
    )


def _steps(diagnosis: Diagnosis) -> list[Block]:
    blocks: list[Block] = [
        Text("Nothing that was tried clearly helps." if len(diagnosis.tried) else "No remedy has a score.")
    ]
    if diagnosis.steps:
        rows = [_row(diagnosis, place, step) for place, step in enumerate(diagnosis.steps, 1)]
        columns = ["", "step", "gain", "90% interval", "fit", "predict", "on test rows"]
        caption = f"Gains are in {diagnosis.problem.metric.label}, less the luck of being chosen from many."
        caption += " Times are multiples of your model's."
        caption += " * keeps your kind of model." if any("*" in row[0] for row in rows) else ""
        usable = [step for step in diagnosis.steps if step.estimator is not None and not step.loses_on_test]
        if any(step.gain.value > diagnosis.steps[0].gain.value for step in usable):
            caption += " Step 1 leads because it is simpler, and about as good."
        table = pd.DataFrame(rows, columns=columns)
        blocks = [Table(table if diagnosis.test else table.drop(columns="on test rows"), caption)]
    return [*blocks, *_ruled_out(diagnosis)]


def _ruled_out(diagnosis: Diagnosis) -> Iterator[Block]:
    """A large gain that may be chance is not ruled out in the way that a small one is, so it shows its interval."""
    start, steps = diagnosis.start, diagnosis.ruled_out
    signal = all(finding.kind != "no_signal" for finding in diagnosis.findings)
    unsure = [each for each in steps if signal and each.gain.low <= 0 < WORTHWHILE * start.shortfall <= each.gain.value]
    if unsure:
        figures = [f"{each.topic or each.title} {each.gain.signed(start.score)}" for each in unsure]
        yield Text(f"These may help, but the gain could be chance: {listing(figures, 4)}.", "note")
    if rest := [each for each in steps if each not in unsure]:
        figures = [f"{each.topic or each.title} ({number(each.gain.value, '+', start.score)})" for each in rest]
        opening = "No clear gain from" if signal else "The baseline is not clearly beaten with any of these changes:"
        yield Text(f"{opening} {listing(figures, _SHOWN_IN_A_LINE)}.", "note")


def _row(diagnosis: Diagnosis, place: int, step: Step) -> list[str]:
    costs = ((step.fit_time, diagnosis.start.fit_seconds), (step.predict_time, diagnosis.start.predict_seconds))
    times = [
        "" if seconds is None or not own else f"{seconds / own:.{int(seconds < 9.5 * own)}f}×" for seconds, own in costs
    ]
    gain, low, high = (number(each, "+", diagnosis.start.score) for each in astuple(step.gain))
    mark = "*" if step.keeps_model and step.estimator is not None else ""
    title = f"{step.title} (LOSES on the test rows)" if step.loses_on_test else step.title
    on_test = "" if step.estimator is None else NOT_MEASURED
    on_test = number(step.test_gain.value, "+", diagnosis.start.score) if step.test_gain else on_test
    return [f"{place}{mark}", title, gain, f"{low} to {high}", *times, on_test]


def _budget(diagnosis: Diagnosis) -> list[Block]:
    if diagnosis.error_budget is None:
        return []
    parts = {name: size for name, size in asdict(diagnosis.error_budget).items() if (name, size) != ("objective", 0)}
    notes = {
        "optimization": "removed by training to the end",
        "objective": "removed by minimizing the right cost",
        "variance": "from following noise",
        "bias": "from missing the pattern",
        "remaining": f"left by the best of {count(len(diagnosis.tried) + 1, 'model')} tried",
    }
    error = diagnosis.start.shortfall
    if share := diagnosis.errors.label_error_share:
        from_labels = min(share * error, parts["remaining"])
        notes["remaining"] += f"; about {number(from_labels, beside=error)} of it is from wrong labels"
    shares = Shares(
        list(parts),
        [math.nan if size is None else size for size in parts.values()],
        [NOT_MEASURED if size is None else notes[name] if size else "" for name, size in parts.items()],
    )
    return [Section(f"Where the error of {number(error)} goes", [shares])]


def _on_test(diagnosis: Diagnosis) -> list[Block]:
    test = diagnosis.test
    if test is None:
        return []
    words = f"On {count(test.rows, 'row')} that chose nothing, your model scores {test.score}."
    lines = [
        f"Step {place} scores {step.test_score}, a gain of {step.test_gain.signed(test.score.value)}."
        + (" It clearly loses: do not use it for rows like these." if step.loses_on_test else "")
        for place, step in enumerate(diagnosis.steps, 1)
        if step.test_gain and step.kind != "no_change"
    ]
    return [Section("On the test set", [Text(words), *([Items(lines)] if lines else [])])]


def _code(diagnosis: Diagnosis) -> list[Block]:
    steps = [
        Section(f"Step {place}: {step.title}", [*_costs(step), Code(step.code)], folded=True)
        for place, step in enumerate(diagnosis.steps, 1)
        if step.code
    ]
    return [Section("Code for each step", steps, report_only=True)] if steps else []


def _costs(step: Step) -> list[Block]:
    if step.fit_time is None or step.predict_time is None:
        return []
    times = f"One fit takes {duration(step.fit_time)}, and predicting 1,000 rows {duration(1_000 * step.predict_time)}."
    return [Text(f"It scores {step.score}, measured on {step.measured_on}. {times}", "note")]


def _tried(diagnosis: Diagnosis) -> Block:
    caption = (
        "Every remedy first ran on a few folds; only the leaders ran on all. These gains are not corrected for luck."
    )
    table = Table(diagnosis.tried.drop(columns="kind"), caption, limit=300)
    return Section("Everything that was tried", [table], report_only=True, folded=True)


def _notes(diagnosis: Diagnosis) -> list[Block]:
    notes = [
        *diagnosis.notes,
        *untried_notes("Failed", diagnosis.failed),
        *untried_notes("Not tried", diagnosis.skipped),
    ]
    return [Section("Notes", [Items(notes)])] if notes else []


def untried_notes(word: str, untried: Sequence[Untried]) -> Iterator[str]:
    for reason in dict.fromkeys(each.reason for each in untried):
        titles = dict.fromkeys(each.title for each in untried if each.reason == reason)
        yield f"{word}: {listing(titles, 4)} ({reason})."
