"""Labels that are probably wrong, judged by models that did not train on them.

The evidence is the noise floor of `noise_rate`: the error rate that is left on the rows where the models are surest.
Wrong labels leave such a floor, but so do outcomes that no column predicts. Most rules here tell the two apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from trynext.analyses.errors.flips import flip_rate
from trynext.analyses.errors.noise_rate import NoiseFloor, noise_floor
from trynext.analyses.errors.slice_features import kinds_of
from trynext.analyses.finding import Finding
from trynext.data.convert import to_hashable
from trynext.data.schema import Kind
from trynext.display.words import count, percent
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

MIN_ROWS = 50
# A model that gives this share of the rows the same confidence, as a full-grown tree does, cannot judge labels.
MAX_TIED = 0.9

# Tables that are merely hard show floors of a few percent. A floor counts as label noise in two cases.
# 1. It is surely above HIGH_FLOOR, and explains a share of the mistakes of at least HIGH_FLOOR_EXPLAINS plus the error
#    rate. The error rate is added because mistakes thin out more slowly on a harder table.
HIGH_FLOOR = 0.075
HIGH_FLOOR_EXPLAINS = 0.1
# 2. It is surely above LOW_FLOOR, and explains this share of the mistakes.
LOW_FLOOR = 0.02
LOW_FLOOR_EXPLAINS = 0.55
# A floor that only one of two classes shows must explain this share of the mistakes.
ONE_CLASS_EXPLAINS = 0.65
# A floor that explains this share of the mistakes is not a finding, but its suspect rows are listed.
SUGGESTIVE = 0.45
# A floor is flat if it explains this share of the mistakes: easy and hard rows are then wrong about equally often.
FLAT = 0.8
# Above this error rate no row is easy, and a floor cannot be told from a weak model.
MAX_MISTAKES = 0.37
# If a low floor implies that more of a class than this is mislabeled, those rows are more likely just unpredictable.
MAX_OF_A_CLASS = 0.4
# The models must beat always naming the commonest class by this many standard errors.
SKILL_Z = 3.0
# Flips can outnumber a rare class, so that no model beats the commonest class. With a flat floor, it is then enough
# that the rows predicted to be rare are richer in that class, by this many standard errors.
ENRICHMENT_Z = 5.0
# Flips affect both of two classes, so each must surely show this share of the floor.
ON_EACH_SIDE = 1 / 3
# If, flips aside, this share of the rows predicted to be rare are not, they are only a group at high risk. The floor
# is then the base risk of all other rows.
MAX_IMPURITY = 0.15
# Equal rows get equal confidence, so with few distinct rows the mistakes cannot thin out. Below MIN_DISTINCT a floor
# says nothing, and below FEW_DISTINCT it must be flat.
MIN_DISTINCT = 6
FEW_DISTINCT = 40
# Without clear noise, a label is doubted only if the models have this recall on both its class and the suggested one.
# Where they miss more, as with loan defaults, one more missed case is no sign of a wrong label.
MIN_RECALL = 0.8
# Noise is ruled out if the floor is surely under this share of the mistakes, or under TRACE.
NEGLIGIBLE = 0.15
TRACE = 0.005
# The share of wrong labels to assume where there is no sign of widespread noise.
STRAY_RATE = 0.01
# A row is listed if its label is wrong with this probability: the first with signs of noise, the second without.
LIKELY = 0.5
VERY_LIKELY = 0.9
# A model needs no second opinion if its own floor may be zero, and is surely under this.
MAX_UNCHECKED_FLOOR = 0.03

_FITTED_CELLS = 40_000
_DRAWS = 8
_LEAST_PROBABILITY = 1e-3
_MAX_WEIGHT = 30
_COLUMNS = ["row", "given", "suggested", "confidence"]


@dataclass(frozen=True)
class LabelIssues:
    """The suspect rows, the finding if noise is clear, and the share of the error that wrong labels cause."""

    suspects: pd.DataFrame
    finding: Finding | None = None
    error_share: float | None = None


@dataclass(frozen=True)
class Noise:
    """`rates` is the mislabeled share of each class. A row is listed from a probability of `listed_from`."""

    rates: np.ndarray
    listed_from: float
    clear: bool = False
    ruled_out: bool = False


def no_issues() -> LabelIssues:
    return LabelIssues(pd.DataFrame(columns=_COLUMNS))


def _judges(predicted: PredictedRows, others: Sequence[Prediction] = ()) -> list[np.ndarray]:
    """The class probabilities of each model whose confidence varies enough to judge labels."""
    beliefs = [replace(predicted, prediction=each).beliefs for each in (predicted.prediction, *others)]
    graded = [each for each in beliefs if each is not None and _is_graded(each)]
    return graded if len(predicted.rows) >= MIN_ROWS else []


def _noise(beliefs: np.ndarray, given: np.ndarray, distinct_rows: float) -> Noise:
    classes = beliefs.shape[1]
    floor = _floor(beliefs, given)
    outnumbered = floor.at_least >= max(HIGH_FLOOR, FLAT * floor.mistakes) and _enriches_rare_class(beliefs, given)
    has_easy_rows = floor.mistakes <= MAX_MISTAKES and (outnumbered or _has_skill(beliefs, given))
    coarse = distinct_rows < MIN_DISTINCT or (distinct_rows < FEW_DISTINCT and floor.rate < FLAT * floor.mistakes)
    if coarse or not has_easy_rows:
        return Noise(np.zeros(classes), VERY_LIKELY, ruled_out=not floor.mistakes)
    if (rates := _flip_rates(beliefs, given, floor)) is not None:
        return Noise(rates, LIKELY, clear=True)
    if floor.at_least >= LOW_FLOOR and floor.rate >= SUGGESTIVE * floor.mistakes and _spares_rare_classes(given, floor):
        return Noise(np.full(classes, floor.rate), LIKELY)
    stray = max(min(floor.rate, STRAY_RATE), floor.at_least / 2)
    ruled_out = floor.at_most <= max(TRACE, NEGLIGIBLE * floor.mistakes)
    return Noise(np.full(classes, stray), VERY_LIKELY, ruled_out=ruled_out)


def _distinct_rows(predicted: PredictedRows, beliefs: np.ndarray) -> float:
    """The effective number of distinct rows: one over the chance that two rows drawn at random are the same.

    Counting stops once it reaches `FEW_DISTINCT`.
    """
    if (frame := predicted.data.frame) is None:
        return len(predicted.rows)
    # An id makes every row distinct, but tells the models nothing.
    ignored = {*predicted.data.hidden, *(name for name, kind in kinds_of(predicted.data).items() if kind == Kind.ID)}
    places = [place for place, name in enumerate(frame.columns) if name not in ignored]
    # With no columns, equal predictions are the only sign of equal rows.
    table = frame.iloc[:, places] if places else pd.DataFrame(beliefs)
    codes, distinct = np.zeros(len(table), dtype=int), 1.0
    for _, column in table.items():
        # Cells such as lists count as their text.
        cells, levels = pd.factorize(column.map(str) if column.dtype == object else to_hashable(column))
        codes = pd.factorize(codes * (len(levels) + 1) + cells + 1)[0]
        if (distinct := float(len(codes) ** 2 / (np.bincount(codes) ** 2).sum())) >= FEW_DISTINCT:
            break
    return distinct


def _spares_rare_classes(given: np.ndarray, floor: NoiseFloor) -> bool:
    """Whether most rows of the rarer classes keep their label if this share of the commonest class was flipped."""
    commonest = np.bincount(given).max()
    return bool(floor.rate * commonest <= MAX_OF_A_CLASS * (len(given) - commonest))


def needs_no_second_opinion(predicted: PredictedRows) -> bool:
    """Whether the model is so seldom wrong where it is sure that no second opinion could find wrong labels there."""
    if not (judges := _judges(predicted)):
        return False
    beliefs, given = judges[0], predicted.truth
    floor = _floor(beliefs, given)
    if floor.at_least >= TRACE or floor.at_most > MAX_UNCHECKED_FLOOR or floor.mistakes > MAX_MISTAKES:
        return False
    return all(each.at_least < LOW_FLOOR for each, _ in _floors_by_side(beliefs, given))


def shows_no_wrong_labels(predicted: PredictedRows, others: Sequence[Prediction]) -> LabelIssues | None:
    """The empty result, if these rows and opinions show that no further ones could lead to a suspect label.

    That takes a floor that is surely too low for noise, and no two classes clear enough to doubt a stray label.
    """
    if not (judges := _judges(predicted, others)):
        return None
    given, beliefs = predicted.truth, _blended(judges, predicted.truth)
    floor = _floor(beliefs, given)
    mistakes = floor.mistakes * len(given)
    noisy = floor.at_most >= min(_high_floor(floor), SUGGESTIVE * floor.mistakes) or any(
        side.at_most >= HIGH_FLOOR and side.at_most * rows >= ONE_CLASS_EXPLAINS * mistakes
        for side, rows in _floors_by_side(beliefs, given)
    )
    if noisy or _well_recognized(beliefs, given, standard_errors=2).sum() > 1:
        return None
    ruled_out = _noise(beliefs, given, _distinct_rows(predicted, beliefs)).ruled_out
    return replace(no_issues(), error_share=0.0 if ruled_out else None)


def check_labels(predicted: PredictedRows, others: Sequence[Prediction] = ()) -> LabelIssues:
    """`others` are other models' predictions for the same rows, which are blended with the model's own."""
    if not (judges := _judges(predicted, others)):
        return no_issues()
    given = predicted.truth
    beliefs = _blended(judges, given)
    noise = _noise(beliefs, given, _distinct_rows(predicted, beliefs))
    error_share = 0.0 if noise.ruled_out else None
    if not noise.rates.any():
        return replace(no_issues(), error_share=error_share)
    posterior = _true_classes(judges, given, noise.rates)
    trusted = _known_classes(beliefs, given) if noise.clear else _well_recognized(beliefs, given)
    # The models cannot judge the other classes, so those labels stand.
    posterior = np.where(trusted[given, None], posterior, np.eye(len(trusted))[given])
    suspects = _suspects(predicted, posterior, noise.listed_from, trusted)
    if not noise.clear or suspects.empty:
        return LabelIssues(suspects, error_share=error_share)
    share = np.mean(noise.rates[beliefs.argmax(axis=1)] * trusted[given])
    summary = (
        f"About {percent(share)} of the labels look wrong: that many disagree with "
        "the predictions even on the clearest rows, where a problem that is only hard would have almost none. "
        f"Review the {count(len(suspects), 'suspect row')}; if they are right, they depend on something that "
        + ("no column records." if others else "this model does not see.")
    )
    return LabelIssues(
        suspects, Finding("label_noise", summary, rows=suspects["row"].tolist()), _error_share(predicted, posterior)
    )


def check_flips(predicted: PredictedRows) -> LabelIssues | None:
    """Flips that show in the shape of the calibration of a model that did not learn from such labels.

    A model that is sometimes wrong at random has the same shape, so no share of the error is put down to the labels.
    """
    beliefs, given = predicted.prediction.probabilities, predicted.truth
    if beliefs is None or not _judges(predicted) or (rate := flip_rate(beliefs, given)) is None:
        return None
    classes = beliefs.shape[1]
    joint = beliefs * np.where(np.eye(classes, dtype=bool), 1 - rate, rate / (classes - 1))[given]
    suspects = _suspects(predicted, joint / joint.sum(axis=1, keepdims=True), LIKELY, np.ones(classes, dtype=bool))
    if suspects.empty or _distinct_rows(predicted, beliefs) < FEW_DISTINCT:
        return None
    summary = (
        f"Either about {percent(rate)} of the labels are wrong, or the model is wrong at random that often, however "
        "sure it is. That fits the labels better than overconfidence does, but predictions cannot tell the two apart. "
        f"Review the {count(len(suspects), 'suspect row')}, surest first: if they are right, it is the model."
    )
    return LabelIssues(suspects, Finding("label_noise", summary, rows=suspects["row"].tolist()))


def _suspects(predicted: PredictedRows, posterior: np.ndarray, least: float, trusted: np.ndarray) -> pd.DataFrame:
    """The rows whose label is wrong with more than the `least` probability, between two `trusted` classes."""
    given, classes = predicted.truth, predicted.data.target.classes
    others_only = np.where(np.eye(len(classes), dtype=bool)[given], 0, posterior)
    doubt, suggested = others_only.sum(axis=1), others_only.argmax(axis=1)
    chosen = np.flatnonzero((doubt > least) & trusted[given] & trusted[suggested])
    chosen = chosen[np.argsort(-doubt[chosen], kind="stable")]
    columns = predicted.positions[chosen], classes[given[chosen]], classes[suggested[chosen]], doubt[chosen]
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _error_share(predicted: PredictedRows, posterior: np.ndarray) -> float | None:
    """The share of the error that goes when the same predictions are scored against draws of the true labels."""
    metric = predicted.metric
    if metric.best is None or metric.needs == "estimator":
        return None
    draws = np.random.default_rng(predicted.data.seed).random((_DRAWS, len(posterior), 1))
    labelings = [predicted.truth, *((draw > posterior.cumsum(axis=1)[:, :-1]).sum(axis=1) for draw in draws)]
    error, *corrected = (metric.best - metric.rate(each, predicted.prediction, predicted.weights) for each in labelings)
    return float(np.clip(1 - np.mean(corrected) / error, 0, 1)) if error else 0.0


def _floor(beliefs: np.ndarray, given: np.ndarray) -> NoiseFloor:
    return noise_floor(_confidence(beliefs), beliefs.argmax(axis=1) != given)


def _confidence(beliefs: np.ndarray) -> np.ndarray:
    """The log odds of the most probable class against the runner-up."""
    second, first = np.partition(beliefs, -2, axis=1)[:, -2:].T.astype(float)
    return np.log(first + 1e-300) - np.log(second + (1e-300 if beliefs.shape[1] == 2 else 0.02))


def _is_graded(beliefs: np.ndarray) -> bool:
    return int(np.unique(beliefs.max(axis=1), return_counts=True)[1].max()) < MAX_TIED * len(beliefs)


def _blended(judges: Sequence[np.ndarray], given: np.ndarray) -> np.ndarray:
    """The weighted mean with the best Brier score, among weights that are multiples of a quarter."""
    products = np.array([[np.vdot(one, other) for other in judges] for one in judges], dtype=float)
    hits = np.array([each[np.arange(len(given)), given].sum() for each in judges])
    picks = combinations_with_replacement(range(len(judges)), 4)
    mixtures = (np.bincount(pick, minlength=len(judges)) / 4 for pick in picks)
    shares = min(mixtures, key=lambda each: each @ products @ each - 2 * each @ hits)
    return np.sum([share * each for share, each in zip(shares, judges, strict=True) if share], axis=0)


def _well_recognized(beliefs: np.ndarray, given: np.ndarray, standard_errors: float = 0) -> np.ndarray:
    """For each class, whether the models recognize most of its rows, or come within this many standard errors of it."""
    classes = beliefs.shape[1]
    hits, rows = np.bincount(given, beliefs.argmax(axis=1) == given, classes), np.bincount(given, minlength=classes)
    return hits >= MIN_RECALL * rows - standard_errors * np.sqrt(rows * MIN_RECALL * (1 - MIN_RECALL))


def _has_skill(beliefs: np.ndarray, given: np.ndarray) -> bool:
    """McNemar's test against always naming the commonest class."""
    lead = (beliefs.argmax(axis=1) == given).astype(float) - (given == np.bincount(given).argmax())
    return bool(lead.sum() > SKILL_Z * (lead @ lead) ** 0.5)


