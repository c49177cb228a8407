"""Runs the rounds of remedies."""

from collections.abc import Sequence

from trynext.advice.remedies import ROUNDS, Proposer
from trynext.advice.remedies.families import more_rivals
from trynext.advice.remedies.threshold import with_thresholds
from trynext.advice.search.blending import blend
from trynext.advice.search.halving import run_finals, run_heats, with_luck
from trynext.advice.search.remedy import Attempt
from trynext.advice.search.state import Search
from trynext.engine.run import session

# On a budget, a round of heats may use this share of the time that is left, so that its leaders can be confirmed.
HEATS_SHARE = 0.4


def explore(search: Search, rounds: Sequence[Sequence[Proposer]] = ROUNDS) -> list[Attempt]:
    """The remedies that were confirmed on all folds, with the best blend of them."""
    for number, proposers in enumerate(rounds):
        with session(search.problem) as current:
            with session(search.problem, HEATS_SHARE * current.seconds_left if current.deadline else None):
                if current.seconds_left > 0 or not number:
                    run_heats(search, [remedy for propose in proposers for remedy in propose(search)])
                elif more_rivals in proposers:
                    search.rivals_cut = True
            if number == len(rounds) - 1 or (current.deadline and not number):
                run_finals(search)
    if blended := blend(search):
        search.finals[blended.remedy] = blended
    search.finals |= with_thresholds(search)
    return with_luck(search)
