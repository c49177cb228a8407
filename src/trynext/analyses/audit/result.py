"""What the audit found, and its page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from trynext.analyses.audit.case import Case, CheckResult, Guess
from trynext.analyses.audit.pretrained import refuse
from trynext.analyses.audit.profile import profile_section
from trynext.analyses.audit.strongest import StrongestColumns
from trynext.analyses.finding import Finding, FindingKind
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.result import Result
from trynext.engine.fitting import isolated
from trynext.engine.trial import Outcome
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate

TRAINED_MODEL = "Earlier training"
LEAKING_COLUMNS = "Leaking columns"
_LABELS = {
    "leak": "A column gives the target away",
    "duplicates": "Copies of rows inflate the score",
    "group_leak": "The model memorizes individuals",
    "time_leak": "Shuffled folds let the model see the future",
}


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Result):
    """What `audit` found.

    Attributes
    ----------
    verdict : str or None
        The kind of the first leak that inflates this model's score.
    score, honest_score : Estimate
        The score as set up, and with every leak closed. The second is None if the model could not be scored again.
    findings : list of Finding
        Every leak, id column and drift, also those that only another model would gain from.
    dropped : list
        The columns that were taken away to close leaks.
    strongest_columns : list
        The few columns that carry most of the remaining signal.
    doubts : list of str
        What the data cannot settle, and the user can.
    start, honest : Outcome
        The fits behind the two scores. Check `honest.ok` before reading its score.
    """

    verdict: FindingKind | None
    start: Outcome
    honest: Outcome
    evidence: Mapping[str, CheckResult]
    case: Case
    closed_case: Case

    exported = (
        *("verdict", "score", "honest_score", "findings", "dropped"),
        *("strongest_columns", "doubts", "rows", "task"),
    )

    @property
    def headline(self) -> str:
        """The verdict in words, or nothing."""
        if self.verdict == "leak" and not self.evidence[LEAKING_COLUMNS].finding:
            return "The model has already seen these rows"
        return _LABELS[self.verdict] if self.verdict else ""

    @property
    def doubts(self) -> list[str]:
        """What the data cannot settle, and the user can."""
        return [each.doubt for each in self.evidence.values() if each.doubt]

    @property
    def guesses(self) -> list[Guess]:
        """The roles that were given to columns to close leaks, without the user having declared them."""
        return [each.guess for each in self.evidence.values() if each.guess]

    @property
    def strongest_columns(self) -> list[Any]:
        """The few columns that carry most of the signal once the leaks are closed, strongest first."""
        return list(self._strongest.columns)

    @property
    def signal(self) -> str:
        """A sentence that names the strongest columns, or nothing if no column predicts the target."""
        with isolated():
            return self._strongest.summary

    @cached_property
    def _strongest(self) -> StrongestColumns:
        with isolated():
            return StrongestColumns(self.closed_case)

    def refuse_trained_model(self) -> None:
        refuse(self.evidence[TRAINED_MODEL])

    @property
    def findings(self) -> list[Finding]:
        return [each.finding for each in self.evidence.values() if each.finding]

    @property
    def ways_out(self) -> dict[str, str]:
        """What to do about each kind of finding, or how to overrule it."""
        ways: dict[str, list[str]] = {}
        for each in self.evidence.values():
            if each.finding:
                ways.setdefault(each.finding.kind, []).append(each.way_out)
        return {kind: " ".join(sentences) for kind, sentences in ways.items()}

    @property
    def dropped(self) -> list[Any]:
        return [name for each in self.evidence.values() for name in each.dropped]

    @property
    def problem(self) -> Problem:
        return self.honest.problem

    @property
    def score(self) -> Estimate:
        return self.start.estimate

    @property
    def honest_score(self) -> Estimate | None:
        """None if the model could not be scored again once the leaks were closed."""
        return self.honest.estimate if self.honest.ok else None

    @property
    def rows(self) -> int:
        return self.problem.rows

    @property
    def task(self) -> str:
        return self.problem.task

    def sections(self) -> list[Block]:
        """The evidence and the look at the data, for a report that already lists the findings."""
        trust = Section("Can the score be trusted?", self._evidence(said=True), report_only=True, folded=True)
        return [trust, replace(profile_section(self.case), folded=True)]

    def page(self) -> Page:
        notes = [Text(note, "note") for note in (*self.doubts, self.signal, *self.problem.notes) if note]
        blocks: list[Block] = [self._lead(), *notes, Section("Checks", self._evidence()), profile_section(self.case)]
        return Page("Audit", self.start.problem.describe(), blocks)

    def _lead(self) -> Lead:
        if self.honest is self.start:
            rest = " See the findings below." if self.findings else " See the doubts below." if self.doubts else ""
            return Lead(
                "No leak found", f"The score is {self.start.text(self.score)}.{rest}", "plain" if rest else "good"
            )
        honest = self.start.text(self.honest_score) if self.honest_score else "not known"
        scores = f"The score as set up is {self.start.text(self.score)}. With every leak closed it is {honest}."
        if self.verdict or not self.honest.ok:
            return Lead(self.headline or "A leak whose effect was not measured", scores, "warn")
        return Lead("A leak that this model does not gain from", f"{scores} A more flexible model can.", "warn")

    def _evidence(self, said: bool = False) -> list[Block]:
        """If the findings are `said` elsewhere on the page, only their charts and tables are given."""
        blocks: list[Block] = []
        for title, each in self.evidence.items():
            if each.finding:
                words = [Text(f"{title}: {each.finding.summary}", "warn"), Items([each.way_out])]
                blocks += [*([Text(f"{title}: see the finding above.", "warn")] if said else words), *each.blocks]
        remarks = {
            title: "In doubt: see the note." if each.doubt else each.remark for title, each in self.evidence.items()
        }
        passed = [(title, remark) for title, remark in remarks.items() if remark and not self.evidence[title].finding]
        if passed:
            blocks.append(Table(pd.DataFrame(passed, columns=["check", "result"])))
        return [*blocks, *(block for title, _ in passed for block in self.evidence[title].blocks)]