def _enriches_rare_class(beliefs: np.ndarray, given: np.ndarray) -> bool:
    commonest = np.bincount(given).argmax()
    rare, flagged = given != commonest, beliefs.argmax(axis=1) != commonest
    return bool((rare[flagged] - rare.mean()).sum() > ENRICHMENT_Z * (rare.var() * flagged.sum()) ** 0.5)


def _high_floor(floor: NoiseFloor) -> float:
    return max(HIGH_FLOOR, floor.mistakes * (HIGH_FLOOR_EXPLAINS + floor.mistakes))


def _flip_rates(beliefs: np.ndarray, given: np.ndarray, floor: NoiseFloor) -> np.ndarray | None:
    """For each true class, the share that is labeled as another; None unless the evidence of noise is clear."""
    counts = np.bincount(given, minlength=beliefs.shape[1])
    high = floor.at_least >= _high_floor(floor)
    low = floor.at_least >= max(LOW_FLOOR, floor.rate / 2) and floor.rate >= LOW_FLOOR_EXPLAINS * floor.mistakes
    if high or (low and _spares_rare_classes(given, floor)):
        if len(counts) > 2:
            return _rates_among_classes(beliefs, given, floor)
        if _flips_both_ways(beliefs, given, floor):
            return np.full(2, floor.rate)
    sides, mistakes = _floors_by_side(beliefs, given), floor.mistakes * len(given)
    for (own, rows), other_class in zip(sides, counts[::-1], strict=False):
        if (
            own.at_least >= HIGH_FLOOR
            and ONE_CLASS_EXPLAINS * mistakes <= own.rate * rows <= MAX_OF_A_CLASS * other_class
        ):
            return np.array([each.rate for each, _ in sides])
    return None


