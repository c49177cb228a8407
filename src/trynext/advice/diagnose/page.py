"""The page of a diagnosis: three answers and the steps first, then the evidence, with its details folded."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from trynext.advice.diagnose.answers import ACTIONS, how_good, what_is_wrong, what_to_do
from trynext.advice.diagnose.verdict import VERDICTS
from trynext.advice.search.state import untried_notes
from trynext.advice.steps import WORTHWHILE, Step
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.errors.segments import segment_sections
from trynext.analyses.errors.totals import in_words
from trynext.display.blocks import (
    Block,
    Items,
    Lead,
    Page,
    Section,
    Shares,
    StepCard,
    StepCards,
    Table,
    Text,
)
from trynext.display.words import count, listing, number
from trynext.pipelines.parts import core
from trynext.problem.metrics.objective import Pinball

if TYPE_CHECKING:
    from trynext.advice.diagnose.result import Diagnosis

NOT_MEASURED = "not measured"
_SHOWN_IN_A_LINE = 8
# Under these verdicts, something else comes before any change to the model.
_BEYOND_THE_MODEL = ("data_mismatch", "label_noise", "no_signal", "inconclusive", "plateau")
_PARTS = {
    "optimization": "from stopping the fit early",
    "objective": "from training for another score",
    "variance": "from following noise",
    "bias": "from missing the pattern",
}


def diagnosis_page(diagnosis: "Diagnosis") -> Page:
    audit, timeline, mismatch = diagnosis.audit, diagnosis.timeline, diagnosis.mismatch
    curves = [curve.chart() for curve in (diagnosis.learning_curve, diagnosis.validation_curve) if curve]
    # Test rows that score at least as well as the folds leave no fall to explain.
    may_cost = mismatch and mismatch.causes and (mismatch.drop is None or mismatch.drop.value > 0)
    blocks: list[Block] = [
        Text(diagnosis.caution or "", "warn"),
        _how_good(diagnosis),
        what_is_wrong(diagnosis.verdict, diagnosis.fault, diagnosis.small_fault, audit.headline),
        _what_to_do(diagnosis),
        Section("Try next" if diagnosis.steps else "What was tried", [*_steps(diagnosis), *_ruled_out(diagnosis)]),
        *(timeline.sections(diagnosis.first, diagnosis.learning_curve.older_rows) if timeline else []),
        *(mismatch.sections() if mismatch and may_cost else []),
        *_error_parts(diagnosis),
        *diagnosis.patterns.sections(),
        _totals(diagnosis),
        *segment_sections(diagnosis.segments),
        *diagnosis.errors.sections(),
        *_reliance(diagnosis),
        Section("Also found", [Items(_other_findings(diagnosis))]),
        Section("Curves", [*curves, *diagnosis.evidence], report_only=True),
        _scores(diagnosis),
        *audit.sections(),
        _tried(diagnosis),
        _notes(diagnosis),
    ]
    model = type(core(diagnosis.start.trial.estimator)).__name__
    return Page(f"Diagnosis of {model}", diagnosis.problem.describe(), blocks)


def _how_good(diagnosis: "Diagnosis") -> Lead:
    start, test, where, more = diagnosis.start, diagnosis.test, "on rows that it has not seen", []
    if diagnosis.honest_score is None:
        where = "as you set it up, which a leak inflates"
    elif diagnosis.audit.start is not start:
        where = f"with every leak closed, and {start.text(diagnosis.score.value)} as you set it up"
    if test:
        more.append(f"On your {count(test.rows, 'test row')} it scores {start.text(test.score)}.")
    return how_good(diagnosis.problem.metric, start.estimate, diagnosis.baseline, where, *more, diagnosis.assumptions)


def _what_to_do(diagnosis: "Diagnosis") -> Lead:
    verdict, outlook, ways_out = diagnosis.verdict, diagnosis.headline.outlook, diagnosis.audit.ways_out
    if verdict in ways_out:
        return what_to_do("Close the leak first", *(ways_out[kind] for kind in ways_out if kind in VERDICTS), outlook)
    if verdict in _BEYOND_THE_MODEL or (verdict == "healthy" and not diagnosis.steps):
        return what_to_do(ACTIONS[verdict], outlook)
    if not diagnosis.steps:
        return what_to_do("No change that was tried is sure to help", outlook)
    first, start = diagnosis.steps[0], diagnosis.start
    # The gain allows for luck, and the step's own score does not, so this is the figure to expect.
    change = f"from {start.text(start.score)} to about {start.text(start.score + first.gain.value)}"
    expected = f"That is step 1 below. It should take the score {change}." if first.gain.value else ""
    return what_to_do(first.idea, expected, outlook)


def _steps(diagnosis: "Diagnosis") -> Iterator[Block]:
    if not (steps := diagnosis.steps):
        return
    metric = diagnosis.problem.metric
    caption = (
        f"Each step was tried alone. Gains are {'reductions ' * metric.is_negated}in {metric.plain_label}, with 90% "
        "intervals, less the luck of being picked from many. Fit and predict times are estimated multiples of yours."
    )
    usable = [step for step in steps if step.estimator is not None and not step.loses_on_test]
    if any(step.gain.value > steps[0].gain.value for step in usable):
        caption += " Step 1 leads because it is simpler, and about as good."
    yield StepCards([_card(diagnosis, step) for step in steps], caption)
    if any(step.kind == "more_data" for step in steps) and diagnosis.problem.clock is None:
        yield Text("If you have unlabelled rows, label_next (trynext label-next) says which to label first.", "note")


def _card(diagnosis: "Diagnosis", step: Step) -> StepCard:
    start, facts = diagnosis.start, []
    if step.keeps_model and step.estimator is not None:
        facts.append("keeps your kind of model")
    for verb, seconds, own in (
        ("fit", step.fit_time, start.fit_seconds),
        ("predict", step.predict_time, start.predict_seconds),
    ):
        if seconds is not None and own:
            facts.append(f"{verb} {_multiple(seconds / own)}")
    if diagnosis.test and step.estimator is not None and step.kind != "no_change":
        facts.append(f"on the test rows {step.test_gain.signed(start.score) if step.test_gain else NOT_MEASURED}")
    if step.kind == "more_data" and diagnosis.rows > diagnosis.problem.rows:
        facts.append(f"you have {diagnosis.rows:,} rows, of which this diagnosis used {diagnosis.problem.rows:,}")
    warning = "It LOSES on the test rows: do not use it for rows like those." if step.loses_on_test else ""
    return step.card(start.score, facts, warning)


def _multiple(ratio: float) -> str:
    return "<0.1×" if ratio < 0.095 else f"~{ratio:.1f}×" if ratio < 1.95 else f"~{ratio:,.0f}×"


def _ruled_out(diagnosis: "Diagnosis") -> Iterator[Block]:
    """A large gain that may be chance is not ruled out in the way that a small one is, so it shows its interval."""
    start, steps = diagnosis.start, diagnosis.ruled_out
    signal = all(finding.kind != "no_signal" for finding in diagnosis.findings)
    behind = not signal and diagnosis.baseline is not None and start.score < diagnosis.baseline.value
    if not len(diagnosis.tried):
        yield Text("No remedy has a score.")
    elif behind and (better := [each for each in steps if each.gain.low > 0 and each.estimator is not None]):
        best = max(better, key=lambda each: each.gain.value)
        yield Text(
            f"Your model does worse than ignoring the columns. The best of {count(len(diagnosis.tried), 'change')} "
            f"({best.topic}) gains {best.gain.signed(start.score)}, but does not clearly beat ignoring them either."
        )
        return
    unsure = [each for each in steps if signal and each.gain.low <= 0 < WORTHWHILE * start.shortfall <= each.gain.value]
    if unsure:
        figures = [f"{each.topic or each.title} {each.gain.signed(start.score)}" for each in unsure]
        yield Text(f"These may help, but the gain could be chance: {listing(figures, 4)}.")
    if rest := [each for each in steps if each not in unsure]:
        figures = [f"{each.topic or each.title} ({number(each.gain.value, '+', start.score)})" for each in rest]
        opening = "No clear gain, or too little, from" if signal else "Ignoring the columns is not clearly beaten with"
        yield Text(f"{opening} {listing(figures, _SHOWN_IN_A_LINE)}.")


def _error_parts(diagnosis: "Diagnosis") -> list[Block]:
    if diagnosis.error_budget is None or diagnosis.verdict == "no_signal":
        return []
    error, metric = diagnosis.start.shortfall, diagnosis.problem.metric
    parts = {name: size for name, size in asdict(diagnosis.error_budget).items() if size != 0}
    notes = _PARTS | {"remaining": f"left by the best of {count(len(diagnosis.tried) + 1, 'model')} tried"}
    if share := diagnosis.errors.label_error_share:
        from_labels = min(share * error, diagnosis.error_budget.remaining)
        notes["remaining"] += f"; about {number(from_labels, beside=error)} of it is from wrong labels"
    shares = Shares(
        list(parts),
        [math.nan if size is None else size for size in parts.values()],
        [NOT_MEASURED if size is None else notes[name] for name, size in parts.items()],
    )
    whole = f"the {metric.plain_label} of {number(error)}"
    whole = whole if metric.is_negated else f"the gap of {number(error)} to a perfect score"
    return [Section(f"What causes {whole}", [shares])] if error else []


def _totals(diagnosis: "Diagnosis") -> Block:
    """Under a score for counts, amounts or quantiles, how the model and step 1 stand against the actual values."""
    objective, outcomes = diagnosis.problem.metric.objective, {"Your model": diagnosis.start, "Step 1": diagnosis.first}
    tested = {name: OutOfFold.of(outcome) for name, outcome in outcomes.items() if objective and outcome}
    lines = [f"{name} {words}" for name, rows in tested.items() if rows and (words := in_words(rows))]
    return Section("Coverage" if isinstance(objective, Pinball) else "Totals", [Items(lines)])


def _reliance(diagnosis: "Diagnosis") -> list[Block]:
    if diagnosis.explanation:
        return diagnosis.explanation.sections(diagnosis.audit.strongest_columns)
    return [] if diagnosis.verdict == "no_signal" else [Section("Where the signal is", [Text(diagnosis.audit.signal)])]


def _other_findings(diagnosis: "Diagnosis") -> list[str]:
    """Those that neither the verdict nor a section of their own gives."""
    return [
        f"{each.summary} {diagnosis.audit.ways_out.get(each.kind, '')}".strip()
        for each in diagnosis.findings
        if each.summary not in diagnosis.summary and each.kind not in ("weak_slice", "weak_segment")
    ]


def _scores(diagnosis: "Diagnosis") -> Block:
    caption = "On rows that were not seen in training. The baseline ignores every column."
    if diagnosis.first:
        caption += " Step 1's scores include the luck of having been picked, which its gain does not."
    return Section("Other scores", [Table(diagnosis.scores, caption)], report_only=True, folded=True)


def _tried(diagnosis: "Diagnosis") -> Block:
    caption = (
        "A fold is a share of the rows that is held back to test a model trained on the rest. Every remedy first ran "
        "on a few folds; only the leaders ran on all. These gains are not corrected for luck."
    )
    table = diagnosis.tried.drop(columns="kind").rename(columns={"title": "remedy", "measured_on": "measured on"})
    return Section("Everything that was tried", [Table(table, caption, limit=300)], report_only=True, folded=True)


def _notes(diagnosis: "Diagnosis") -> Block:
    failed, skipped = untried_notes("Failed", diagnosis.failed), untried_notes("Not tried", diagnosis.skipped)
    return Section("Notes", [Items([*diagnosis.left_out, *diagnosis.notes, *failed, *skipped])])
