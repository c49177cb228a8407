"""The result of `diagnose`, and its page: the verdict and the steps first, then the evidence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from trynext.advice.diagnose.error_decomposition import ErrorDecomposition
from trynext.advice.diagnose.verdict import VERDICTS, Headline
from trynext.advice.on_test import HeldOutScores
from trynext.advice.search.baseline import score_table
from trynext.advice.search.remedy import Untried
from trynext.advice.search.state import untried_notes
from trynext.advice.steps import WORTHWHILE, Step
from trynext.analyses.audit import Audit
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.curves.validation import ValidationCurve
from trynext.analyses.errors import ErrorAnalysis
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.errors.segments import segment_sections
from trynext.analyses.errors.totals import Totals, in_words
from trynext.analyses.explain.result import Explanation
from trynext.analyses.finding import Finding
from trynext.analyses.mismatch import Mismatch
from trynext.analyses.missed import Missed
from trynext.analyses.timeline import Timeline
from trynext.display.blocks import Block, Code, Items, Lead, Page, Section, Shares, Table, Text, Tone
from trynext.display.result import Result
from trynext.display.words import count, duration, listing, number
from trynext.engine.trial import Outcome
from trynext.pipelines.parts import core
from trynext.problem.metrics.objective import Pinball
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """Why a model is wrong, and what to try next. Print it, or call `to_dict` or `save_html`.

    Attributes
    ----------
    verdict, summary : str
        The main cause of the error, such as "high_bias", and its evidence in words.
    small_fault : bool
        Whether that cause is clear, but removing it changes little.
    rows : int
        The labelled rows that were given.
    findings : list of Finding
        Everything that was found, with the verdict's cause.
    steps, ruled_out : list of Step
        The changes that help, best first, and those that showed no clear gain.
    error_budget : ErrorDecomposition or None
        The error, split into `optimization`, `objective`, `variance`, `bias` and `remaining`.
    missed : DataFrame
        What better models use and this one does not, largest first: `columns`, `pattern` ("curve", "interaction" or
        "unused"), `gain` from `low` to `high`, its `share` of the gap, and a `summary`. `patterns` has their charts.
    tried : DataFrame
        Every remedy that has a score, with its uncorrected gain.
    failed, skipped : list
        The `title` and `reason` of each remedy that has none.
    notes : list of str
        Caveats, and the model's warnings.
    out_of_time : bool
        Whether the budget cut the search short.
    goal : float or None
        The score that was asked for.
    test : HeldOutScores or None
        The scores of the model and of step 1 on the labelled test rows.
    audit, errors, learning_curve, validation_curve, timeline
        The analyses behind the verdict. The last two may be None.
    explanation : Explanation or None
        What the model relies on, as `explain` gives it but from fewer rows.
    start, first, trivial : Outcome
        The fits of the model with its leaks closed, of step 1 (or None), and of the baseline.
    mismatch : Mismatch or None
        How the test rows differ from the rows of the folds, and what that costs.
    evidence : list
        The charts of the report that belong to none of those analyses.
    segments : DataFrame
        For each `column` of `by` and each `value`: `rows`, `score`, `low`, `high`, and whether it is clearly `behind`.
    caution : str or None
        A warning that the table seems to hold another model's predictions, which `evaluate` is for.
    """

    headline: Headline
    rows: int
    findings: Sequence[Finding]
    steps: Sequence[Step]
    ruled_out: Sequence[Step]
    error_budget: ErrorDecomposition | None
    tried: pd.DataFrame
    failed: Sequence[Untried]
    skipped: Sequence[Untried]
    notes: Sequence[str]
    out_of_time: bool
    goal: float | None
    test: HeldOutScores | None
    audit: Audit
    errors: ErrorAnalysis
    learning_curve: LearningCurve
    validation_curve: ValidationCurve | None
    start: Outcome
    first: Outcome | None
    trivial: Outcome
    timeline: Timeline | None
    patterns: Missed
    evidence: Sequence[Block] = ()
    mismatch: Mismatch | None = None
    segments: pd.DataFrame = field(default_factory=pd.DataFrame)
    caution: str | None = None
    explanation: Explanation | None = None
    left_out: Sequence[str] = ()

    exported = (
        *("verdict", "summary", "rows", "task", "scoring", "positive", "score", "honest_score", "train_score"),
        *("baseline", "goal", "error_budget", "findings", "steps", "ruled_out", "scores", "test", "learning_curve"),
        *("validation_curve", "timeline", "slices", "tried", "failed", "skipped", "out_of_time", "notes"),
        *("small_fault", "mismatch", "segments", "caution", "totals"),
        "explanation",
        "missed",
    )

    @property
    def verdict(self) -> str:
        return self.headline.verdict

    @property
    def small_fault(self) -> bool:
        return self.headline.small

    @property
    def summary(self) -> str:
        words, mismatch = self.headline.summary, self.mismatch
        if self.timeline:
            words = self.timeline.framed(words, leak_closed=self.start is not self.audit.start)
        why = [mismatch.explanation] if mismatch and mismatch.causes and self.verdict == "data_mismatch" else []
        return " ".join([words, *why, *self.left_out])

    @property
    def problem(self) -> Problem:
        return self.start.problem

    @property
    def task(self) -> str:
        return self.problem.task

    @property
    def scoring(self) -> str:
        return self.problem.metric.name

    @property
    def positive(self) -> Any:
        target = self.problem.target
        return None if target.positive is None else target.classes[target.positive]

    @property
    def score(self) -> Estimate:
        """As the user set it up."""
        return self.audit.score

    @property
    def honest_score(self) -> Estimate | None:
        """With every leak closed. None only if the model could not be scored that way."""
        return self.audit.honest_score

    @property
    def train_score(self) -> float:
        return float(self.start.train_scores.mean())

    @property
    def baseline(self) -> Estimate | None:
        return self.trivial.estimate if self.trivial.ok else None

    @property
    def slices(self) -> pd.DataFrame:
        return self.errors.slices

    @property
    def totals(self) -> Totals | None:
        """The model's predicted total against the actual one, for a count or an amount."""
        return self.errors.totals

    @property
    def missed(self) -> pd.DataFrame:
        return self.patterns.table()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The usual scores of the trivial baseline, the model and the first step."""
        outcomes: Mapping[str, Outcome | None] = {
            "baseline": self.trivial,
            "naive forecast": self.timeline.best_baseline if self.timeline else None,
            "your model": self.start,
            "step 1": self.first,
        }
        return score_table({name: outcome for name, outcome in outcomes.items() if outcome})

    def page(self) -> Page:
        return _page(self)


NOT_MEASURED = "not measured"
_SHOWN_IN_A_LINE = 8


def _page(diagnosis: Diagnosis) -> Page:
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
        *([Text(diagnosis.caution, "warn")] if diagnosis.caution else []),
        Lead(f"Verdict: {title}", diagnosis.summary, tone),
        *([Text(ways_out[diagnosis.verdict], "note")] if diagnosis.verdict in ways_out else []),
        Section("Try next", _steps(diagnosis)),
        *(
            diagnosis.timeline.sections(diagnosis.first, diagnosis.learning_curve.older_rows)
            if diagnosis.timeline
            else []
        ),
        *_error_parts(diagnosis),
        *diagnosis.patterns.sections(),
        *_totals(diagnosis),
        *([Section("Also found", [Items(others)])] if others else []),
        *(diagnosis.explanation.sections(diagnosis.audit.strongest_columns) if diagnosis.explanation else []),
        *segment_sections(diagnosis.segments),
        *_on_test(diagnosis),
        *(mismatch.sections() if (mismatch := diagnosis.mismatch) and _may_cost(mismatch) else []),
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
        metric = diagnosis.problem.metric
        caption = f"Gains are {'reductions ' * metric.is_negated}in {metric.plain_label}, "
        caption += "less the luck of being chosen from many."
        caption += " Times are multiples of your model's."
        caption += " * keeps your kind of model." if any("*" in row[0] for row in rows) else ""
        usable = [step for step in diagnosis.steps if step.estimator is not None and not step.loses_on_test]
        if any(step.gain.value > diagnosis.steps[0].gain.value for step in usable):
            caption += " Step 1 leads because it is simpler, and about as good."
        table = pd.DataFrame(rows, columns=columns)
        blocks = [Table(table if diagnosis.test else table.drop(columns="on test rows"), caption)]
    if any(step.kind == "more_data" for step in diagnosis.steps) and diagnosis.problem.clock is None:
        blocks.append(
            Text("If you have unlabelled rows, label_next (trynext label-next) says which to label first.", "note")
        )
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


def _error_parts(diagnosis: Diagnosis) -> list[Block]:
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


def _totals(diagnosis: Diagnosis) -> list[Block]:
    """Under a score for counts, amounts or quantiles, how the model and step 1 stand against the actual values."""
    objective, outcomes = diagnosis.problem.metric.objective, {"Your model": diagnosis.start, "Step 1": diagnosis.first}
    tested = {name: OutOfFold.of(outcome) for name, outcome in outcomes.items() if objective}
    lines = [f"{name} {words}" for name, rows in tested.items() if rows and (words := in_words(rows))]
    return [Section("Coverage" if isinstance(objective, Pinball) else "Totals", [Items(lines)])] if lines else []


def _on_test(diagnosis: Diagnosis) -> list[Block]:
    test = diagnosis.test
    if test is None:
        return []
    text = diagnosis.start.text
    words = f"On {count(test.rows, 'row')} that took no part in any choice, your model scores {text(test.score)}."
    lines = [
        f"Step {place} scores {text(step.test_score)}, a gain of {step.test_gain.signed(test.score.value)}."
        + (" It clearly loses: do not use it for rows like these." if step.loses_on_test else "")
        for place, step in enumerate(diagnosis.steps, 1)
        if step.test_gain and step.kind != "no_change"
    ]
    return [Section("On the test set", [Text(words), *([Items(lines)] if lines else [])])]


def _code(diagnosis: Diagnosis) -> list[Block]:
    steps = [
        Section(f"Step {place}: {step.title}", [*_costs(diagnosis, step), Code(step.code)], folded=True)
        for place, step in enumerate(diagnosis.steps, 1)
        if step.code
    ]
    return [Section("Code for each step", steps, report_only=True)] if steps else []


def _costs(diagnosis: Diagnosis, step: Step) -> list[Block]:
    if step.fit_time is None or step.predict_time is None:
        return []
    times = f"One fit takes {duration(step.fit_time)}, and predicting 1,000 rows {duration(1_000 * step.predict_time)}."
    return [Text(f"It scores {diagnosis.start.text(step.score)}, measured on {step.measured_on}. {times}", "note")]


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


def _may_cost(mismatch: Mismatch) -> bool:
    """Test rows that score at least as well as the folds leave no fall to explain."""
    return bool(mismatch.causes) and (mismatch.drop is None or mismatch.drop.value > 0)