def _rates_among_classes(beliefs: np.ndarray, given: np.ndarray, floor: NoiseFloor) -> np.ndarray | None:
    """A class that the models seldom name leaves a floor all by itself. Flips leave one without that class too."""
    known, often = _known_classes(beliefs, given), _often_named(beliefs, given)
    subsets = [known[given], *(known[given] & (given != each) for each in np.flatnonzero(known & ~often))]
    floors = [_floor(beliefs[rows], given[rows]) for rows in subsets]
    lowest = min(*(each.at_least for each in floors), _floor_that_only_flips_leave(beliefs, given, often))
    return np.full(len(known), floors[0].rate) if lowest >= ON_EACH_SIDE * floor.at_least else None


def _floor_that_only_flips_leave(beliefs: np.ndarray, given: np.ndarray, often: np.ndarray) -> float:
    """A lower bound on the flip rate that chance outcomes in the seldom-named classes cannot raise.

    Flips leave a floor among the common classes, and also in the rows that are predicted to be rare.
    """
    classes, as_rare = np.unique(given), ~often[beliefs.argmax(axis=1)]
    rare = _floor(beliefs[as_rare], given[as_rare]).at_least if as_rare.any() else 0.0
    if often[classes].sum() < 2:
        return rare
    common = _floor(beliefs[often[given]], given[often[given]]).at_least
    # Only this share of the flips lands in another common class. Scaling up by it would also magnify the small floor
    # of a hard table, so the rows that are predicted to be rare must bear it out.
    share = (often[classes].sum() - 1) / (len(classes) - 1)
    return max(common, min(rare, float(common / share)))


