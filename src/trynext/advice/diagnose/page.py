"""The page of a diagnosis: three answers and the steps first, then the evidence, with its details folded."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from trynext.advice.as_set_up import PREFERRED
from trynext.advice.diagnose.answers import ACTIONS, WORDS_USED, also_wrong, how_good, what_is_wrong, what_to_do
from trynext.advice.diagnose.verdict import VERDICTS
from trynext.advice.search.state import untried_notes
from trynext.advice.steps import NEGLIGIBLE, WORTHWHILE, Step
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
from trynext.display.words import count, listing, number, setting
from trynext.pipelines.parts import core, signature, split
from trynext.problem.metrics.objective import Pinball

if TYPE_CHECKING:
    from trynext.advice.diagnose.result import Diagnosis

NOT_MEASURED = "not measured"
_SHOWN_IN_A_LINE = 6
# Step 1's luck is mentioned if it is this share of the error that the step leaves.
_NOTABLE_LUCK = 0.02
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
    # Test rows that score at least as well as the folds leave no fall to explain.
    may_cost = mismatch and mismatch.causes and (mismatch.drop is None or mismatch.drop.value > 0)
    # A verdict of data mismatch already says what the first of these sections does.
    changes = mismatch.sections()[diagnosis.verdict == "data_mismatch" :] if mismatch and may_cost else []
    blocks: list[Block] = [
        Text(diagnosis.caution or "", "warn"),
        _how_good(diagnosis),
        what_is_wrong(diagnosis.verdict, _fault(diagnosis), diagnosis.small_fault, audit.headline),
        _what_to_do(diagnosis),
        Section("Try next" if diagnosis.steps else "What was tried", [*_steps(diagnosis), *_ruled_out(diagnosis)]),
        *(timeline.sections(diagnosis.first, diagnosis.learning_curve.older_rows) if timeline else []),
        *changes,
        *_error_parts(diagnosis),
        *diagnosis.patterns.sections(),
        _totals(diagnosis),
        *segment_sections(diagnosis.segments),
        *diagnosis.errors.sections(),
        *_reliance(diagnosis),
        Section("Also found", [Items(_other_findings(diagnosis, drift_shown=bool(changes)))]),
        Section("Curves", [*_curves(diagnosis), *diagnosis.evidence], report_only=True),
        _scores(diagnosis),
        *audit.sections(),
        _tried(diagnosis),
        _notes(diagnosis),
        WORDS_USED,
    ]
    model = type(core(diagnosis.start.trial.estimator)).__name__
    return Page(f"Diagnosis of {model}", diagnosis.problem.describe(), blocks)


def _how_good(diagnosis: "Diagnosis") -> Lead:
    start, test, where, more = diagnosis.start, diagnosis.test, "on rows that it has not seen", []
    if diagnosis.honest_score is None:
        where = f"as you set it up, which a leak {'inflates' if diagnosis.audit.verdict else 'may inflate'}"
    elif diagnosis.audit.start is not start:
        where = f"with every leak closed, and {start.text(diagnosis.score.value)} as you set it up"
    if test and diagnosis.verdict != "data_mismatch":
        more.append(f"On your {count(test.rows, 'test row')} it scores {start.text(test.score)}.")
    if (timeline := diagnosis.timeline) and timeline.frequency:
        known = ", with the other columns known in advance" * bool(timeline.columns_unknown)
        more.append(f"Scores are for forecasts {timeline.time_index.ahead} ahead{known}.")
    return how_good(diagnosis.problem, start.estimate, diagnosis.baseline, where, *more)


def _fault(diagnosis: "Diagnosis") -> str:
    if diagnosis.verdict != "high_bias" or not (pieces := diagnosis.patterns.pieces):
        return diagnosis.fault
    return f"{diagnosis.fault} Most of all it misses {max(pieces, key=lambda each: each.share).name}."


def _what_to_do(diagnosis: "Diagnosis") -> Lead:
    verdict, outlook, ways_out = diagnosis.verdict, diagnosis.headline.outlook, diagnosis.audit.ways_out
    if verdict in ways_out:
        return what_to_do("Close the leak first", *(ways_out[kind] for kind in ways_out if kind in VERDICTS), outlook)
    if verdict in _BEYOND_THE_MODEL or (verdict == "healthy" and not diagnosis.steps):
        meanwhile = "Until then, do not use your model: one answer for every row does better."
        return what_to_do(ACTIONS[verdict], outlook, meanwhile * bool(diagnosis.recovery))
    if not diagnosis.steps:
        return what_to_do("No change that was tried is sure to help", outlook)
    own = [place for place, step in enumerate(diagnosis.steps, 1) if _keeps_model(step) and not step.loses_on_test]
    to_keep = f"To keep your kind of model, take step {own[0]}." if own and own[0] > 1 else ""
    return what_to_do(diagnosis.steps[0].idea, _expected(diagnosis), to_keep, outlook)


def _expected(diagnosis: "Diagnosis") -> str:
    """Step 1's score, and where it differs, the lower one that its gain leads to."""
    first, start = diagnosis.steps[0], diagnosis.start
    if not first.gain.value:
        return ""
    expected = start.text(start.score + first.gain.value)
    if first.score is None:
        return f"That is step 1 below. It is forecast to score about {expected}."
    tried, luck = start.text(first.score.value), first.score.value - start.score - first.gain.value
    matters = tried != expected and luck > _NOTABLE_LUCK * (start.shortfall - first.gain.value)
    caution = f" Some of that was luck, so expect about {expected}." * matters
    ran = _some_folds(diagnosis)
    scored = f"scores about {tried}, judging by {ran}" if ran else f"scored {tried}"
    return f"That is step 1 below, which {scored}.{caution}"


