"""The advice of a diagnosis, once the audit's guess about time or groups has been allowed for."""

from dataclasses import replace

from trynext.advice.as_set_up import second_opinion
from trynext.advice.diagnose.listing import Advice, LabelledTestRows
from trynext.advice.search.limits import Limits
from trynext.advice.steps import StepMaker
from trynext.analyses.audit import Audit


def allowing_for_the_guess(
    advice: Advice, maker: StepMaker, audit: Audit, limits: Limits, test: LabelledTestRows | None
) -> tuple[Advice, str]:
    """The advice, led by any model that is far better as the user set it up; and the sentences for the headline."""
    choice = advice.leader.outcome if advice.leader else maker.search.start
    opinion = second_opinion(audit, [maker.search], choice, limits) if audit.honest.ok else None
    if not (opinion and opinion.challenge):
        return advice, ""
    words = opinion.challenge.sentences(f'"{advice.leader.remedy.title}"' if advice.leader else "your model")
    if not opinion.preferred:
        return advice, words
    leader = None if opinion.preferred.remedy.kind == "no_change" else opinion.preferred
    step = opinion.step(maker) if leader else maker.unchanged()
    step = test.scored([step])[0][0] if test else step
    if step.loses_on_test:
        return advice, ""
    steps = [step, *(each for each in advice.steps if each.title != step.title)]
    ruled_out = [each for each in advice.ruled_out if each.topic != step.topic]
    return replace(advice, steps=steps, ruled_out=ruled_out, leader=leader), words