def _often_named(beliefs: np.ndarray, given: np.ndarray) -> np.ndarray:
    """For each class, whether the models name it at least half as often as the labels do."""
    predicted, labelled = (np.bincount(each, minlength=beliefs.shape[1]) for each in (beliefs.argmax(axis=1), given))
    return predicted >= labelled / 2


def _known_classes(beliefs: np.ndarray, given: np.ndarray) -> np.ndarray:
    """For each class, whether the models can tell it: they name it often, or name it rightly.

    The second test finds a rare class whose labels are mostly flips from the others.
    """
    classes, named = beliefs.shape[1], beliefs.argmax(axis=1)
    if classes == 2:
        return np.ones(2, dtype=bool)
    predicted, wrong = (np.bincount(each, minlength=classes) for each in (named, named[named != given]))
    # One more mistake is counted, so that a few lucky rows do not make a class known.
    return _often_named(beliefs, given) | (wrong + 1 < _most_mistakes(_floor(beliefs, given)) * predicted)


def _most_mistakes(floor: NoiseFloor) -> float:
    """The error rate, flips included, up to which the rows predicted to be in a class count as that class."""
    return floor.rate + MAX_IMPURITY * (1 - 2 * floor.rate)


def _flips_both_ways(beliefs: np.ndarray, given: np.ndarray, floor: NoiseFloor) -> bool:
    """Flips leave a floor in both classes. An outcome that can befall any row, such as a default, leaves it in one."""
    rare = np.bincount(given).argmin()
    wrong = given[beliefs.argmax(axis=1) == rare] != rare
    if not _spares_rare_classes(given, floor) and wrong.sum() >= _most_mistakes(floor) * len(wrong):
        return False
    lowest = min((side.at_least for side, _ in _floors_by_side(beliefs, given)), default=0)
    return floor.rate >= ONE_CLASS_EXPLAINS * floor.mistakes or lowest >= ON_EACH_SIDE * floor.rate


