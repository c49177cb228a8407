"""Labels that are probably wrong, judged by models that did not train on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from trynext.analyses.audit.case import codes_of
from trynext.analyses.errors.noise_rate import Floor, floor_of
from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.finding import Finding
from trynext.display.words import count, percent
from trynext.engine.trial import Outcome

MIN_ROWS = 50
# A model that gives this share of rows one and the same confidence, as a full-grown tree does, is no witness.
MAX_TIED = 0.9
# Real tables that are merely hard show floors of a few percent. A floor is taken for wrong labels if it is surely
# higher than that and explains a fair share of the mistakes, or if it is lower and explains most of them. The
# harder the table, the more slowly its mistakes thin out, so its rate of mistakes is added to the fair share.
HIGH_FLOOR, FAIR_SHARE = 0.075, 0.1
LOW_FLOOR, MOST, NEARLY_ALL = 0.02, 0.55, 0.65
# A floor that explains this share of the mistakes is no finding, but its rows are listed as if it were.
SUGGESTIVE = 0.45
# With more mistakes than this, no row is easy, and a floor cannot be told from a weak model.
MAX_MISTAKES = 0.37
# A low floor that would condemn more of one class than this is rather a part of that class that cannot be seen.
MAX_OF_A_CLASS = 0.4
# Standard errors by which the witness must beat always naming the commonest class.
SKILL_Z = 3.0
# Flips bury a rare class, so that no witness can beat the commonest one. It is then enough that the witness picks out
# a pocket of the rare class, by these standard errors, and that the floor accounts for this share of the mistakes.
POCKET_Z, FLAT = 5.0, 0.8
# The rows taken for each of two classes must surely show this share of a floor that leaves many mistakes unexplained.
ON_EACH_SIDE = 1 / 3
# If, flips aside, this share of the rows taken for a rare class do not belong to it, they are only a group at high
# risk, and the floor is the risk of all the others.
MAX_IMPURITY = 0.15
# Rows with the same values get the same confidence, so with few distinct rows the mistakes cannot thin out. Under the
# first count, a floor says nothing. Under the second, it must be flat: all kinds of row err at about the same rate.
MIN_DISTINCT, COARSE = 6, 40
# Without clear noise, a label is doubted only if the models recognize this share of its class, and of the one that
# they suggest. Where they miss more, as with loan defaults, one more unforeseen case is no sign of a wrong label.
MIN_RECALL = 0.8
# Noise is ruled out if the floor is surely under this share of the mistakes.
NEGLIGIBLE = 0.15
# With no sign of widespread noise, few slips are assumed, and a row is named only on strong evidence.
STRAY_RATE, LIKELY, VERY_LIKELY = 0.01, 0.5, 0.9
# A model vouches for the labels by itself if its surest rows leave no sign of a floor, and no room for a telling one.
TRACE, ROOM = 0.005, 0.03
_FITTED_CELLS = 40_000
_DRAWS = 8
_UNLIKELY, _SHARPEST = 1e-3, 30
_COLUMNS = ["row", "given", "suggested", "confidence"]


@dataclass(frozen=True)
class Labels:
    suspects: pd.DataFrame
    finding: Finding | None = None
    error_share: float | None = None


@dataclass(frozen=True)
class Noise:
    """The share of each class to take as mislabeled, the doubt that lists a row, and whether it is a finding."""

    rates: np.ndarray
    listed_from: float
    clear: bool = False
    ruled_out: bool = False


def no_labels() -> Labels:
    return Labels(pd.DataFrame(columns=_COLUMNS))


def _witnesses(tested: OutOfFold, others: Sequence[Outcome]) -> list[np.ndarray]:
    everyone = tested, *filter(None, map(OutOfFold.of, others))
    same_rows = [each for each in everyone if np.array_equal(each.positions, tested.positions)]
    graded = [each.beliefs for each in same_rows if each.beliefs is not None and _is_graded(each.beliefs)]
    return graded if len(tested.rows) >= MIN_ROWS else []


def _noise(beliefs: np.ndarray, given: np.ndarray, distinct_rows: float) -> Noise:
    classes = beliefs.shape[1]
    floor = floor_of(_confidence(beliefs), beliefs.argmax(axis=1) != given)
    buried = floor.at_least >= max(HIGH_FLOOR, FLAT * floor.mistakes) and _finds_a_pocket(beliefs, given)
    has_easy_rows = floor.mistakes <= MAX_MISTAKES and (buried or _has_skill(beliefs, given))
    coarse = distinct_rows < MIN_DISTINCT or (distinct_rows < COARSE and floor.rate < FLAT * floor.mistakes)
    if coarse or not has_easy_rows:
        return Noise(np.zeros(classes), VERY_LIKELY, ruled_out=not floor.mistakes)
    if (rates := _flip_rates(beliefs, given, floor)) is not None:
        return Noise(rates, LIKELY, clear=True)
    if floor.at_least >= LOW_FLOOR and floor.rate >= SUGGESTIVE * floor.mistakes and _spares(given, floor):
        return Noise(np.full(classes, floor.rate), LIKELY)
    stray = max(min(floor.rate, STRAY_RATE), floor.at_least / 2)
    ruled_out = floor.at_most <= max(TRACE, NEGLIGIBLE * floor.mistakes)
    return Noise(np.full(classes, stray), VERY_LIKELY, ruled_out=ruled_out)


def _distinct_rows(tested: OutOfFold) -> float:
    """The effective number of distinct rows: one over the chance that two rows drawn at random are the same."""
    if (frame := tested.problem.frame) is None:
        return len(tested.rows)
    codes = pd.DataFrame(
        np.transpose([codes_of(column) for name, column in frame.items() if name not in tested.problem.hidden])
    )
    shares = pd.util.hash_pandas_object(codes, index=False).value_counts(normalize=True)
    return float(1 / (shares**2).sum())


def _spares(given: np.ndarray, floor: Floor) -> bool:
    commonest = np.bincount(given).max()
    return bool(floor.rate * commonest <= MAX_OF_A_CLASS * (len(given) - commonest))


def vouches(tested: OutOfFold) -> bool:
    """Whether the model is so seldom wrong where it is sure that no second opinion could find wrong labels there."""
    if not (witnesses := _witnesses(tested, ())):
        return False
    beliefs, given = witnesses[0], tested.truth
    floor = floor_of(_confidence(beliefs), beliefs.argmax(axis=1) != given)
    if floor.at_least >= TRACE or floor.at_most > ROOM or floor.mistakes > MAX_MISTAKES:
        return False
    return all(each.at_least < LOW_FLOOR for each, _ in _floors_by_side(beliefs, given))


def check_labels(tested: OutOfFold, others: Sequence[Outcome]) -> Labels:
    if not (witnesses := _witnesses(tested, others)):
        return no_labels()
    given, classes = tested.truth, tested.problem.target.classes
    beliefs = _blended(witnesses, given)
    noise = _noise(beliefs, given, _distinct_rows(tested))
    error_share = 0.0 if noise.ruled_out else None
    if not noise.rates.any():
        return replace(no_labels(), error_share=error_share)
    posterior = _true_classes(witnesses, given, noise.rates)
    others_only = np.where(np.eye(len(classes), dtype=bool)[given], 0, posterior)
    doubt, suggested = others_only.sum(axis=1), others_only.argmax(axis=1)
    trusted = noise.clear | _well_recognized(beliefs, given)
    chosen = np.flatnonzero((doubt > noise.listed_from) & trusted[given] & trusted[suggested])
    chosen = chosen[np.argsort(-doubt[chosen], kind="stable")]
    columns = tested.positions[chosen], classes[given[chosen]], classes[suggested[chosen]], doubt[chosen]
    suspects = pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))
    if not noise.clear or suspects.empty:
        return Labels(suspects, error_share=error_share)
    share = noise.rates[beliefs.argmax(axis=1)].mean()
    summary = (
        f"About {percent(share)} of the labels look wrong: that many disagree with "
        "the predictions even on the clearest rows, where a problem that is only hard would have almost none. "
        f"Review the {count(len(suspects), 'suspect row')}; if they are right, they depend on something that no "
        "column records."
    )
    return Labels(
        suspects, Finding("label_noise", summary, rows=suspects["row"].tolist()), _error_share(tested, posterior)
    )


def _error_share(tested: OutOfFold, posterior: np.ndarray) -> float | None:
    """The share of the error that goes when the same predictions are scored against draws of the true labels."""
    metric = tested.problem.metric
    if metric.best is None or metric.needs == "estimator":
        return None
    draws = np.random.default_rng(tested.problem.seed).random((_DRAWS, len(posterior), 1))
    labelings = [tested.truth, *((draw > posterior.cumsum(axis=1)[:, :-1]).sum(axis=1) for draw in draws)]
    error, *corrected = (metric.best - metric.rate(each, tested.prediction, tested.weights) for each in labelings)
    return float(np.clip(1 - np.mean(corrected) / error, 0, 1)) if error else 0.0


def _confidence(beliefs: np.ndarray) -> np.ndarray:
    second, first = np.partition(beliefs, -2, axis=1)[:, -2:].T.astype(float)
    return np.log(first + 1e-300) - np.log(second + (1e-300 if beliefs.shape[1] == 2 else 0.02))


def _is_graded(beliefs: np.ndarray) -> bool:
    return int(np.unique(beliefs.max(axis=1), return_counts=True)[1].max()) < MAX_TIED * len(beliefs)


def _blended(witnesses: Sequence[np.ndarray], given: np.ndarray) -> np.ndarray:
    """The mixture, in quarters, with the best Brier score."""
    products = np.array([[np.vdot(one, other) for other in witnesses] for one in witnesses], dtype=float)
    hits = np.array([each[np.arange(len(given)), given].sum() for each in witnesses])
    picks = combinations_with_replacement(range(len(witnesses)), 4)
    mixtures = (np.bincount(pick, minlength=len(witnesses)) / 4 for pick in picks)
    shares = min(mixtures, key=lambda each: each @ products @ each - 2 * each @ hits)
    return np.sum([share * each for share, each in zip(shares, witnesses, strict=True) if share], axis=0)


def _well_recognized(beliefs: np.ndarray, given: np.ndarray) -> np.ndarray:
    """For each class, whether the models recognize most of its rows."""
    classes = beliefs.shape[1]
    hits = np.bincount(given, beliefs.argmax(axis=1) == given, classes)
    return hits >= MIN_RECALL * np.bincount(given, minlength=classes)


def _has_skill(beliefs: np.ndarray, given: np.ndarray) -> bool:
    lead = (beliefs.argmax(axis=1) == given).astype(float) - (given == np.bincount(given).argmax())
    return bool(lead.sum() > SKILL_Z * (lead @ lead) ** 0.5)


def _finds_a_pocket(beliefs: np.ndarray, given: np.ndarray) -> bool:
    commonest = np.bincount(given).argmax()
    rare, pocket = given != commonest, beliefs.argmax(axis=1) != commonest
    return bool((rare[pocket] - rare.mean()).sum() > POCKET_Z * (rare.var() * pocket.sum()) ** 0.5)


def _flip_rates(beliefs: np.ndarray, given: np.ndarray, floor: Floor) -> np.ndarray | None:
    """For each true class, the share that is labeled as another; None unless the evidence of noise is clear."""
    counts = np.bincount(given, minlength=beliefs.shape[1])
    high = floor.at_least >= max(HIGH_FLOOR, floor.mistakes * (FAIR_SHARE + floor.mistakes))
    low = floor.at_least >= max(LOW_FLOOR, floor.rate / 2) and floor.rate >= MOST * floor.mistakes
    if (high or (low and _spares(given, floor))) and (len(counts) > 2 or _flips_both_ways(beliefs, given, floor)):
        return np.full(len(counts), floor.rate)
    sides, mistakes = _floors_by_side(beliefs, given), floor.mistakes * len(given)
    for (own, rows), other_class in zip(sides, counts[::-1], strict=False):
        if own.at_least >= HIGH_FLOOR and NEARLY_ALL * mistakes <= own.rate * rows <= MAX_OF_A_CLASS * other_class:
            return np.array([each.rate for each, _ in sides])
    return None


def _flips_both_ways(beliefs: np.ndarray, given: np.ndarray, floor: Floor) -> bool:
    """Flips leave a floor in both classes. An outcome that can befall any row, such as a default, leaves it in one."""
    rare = np.bincount(given).argmin()
    flagged = beliefs.argmax(axis=1) == rare
    most_mistakes = floor.rate + MAX_IMPURITY * (1 - 2 * floor.rate)
    if not _spares(given, floor) and (given[flagged] != rare).sum() >= most_mistakes * flagged.sum():
        return False
    lowest = min((side.at_least for side, _ in _floors_by_side(beliefs, given)), default=0)
    return floor.rate >= NEARLY_ALL * floor.mistakes or lowest >= ON_EACH_SIDE * floor.rate


def _floors_by_side(beliefs: np.ndarray, given: np.ndarray) -> list[tuple[Floor, int]]:
    """The floor and the count of the rows taken for each of two classes.

    When only one class is mislabeled, the clearest rows of the other hide the floor of all rows.
    """
    sides = [beliefs.argmax(axis=1) == side for side in (0, 1)]
    if beliefs.shape[1] != 2 or min(side.sum() for side in sides) < MIN_ROWS:
        return []
    return [(floor_of(_confidence(beliefs[side]), given[side] != at), side.sum()) for at, side in enumerate(sides)]


def _true_classes(witnesses: Sequence[np.ndarray], given: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """For each row, the posterior probability of each true class, given its label.

    The witnesses learned from the noisy labels. Their beliefs are weighted and sharpened into beliefs about the true
    class, by the weights under which flips at these rates best explain the given labels.
    """
    classes = len(rates)
    logs = [np.log(each + _UNLIKELY) for each in witnesses]
    clues = np.array([*logs, np.broadcast_to(np.eye(classes)[0] * (classes == 2), logs[0].shape)])
    # For each row and each true class, the chance of the label that the row was given.
    routes = np.where(np.eye(classes, dtype=bool), 1 - rates, rates / (classes - 1))[given] + 1e-12

    def cost(weights: np.ndarray, clues: np.ndarray, routes: np.ndarray) -> tuple[float, np.ndarray]:
        true = softmax(np.tensordot(weights, clues, 1), axis=1)
        explained = (true * routes).sum(axis=1, keepdims=True)
        return -np.log(explained).mean(), np.tensordot(clues, true - true * routes / explained, 2) / len(routes)

    step = -(-routes.size // _FITTED_CELLS)
    start, bounds = [*[2 / len(logs)] * len(logs), 0], [*[(0, _SHARPEST)] * len(logs), (None, None)]
    fit = minimize(cost, start, (clues[:, ::step].copy(), routes[::step]), jac=True, bounds=bounds, tol=1e-6)
    return softmax(np.tensordot(fit.x, clues, 1) + np.log(routes), axis=1)