def _some_folds(diagnosis: "Diagnosis") -> str:
    """Words such as "2 of the 5 folds", if step 1 did not run on all."""
    first, folds = diagnosis.first, len(diagnosis.start.fits)
    return f"{len(first.fits)} of the {folds} folds" if first and len(first.fits) < folds else ""


def _keeps_model(step: Step) -> bool:
    return step.keeps_model and step.estimator is not None


def _steps(diagnosis: "Diagnosis") -> Iterator[Block]:
    steps = diagnosis.steps
    if recovery := diagnosis.recovery:
        steps = [replace(recovery, reason="It beats your model, but does not clearly beat ignoring the columns.")]
    if not steps:
        return
    metric = diagnosis.problem.metric
    caption = f"Gains are {'reductions ' * metric.is_negated}in {metric.plain_label}, with 90% intervals"
    if usable := [step for step in steps if step.estimator is not None]:
        caption += ", and do not add up" * (len(usable) > 1) + ". Times are estimated multiples of your model's"
    caption += "."
    if _some_folds(diagnosis):
        caption += f" Measured on {' or '.join(dict.fromkeys(filter(None, (each.measured_on for each in usable))))}."
    outdone = any(step.gain.value > steps[0].gain.value and not step.loses_on_test for step in usable)
    if outdone and steps[0].reason != PREFERRED:
        caption += " Step 1 leads because it is simpler, and about as good."
    yield StepCards([_card(diagnosis, step) for step in steps], caption)


def _card(diagnosis: "Diagnosis", step: Step) -> StepCard:
    start, facts = diagnosis.start, []
    if _keeps_model(step):
        facts.append("keeps your kind of model")
    for verb, seconds, own in (
        ("fit", step.fit_time, start.fit_seconds),
        ("predict", step.predict_time, start.predict_seconds),
    ):
        if seconds is not None and own:
            facts.append(f"{verb} {_multiple(seconds / own)}")
    if diagnosis.test and step.estimator is not None and step.kind != "no_change":
        facts.append(f"on the test rows {step.test_gain.signed(start.score) if step.test_gain else NOT_MEASURED}")
    if step.kind == "more_data":
        facts.append(f"the gain is a forecast{', on top of step 1' * bool(diagnosis.learning_curve.advised)}")
    if step.kind == "more_data" and diagnosis.rows > diagnosis.problem.rows:
        facts.append(f"you have {diagnosis.rows:,} rows, of which this diagnosis used {diagnosis.problem.rows:,}")
    elif step.kind == "more_data" and diagnosis.problem.time_index is None:
        facts.append("label_next picks the rows to label")
    warning = "It LOSES on the test rows: do not use it for rows like those." if step.loses_on_test else ""
    return step.card(start.score, facts, warning)


def _multiple(ratio: float) -> str:
    return "<0.1×" if ratio < 0.095 else f"~{ratio:.1f}×" if ratio < 1.95 else f"~{ratio:,.0f}×"