def _floors_by_side(beliefs: np.ndarray, given: np.ndarray) -> list[tuple[NoiseFloor, int]]:
    """For each of two classes, the floor and the number of the rows that are predicted to be in it.

    When only one class is mislabeled, the clearest rows of the other hide the floor of all rows.
    """
    sides = [beliefs.argmax(axis=1) == side for side in (0, 1)]
    if beliefs.shape[1] != 2 or min(side.sum() for side in sides) < MIN_ROWS:
        return []
    return [(noise_floor(_confidence(beliefs[side]), given[side] != at), side.sum()) for at, side in enumerate(sides)]


def _true_classes(judges: Sequence[np.ndarray], given: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """For each row, the posterior probability of each true class, given its label.

    The models learned from the noisy labels, so their probabilities are too flat. The true class is modeled as a
    softmax of their weighted log probabilities, with the weights of maximum likelihood given flips at these rates.
    """
    classes = len(rates)
    logs = [np.log(each + _LEAST_PROBABILITY) for each in judges]
    features = np.array([*logs, np.broadcast_to(np.eye(classes)[0] * (classes == 2), logs[0].shape)])
    # For each row and each true class, the probability of the label that the row was given.
    label_given_class = np.where(np.eye(classes, dtype=bool), 1 - rates, rates / (classes - 1))[given] + 1e-12
    step = -(-label_given_class.size // _FITTED_CELLS)
    sample, chances = features[:, ::step].copy(), label_given_class[::step]

    def negative_log_likelihood(weights: np.ndarray) -> tuple[float, np.ndarray]:
        true = softmax(np.tensordot(weights, sample, 1), axis=1)
        explained = (true * chances).sum(axis=1, keepdims=True)
        return -np.log(explained).mean(), np.tensordot(sample, true - true * chances / explained, 2) / len(chances)

    start, bounds = [*[2 / len(logs)] * len(logs), 0], [*[(0, _MAX_WEIGHT)] * len(logs), (None, None)]
    fit = minimize(negative_log_likelihood, start, jac=True, bounds=bounds, tol=1e-6)
    return softmax(np.tensordot(fit.x, features, 1) + np.log(label_given_class), axis=1)
