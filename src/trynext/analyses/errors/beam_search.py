"""A beam search, over histograms, for the rule whose rows stand out most from the mean error."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from trynext.analyses.errors.slice_features import MAX_LEVELS, Condition, Operator, SliceFeature

MAX_CONDITIONS = 3
BEAM = 6
# In a wide table, only the features that say most about the error on their own go on to be combined.
MAX_FEATURES = 40
MIN_ROWS = 8
MIN_SHARE = 0.002
MAX_SHARE = 0.6
# A tenth of the rows with triple the error says more than half of them with a little extra, so a rule's strength is
# divided by its size to this power.
SIZE_EXPONENT = 0.3
# That favors small slices, which also stand out by chance more often, so this much is taken off every z-score.
Z_PENALTY = 1.0
# Each condition is the best of thousands, so it must raise the strength by both this amount and this share.
MIN_GAIN = 9.0
MIN_GAIN_SHARE = 0.04
# Cuts whose strength is within this amount of the best count as tied, and the roundest is taken. The amount is kept
# between these shares of the best strength.
TIE = 2.0
MIN_TIE_SHARE = 0.01
MAX_TIE_SHARE = 0.2
# The probability that any rule at all passes as significant in a table that has no weak slice.
ALPHA = 0.05

# After a feature's own bins come one for its other levels and one for missing values.
_OTHER, _MISSING, _BINS = MAX_LEVELS, MAX_LEVELS + 1, MAX_LEVELS + 2
_OPERATORS: tuple[Operator, ...] = ("is", "is not", "<", "≥")

SliceRule: TypeAlias = tuple[Condition, ...]


def rows_of(rule: SliceRule, among: np.ndarray) -> np.ndarray:
    for condition in rule:
        among = among & condition.holds()
    return among


class Contrast:
    """Compares the error of a subset with the mean error of the rows `among`.

    `excess` is each row's weighted error above that mean. `mass` is its part in the variance of a sum: 1 if unweighted.
    """

    def __init__(self, errors: np.ndarray, weights: np.ndarray, among: np.ndarray) -> None:
        self.among = among
        weights = weights * among / weights[among].mean()
        self.excess = weights * (errors - errors @ weights / weights.sum())
        self.mass = weights**2 * among.sum() / (weights**2).sum()
        self.total = float(among.sum())
        self.variance = float(self.excess @ self.excess) / self.total or 1.0

    def strength(self, excess: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """About the squared z-score of a sum of `excess`; zero if the rows are too few or too many."""
        fits = (mass >= max(MIN_ROWS, MIN_SHARE * self.total)) & (mass <= MAX_SHARE * self.total)
        mass = np.where(fits, mass, np.inf)
        return (
            np.maximum(excess / np.sqrt(self.variance * mass) - Z_PENALTY, 0) ** 2
            * (self.total / 10 / mass) ** SIZE_EXPONENT
        )

    def of(self, rule: SliceRule) -> float:
        return self.of_rows(rows_of(rule, self.among))

    def of_rows(self, inside: np.ndarray) -> float:
        return float(self.strength(self.excess @ inside, self.mass @ inside))

    def exceeds(self, inside: np.ndarray, z: float) -> bool:
        """Whether these rows' excess is as rare as a z-score of `z`, with the Cornish-Fisher correction for skew."""
        mass = self.mass @ inside
        skew = max(0.0, self.excess**2 @ self.excess / self.total / self.variance * (1 - 2 * mass / self.total))
        spread = math.sqrt(self.variance * mass * max(0.0, 1 - mass / self.total))
        return bool(self.excess @ inside > z * spread + skew * (z**2 - 1) / 6)


