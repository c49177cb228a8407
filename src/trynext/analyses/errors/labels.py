"""Labels that are probably wrong, judged by models that did not train on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from trynext.analyses.errors.floor import Floor, floor_of
from trynext.analyses.errors.tested import Tested
from trynext.analyses.finding import Finding
from trynext.display.words import count, percent

MIN_ROWS = 50
# A model that gives this share of rows one and the same confidence, as a full-grown tree does, is no witness.
MAX_TIED = 0.9
# Real tables that are merely hard show floors of a few percent. A floor is taken for wrong labels if it is surely
# higher than that and explains a fair share of the mistakes, or if it is lower and explains nearly all of them.
HIGH_FLOOR, FAIR_SHARE = 0.07, 0.48
LOW_FLOOR, MOST = 0.02, 0.7
# Above this, no row is easy, and a floor cannot be told from a weak model.
MAX_FLOOR = 0.33
# A low floor that would condemn more of one class than this is rather a part of that class that cannot be seen.
MAX_OF_A_CLASS = 0.4
# Standard errors by which the witness must beat always naming the commonest class.
SKILL_Z = 3.0
# With no sign of widespread noise, only stray slips are assumed, and a row is named only on strong evidence.
STRAY_RATE, LIKELY, VERY_LIKELY = 0.01, 0.5, 0.9
_FITTED_CELLS = 40_000
_COLUMNS = ["row", "given", "suggested", "confidence"]


@dataclass(frozen=True)
class Labels:
    suspects: pd.DataFrame
    finding: Finding | None = None


def no_labels() -> Labels:
    return Labels(pd.DataFrame(columns=_COLUMNS))


def check_labels(tested: Tested, others: Sequence[Tested]) -> Labels:
    same_rows = [each for each in (tested, *others) if np.array_equal(each.positions, tested.positions)]
    witnesses = [each.beliefs for each in same_rows if each.beliefs is not None and _is_graded(each.beliefs)]
    if not witnesses or len(tested.rows) < MIN_ROWS:
        return no_labels()
    given, classes = tested.truth, tested.problem.target.classes
    beliefs = _blended(witnesses, given)
    floor = floor_of(_confidence(beliefs), beliefs.argmax(axis=1) != given)
    rates = _flip_rates(beliefs, given, floor)
    noisy = rates is not None
    doubt, suggested = _doubts(
        beliefs, given, np.full(len(classes), min(floor.rate, STRAY_RATE)) if rates is None else rates
    )
    chosen = np.flatnonzero(doubt > (LIKELY if noisy else VERY_LIKELY))
    chosen = chosen[np.argsort(-doubt[chosen], kind="stable")]
    columns = tested.positions[chosen], classes[given[chosen]], classes[suggested[chosen]], doubt[chosen]
    suspects = pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))
    if rates is None or suspects.empty:
        return Labels(suspects)
    summary = (
        f"About {percent(rates[beliefs.argmax(axis=1)].mean())} of the labels look wrong: that many disagree with "
        "the predictions even on the clearest rows, where a problem that is only hard would have almost none. "
        f"Review the {count(len(suspects), 'suspect row')}; if they are right, they depend on something that no "
        "column records."
    )
    return Labels(suspects, Finding("label_noise", summary, rows=suspects["row"].tolist()))


def _confidence(beliefs: np.ndarray) -> np.ndarray:
    second, first = np.partition(beliefs, -2, axis=1)[:, -2:].T.astype(float)
    return np.log(first + 1e-300) - np.log(second + (1e-300 if beliefs.shape[1] == 2 else 0.02))


def _is_graded(beliefs: np.ndarray) -> bool:
    return np.unique(beliefs.max(axis=1), return_counts=True)[1].max() < MAX_TIED * len(beliefs)


def _blended(witnesses: Sequence[np.ndarray], given: np.ndarray) -> np.ndarray:
    """The mixture, in quarters, with the best Brier score."""
    products = np.array([[np.vdot(one, other) for other in witnesses] for one in witnesses], dtype=float)
    hits = np.array([each[np.arange(len(given)), given].sum() for each in witnesses])
    picks = combinations_with_replacement(range(len(witnesses)), 4)
    mixtures = (np.bincount(pick, minlength=len(witnesses)) / 4 for pick in picks)
    shares = min(mixtures, key=lambda each: each @ products @ each - 2 * each @ hits)
    return np.sum([share * each for share, each in zip(shares, witnesses, strict=True) if share], axis=0)


def _flip_rates(beliefs: np.ndarray, given: np.ndarray, floor: Floor) -> np.ndarray | None:
    """For each true class, the share that is labeled as another; None unless the evidence of noise is clear."""
    predicted, counts = beliefs.argmax(axis=1), np.bincount(given, minlength=beliefs.shape[1])
    wrong = predicted != given
    lead = (given != counts.argmax()).astype(float) - wrong
    if lead.sum() <= SKILL_Z * (lead @ lead) ** 0.5 or floor.rate > MAX_FLOOR:
        return None
    plausible = floor.rate * len(given) / len(counts) <= MAX_OF_A_CLASS * np.median(counts) and (
        len(counts) > 2 or floor.rate * counts.max() <= MAX_OF_A_CLASS * counts.min()
    )
    even = (floor.at_least >= HIGH_FLOOR and floor.rate >= FAIR_SHARE * floor.mistakes) or (
        floor.at_least >= LOW_FLOOR and floor.rate >= MOST * floor.mistakes and plausible
    )
    if even:
        return np.full(len(counts), floor.rate)
    return _one_way_rates(beliefs, wrong, counts) if len(counts) == 2 else None


def _one_way_rates(beliefs: np.ndarray, wrong: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """When only one class is mislabeled, the clearest rows of the other hide the floor."""
    sides = [beliefs.argmax(axis=1) == side for side in (0, 1)]
    if min(side.sum() for side in sides) < MIN_ROWS:
        return None
    floors = [floor_of(_confidence(beliefs[side]), wrong[side]) for side in sides]
    for floor, side, other_class in zip(floors, sides, counts[::-1], strict=True):
        flipped = floor.rate * side.sum()
        if floor.at_least >= HIGH_FLOOR and MOST * wrong.sum() <= flipped <= MAX_OF_A_CLASS * other_class:
            return np.array([each.rate for each in floors])
    return None


def _doubts(beliefs: np.ndarray, given: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each label is wrong, and the likeliest other class.

    The witness learned from the noisy labels, so its beliefs are first sharpened into beliefs about the true class.
    """
    classes = len(rates)
    logs = np.log(beliefs + (1e-9 if classes == 2 else 1e-3))
    shift = np.eye(classes)[0] * (classes == 2)

    def routes(settings: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        true = softmax(np.exp(settings[0]) * (logs[rows] + settings[1] * shift), axis=1)
        labels = given[rows]
        own = true[np.arange(len(labels)), labels]
        return own * (1 - rates[labels]), np.maximum(true @ rates - own * rates[labels], 0) / (classes - 1), true

    sample = slice(None, None, -(-beliefs.size // _FITTED_CELLS))
    fit = minimize(
        lambda settings: -np.log(np.add(*routes(settings, sample)[:2]) + 1e-12).mean(),
        np.array([0.5, 0.0]),
        method="L-BFGS-B",
        bounds=[(-3, 3), (-5, 5)],
        tol=1e-5,
    )
    kept, flipped, true = routes(fit.x, slice(None))
    true[np.arange(len(given)), given] = -1
    return flipped / (kept + flipped + 1e-300), true.argmax(axis=1)