def _ruled_out(diagnosis: "Diagnosis") -> Iterator[Block]:
    """A large gain that may be chance is not ruled out in the way that a small one is, so it shows its interval."""
    start, steps = diagnosis.start, diagnosis.ruled_out
    signal = all(finding.kind != "no_signal" for finding in diagnosis.findings)
    if not len(diagnosis.tried):
        yield Text("No remedy has a score.")
    if diagnosis.recovery:
        return
    large = max(WORTHWHILE * start.shortfall, NEGLIGIBLE * diagnosis.trivial.shortfall if diagnosis.baseline else 0)
    unsure = [each for each in steps if signal and each.gain.low <= 0 < large <= each.gain.value]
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
    # Without a fault, the parts are too small or too unsure to act on.
    aside = diagnosis.verdict in ("healthy", "plateau") or list(parts) == ["remaining"]
    return [Section(f"What causes {whole}", [shares], report_only=aside, folded=aside)] if error else []


def _totals(diagnosis: "Diagnosis") -> Block:
    """Under a score for counts, amounts or quantiles, how the model and step 1 stand against the actual values."""
    objective, ran = diagnosis.problem.metric.objective, _some_folds(diagnosis)
    outcomes = {"Your model": diagnosis.start, f"On {ran}, step 1" if ran else "Step 1": diagnosis.first}
    tested = {name: OutOfFold.of(outcome) for name, outcome in outcomes.items() if objective and outcome}
    lines = [f"{name} {words}" for name, rows in tested.items() if rows and (words := in_words(rows))]
    return Section("Coverage" if isinstance(objective, Pinball) else "Totals", [Items(lines)])


def _reliance(diagnosis: "Diagnosis") -> list[Block]:
    if diagnosis.explanation:
        return diagnosis.explanation.sections(diagnosis.audit.strongest_columns)
    return [] if diagnosis.verdict == "no_signal" else [Section("Where the signal is", [Text(diagnosis.audit.signal)])]


def _other_findings(diagnosis: "Diagnosis", drift_shown: bool) -> list[str]:
    """Those that neither the verdict nor a section of their own gives."""
    shown = ("weak_slice", "weak_segment", *["drift"] * drift_shown)
    return [
        f"{also_wrong(each)} {diagnosis.audit.ways_out.get(each.kind, '')}".strip()
        for each in diagnosis.findings
        if each.summary not in diagnosis.summary and each.kind not in shown
    ]


def _curves(diagnosis: "Diagnosis") -> Iterator[Block]:
    yield diagnosis.learning_curve.chart()
    if curve := diagnosis.validation_curve:
        # The grid may have been tried on top of another remedy, or with the model's other limits lifted.
        own, drawn = (
            core(each.trial.estimator).get_params(deep=False) for each in (diagnosis.start, curve.outcomes[0])
        )
        changed = [
            name for name in own if name != curve.param_name and signature(own[name]) != signature(drawn.get(name))
        ]
        others = [f"{name}={setting(drawn.get(name))}" for name in changed]
        if len(split(curve.outcomes[0].trial.estimator)[0]) != len(split(diagnosis.start.trial.estimator)[0]):
            others.append("its columns prepared another way")
        chart = curve.chart()
        yield replace(chart, caption=chart.caption + f" Unlike your model, it has {listing(others)}." * bool(others))


def _scores(diagnosis: "Diagnosis") -> Block:
    caption = "On rows that were not seen in training. The baseline ignores every column."
    if diagnosis.first:
        caption += " Step 1's scores include the luck of having been picked, which its gain does not."
        if ran := _some_folds(diagnosis):
            caption += f" It ran on {ran}, and is taken to do as well on the others."
    return Section("Other scores", [Table(diagnosis.scores, caption)], report_only=True, folded=True)


def _tried(diagnosis: "Diagnosis") -> Block:
    caption = (
        "A remedy stops when it falls behind, or when the answer is settled. "
        "These gains include luck, and compare only where they were measured on the same folds and rows."
    )
    table = diagnosis.tried.drop(columns="kind").rename(columns={"title": "remedy", "measured_on": "measured on"})
    return Section("Everything that was tried", [Table(table, caption, limit=300)], report_only=True, folded=True)


def _notes(diagnosis: "Diagnosis") -> Block:
    failed, skipped = untried_notes("Failed", diagnosis.failed), untried_notes("Not tried", diagnosis.skipped)
    return Section("Notes", [Items([*diagnosis.left_out, *diagnosis.notes, *failed, *skipped])])
