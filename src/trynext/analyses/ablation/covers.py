"""Finds parts that cover for each other: each can go, but not all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from trynext.analyses.ablation.parts import Part
from trynext.engine.trial import Outcome
from trynext.problem.stats.estimate import Estimate

# A loss matters when it is clear of zero and adds at least this share to the error.
MATERIAL = 0.02
# Part B covers for part A if B alone restores at least this share of what A does, and adds less than this share of its
# own worth once A is back.
COVERED = 0.5
# Each round keeps one part and costs up to one trial for each of the others.
MOST_ROUNDS = 5
# With more parts than this, they are first screened on one fold.
MANY_PARTS = 12


class Leave(Protocol):
    def __call__(self, sets: Sequence[Sequence[Part]], folds: tuple[int, ...] | None = None) -> list[Outcome]:
        """The model's outcome without each set of parts."""


@dataclass(frozen=True)
class Cover:
    """Parts that are each worth little while the others stay, and the loss of leaving them all out."""

    parts: Sequence[Part]
    loss: Estimate


def matters(better: Outcome, worse: Outcome, whole: Outcome) -> bool:
    """Whether `worse` is clearly and materially behind `better`."""
    if not (better.ok and worse.ok):
        return False
    loss = better.over(worse).estimate()
    return loss.low > 0 and loss.value >= MATERIAL * whole.shortfall


def _as_good(whole: Outcome, without: Outcome) -> bool:
    """Whether the loss is small. This goes by its size, so a large but uncertain loss does not count as none."""
    return without.ok and whole.score - without.score <= MATERIAL * whole.shortfall


def find_covers(whole: Outcome, alone: Mapping[Part, Outcome], leave: Leave) -> tuple[list[Cover], list[Part]]:
    """The sets of parts that cover for each other, and the parts that can all go together.

    This is forward selection. Leave out every part that can go alone. While that hurts, put back the part that restores
    most. The parts that would have restored nearly as much, and then add little, cover for it.
    """
    out = [part for part, outcome in alone.items() if _as_good(whole, outcome)]
    if len(out) < 2:
        return [], out
    (bare,) = leave([out])
    if not bare.ok or _as_good(whole, bare):
        return [], out if bare.ok else []
    covers: list[Cover] = []
    joint = _as_cover(out, whole, bare, alone)
    worth = _worth(whole, bare, out, _promising(bare, out, leave), leave)
    for rounds_left in reversed(range(MOST_ROUNDS)):
        if not worth:
            break
        kept = max(worth, key=worth.__getitem__)
        out = [part for part in out if part != kept]
        rivals = [part for part in out if worth.get(part, 0) >= COVERED * worth[kept]]
        (bare,) = leave([out])
        next_ones = _promising(bare, out, leave) if rounds_left and not _as_good(whole, bare) else []
        left = _worth(whole, bare, out, list(dict.fromkeys([*rivals, *next_ones])), leave)
        together = [kept, *(part for part in rivals if left.get(part, 0) < COVERED * worth[part])]
        if len(together) > 1:
            covers += _as_cover(together, whole, leave([together])[0], alone)
        worth = {} if _as_good(whole, bare) else left
    return covers or joint, out if _as_good(whole, bare) else []


def _as_cover(parts: Sequence[Part], whole: Outcome, without: Outcome, alone: Mapping[Part, Outcome]) -> list[Cover]:
    """These parts as a cover. Empty unless their joint loss is well above the sum of their separate losses."""
    singly = sum(max(0, whole.score - alone[part].score) for part in parts)
    if not (matters(whole, without, whole) and singly < COVERED * (whole.score - without.score)):
        return []
    return [Cover(sorted(parts, key=list(alone).index), whole.over(without).estimate())]


def _returning(tried: Sequence[Part], out: Sequence[Part]) -> list[list[Part]]:
    return [[other for other in out if other != part] for part in tried]


def _promising(bare: Outcome, out: Sequence[Part], leave: Leave) -> Sequence[Part]:
    """The parts that may win back nearly as much as the best one."""
    if len(out) <= MANY_PARTS or not bare.ok:
        return out
    outcomes = zip(out, leave(_returning(out, out), folds=(max(bare.fits),)), strict=True)
    gains = {part: outcome.over(bare).estimate() for part, outcome in outcomes if outcome.ok}
    best = max((gain.value for gain in gains.values()), default=0)
    return [part for part, gain in gains.items() if gain.high >= COVERED * best]


def _worth(
    whole: Outcome, bare: Outcome, out: Sequence[Part], tried: Sequence[Part], leave: Leave
) -> dict[Part, float]:
    """The score that each of `tried` restores when it alone is put back, for those where that matters."""
    outcomes = leave(_returning(tried, out))
    return {
        part: outcome.score - bare.score
        for part, outcome in zip(tried, outcomes, strict=True)
        if matters(outcome, bare, whole)
    }