class BeamSearch:
    """Bins each feature once, and then grows the `BEAM` strongest rules by one condition at a time."""

    def __init__(self, features: Sequence[SliceFeature], contrast: Contrast) -> None:
        self._conditions = 2 * MAX_LEVELS * len(features)
        self._index(features, contrast.among)
        if len(features) > MAX_FEATURES:
            alone = self._strengths((), contrast).max(axis=(1, 2))
            self._index([features[at] for at in np.argsort(-alone, kind="stable")[:MAX_FEATURES]], contrast.among)

    def _index(self, features: Sequence[SliceFeature], among: np.ndarray) -> None:
        self.features = features
        self.edges = [_edges(feature.values[among]) if feature.ordered else None for feature in features]
        self.codes = np.column_stack([_bins(*pair) for pair in zip(features, self.edges, strict=True)])
        self.allowed = np.zeros((len(features), len(_OPERATORS), _BINS), dtype=bool)
        for allowed, feature, edges in zip(self.allowed, features, self.edges, strict=True):
            allowed[:2, _MISSING] = not feature.phrases
            if edges is None:
                allowed[:2, :_OTHER] = True
            else:
                allowed[2:, : len(edges)] = True
                # Where each value has a bin of its own, one condition can name a value in the middle.
                if len(edges) < MAX_LEVELS:
                    allowed[0, 1 : len(edges)] = len(np.unique(feature.values[among])) <= MAX_LEVELS

    def is_significant(self, rule: SliceRule, contrast: Contrast) -> bool:
        """A test with the Bonferroni correction for all rules of this length: z = sqrt(2 log(rules / alpha))."""
        critical = math.sqrt(2 * math.log(math.comb(self._conditions, len(rule)) / ALPHA))
        return contrast.exceeds(rows_of(rule, contrast.among), critical)

    def best(self, contrast: Contrast) -> list[SliceRule]:
        """The strongest rule, after a penalty for each condition, then the strongest of each shorter length."""
        beam: list[SliceRule] = [()]
        leaders: list[SliceRule] = []
        for _ in range(MAX_CONDITIONS):
            longer = {frozenset(rule): (value, rule) for each in beam for value, rule in self._longer(each, contrast)}
            beam = [rule for _, rule in sorted(longer.values(), key=lambda found: -found[0])[:BEAM]]
            leaders += beam[:2]
        found: list[SliceRule] = []
        for rule in sorted(
            (refined(rule, contrast) for rule in leaders), key=lambda rule: -_penalized_strength(rule, contrast)
        ):
            found += [rule] if not found or len(rule) < len(found[-1]) else []
        return found

    def _longer(self, rule: SliceRule, contrast: Contrast) -> list[tuple[float, SliceRule]]:
        strengths = self._strengths(rule, contrast).reshape(len(self.features), -1)
        choices, values = strengths.argmax(axis=1), strengths.max(axis=1)
        found = []
        for at in np.argsort(-values, kind="stable")[: min(BEAM, np.count_nonzero(values))]:
            test, place = divmod(int(choices[at]), _BINS)
            edges = self.edges[at]
            value = (
                math.nan
                if place == _MISSING
                else float(place if edges is None else edges[place - (_OPERATORS[test] == "is")])
            )
            found.append((float(values[at]), (*rule, Condition(self.features[at], _OPERATORS[test], value))))
        return found

    def _strengths(self, rule: SliceRule, contrast: Contrast) -> np.ndarray:
        """For each feature, test and bin, the strength of the rule with that condition added."""
        rows, width = np.flatnonzero(rows_of(rule, contrast.among)), len(self.features)
        cells = (self.codes[rows] + np.arange(width) * _BINS).ravel()
        totals = []
        for values in (contrast.excess, contrast.mass):
            bins = np.bincount(cells, np.repeat(values[rows], width), width * _BINS).reshape(width, _BINS)
            below = bins.cumsum(axis=1)
            totals.append(np.stack([bins, below[:, -1:] - bins, below, below[:, [_OTHER]] - below], axis=1))
        return contrast.strength(*totals) * self.allowed


def _edges(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[~np.isnan(values)])
    edges = ordered[1:][ordered[1:] > ordered[:-1]]
    if len(edges) <= MAX_LEVELS:
        return edges
    # Each edge lies just above a quantile, so that a heap of equal values, such as zeros, gets a bin of its own.
    quantiles = ordered[np.arange(1, MAX_LEVELS + 1) * len(ordered) // (MAX_LEVELS + 1)]
    return edges[np.unique(np.searchsorted(edges, quantiles, side="right").clip(max=len(edges) - 1))]


def _bins(feature: SliceFeature, edges: np.ndarray | None) -> np.ndarray:
    values = feature.values
    bins = np.where(values < 0, _OTHER, values) if edges is None else np.searchsorted(edges, values, side="right")
    return np.where(np.isnan(values), _MISSING, bins).astype(np.uint8)


def _penalized_strength(rule: SliceRule, contrast: Contrast) -> float:
    """The strength, less a penalty for each condition."""
    return contrast.of(rule) * (1 - MIN_GAIN_SHARE) ** len(rule) - MIN_GAIN * max(1, len(rule))


def refined(rule: SliceRule, contrast: Contrast) -> SliceRule:
    """Move each cut to its best place, given the others. Then drop a condition if the rule is better without it."""
    for at in reversed(range(len(rule))):
        if rule[at].test in ("<", "≥"):
            others = rows_of(rule[:at] + rule[at + 1 :], contrast.among)
            rule = (*rule[:at], _recut(rule[at], others, contrast), *rule[at + 1 :])
    shorter = [rule[:at] + rule[at + 1 :] for at in range(len(rule)) if len(rule) > 1]
    best = max([*shorter, rule], key=lambda each: _penalized_strength(each, contrast))
    return rule if best is rule else refined(best, contrast)


def _recut(condition: Condition, among: np.ndarray, contrast: Contrast) -> Condition:
    """The same condition, at the roundest of the cuts that tie for the best on these rows."""
    among = among & ~np.isnan(condition.feature.values)
    levels, places = np.unique(condition.feature.values[among], return_inverse=True)
    if len(levels) < 2:
        return condition
    below = [np.bincount(places, each[among]).cumsum() for each in (contrast.excess, contrast.mass)]
    strengths = contrast.strength(*(each[:-1] if condition.test == "<" else each[-1] - each[:-1] for each in below))
    best = int(strengths.argmax())
    worse = np.flatnonzero(
        strengths < strengths[best] - np.clip(TIE, *strengths[best] * np.array([MIN_TIE_SHARE, MAX_TIE_SHARE]))
    )
    first, last = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(strengths))
    return Condition(condition.feature, condition.test, _roundest(float(levels[first]), float(levels[last])))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and not above `high`."""
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    tries = (round(start, digits) for digits in range(coarsest, coarsest + 15) for start in ((low + high) / 2, high))
    return next((each for each in tries if low < each <= high), high)
