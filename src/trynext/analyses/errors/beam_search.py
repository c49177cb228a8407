"""A beam search, over histograms, for the rule whose rows stand out most from the mean error."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from trynext.analyses.errors.slice_features import MAX_LEVELS, Condition, Facet, Test

MAX_CONDITIONS = 3
BEAM = 6
# In a wide table, only the facets that say most about the error on their own go on to be combined.
MAX_FACETS = 40
MIN_ROWS = 8
MIN_SHARE = 0.002
MAX_SHARE = 0.6
# A tenth of the rows with triple the error says more than half of them with a little extra, so small slices are
# favored by this power of their size. Their luck is greater too, and these standard errors are taken off for it.
FOCUS, LUCK = 0.3, 1.0
# A condition is the best of thousands, so it must add this much to the squared z-score, and this share of it.
MIN_GAIN, MIN_GAIN_SHARE = 9.0, 0.04
# Cuts whose strength is within this much of the best, or this share of it, are as good, and the roundest is taken.
AS_GOOD, AS_GOOD_SHARE = 2.0, 0.01
# At most this share of tables with no slice may hold a rule that passes for more than luck.
BY_CHANCE = 0.05

_OTHER, _GAP, _BINS = MAX_LEVELS, MAX_LEVELS + 1, MAX_LEVELS + 2
_TESTS: tuple[Test, ...] = ("is", "is not", "<", "≥")

Rule: TypeAlias = tuple[Condition, ...]


def rows_of(rule: Rule, among: np.ndarray) -> np.ndarray:
    for condition in rule:
        among = among & condition.holds()
    return among


class Contrast:
    """How far the error of some rows is above that of the others `among` these."""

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
        return np.maximum(excess / np.sqrt(self.variance * mass) - LUCK, 0) ** 2 * (self.total / 10 / mass) ** FOCUS

    def of(self, rule: Rule) -> float:
        return self.of_rows(rows_of(rule, self.among))

    def of_rows(self, inside: np.ndarray) -> float:
        return float(self.strength(self.excess @ inside, self.mass @ inside))

    def exceeds(self, inside: np.ndarray, z: float) -> bool:
        """Whether their excess is as rare as a normal score of `z`, given the errors' skew (Cornish and Fisher)."""
        mass = self.mass @ inside
        skew = max(0.0, self.excess**2 @ self.excess / self.total / self.variance * (1 - 2 * mass / self.total))
        spread = math.sqrt(self.variance * mass * max(0.0, 1 - mass / self.total))
        return bool(self.excess @ inside > z * spread + skew * (z**2 - 1) / 6)


class Search:
    def __init__(self, facets: Sequence[Facet], contrast: Contrast) -> None:
        self._conditions = 2 * MAX_LEVELS * len(facets)
        self._index(facets, contrast.among)
        if len(facets) > MAX_FACETS:
            alone = self._strengths((), contrast).max(axis=(1, 2))
            self._index([facets[at] for at in np.argsort(-alone, kind="stable")[:MAX_FACETS]], contrast.among)

    def _index(self, facets: Sequence[Facet], among: np.ndarray) -> None:
        self.facets = facets
        self.edges = [_edges(facet.values[among]) if facet.ordered else None for facet in facets]
        self.codes = np.column_stack([_bins(*pair) for pair in zip(facets, self.edges, strict=True)])
        self.allowed = np.zeros((len(facets), len(_TESTS), _BINS), dtype=bool)
        for allowed, facet, edges in zip(self.allowed, facets, self.edges, strict=True):
            allowed[:2, _GAP] = not facet.phrases
            if edges is None:
                allowed[:2, :_OTHER] = True
            else:
                allowed[2:, : len(edges)] = True
                # Where each value has a bin of its own, one condition can name a value in the middle.
                allowed[0, 1 : len(edges)] = len(np.unique(facet.values[among])) <= MAX_LEVELS

    def is_beyond_luck(self, rule: Rule, contrast: Contrast) -> bool:
        """Whether it stands out more than the luckiest of all the rules of its length would."""
        luckiest = math.sqrt(2 * math.log(math.comb(self._conditions, len(rule)) / BY_CHANCE))
        return contrast.exceeds(rows_of(rule, contrast.among), luckiest)

    def best(self, contrast: Contrast) -> list[Rule]:
        """The strongest rule, in which every condition earns its place, then the strongest of each shorter length."""
        beam: list[Rule] = [()]
        leaders: list[Rule] = []
        for _ in range(MAX_CONDITIONS):
            longer = {frozenset(rule): (value, rule) for each in beam for value, rule in self._longer(each, contrast)}
            beam = [rule for _, rule in sorted(longer.values(), key=lambda found: -found[0])[:BEAM]]
            leaders += beam[:2]
        found: list[Rule] = []
        for rule in sorted((polished(rule, contrast) for rule in leaders), key=lambda rule: -_worth(rule, contrast)):
            found += [rule] if not found or len(rule) < len(found[-1]) else []
        return found

    def _longer(self, rule: Rule, contrast: Contrast) -> list[tuple[float, Rule]]:
        strengths = self._strengths(rule, contrast).reshape(len(self.facets), -1)
        choices, values = strengths.argmax(axis=1), strengths.max(axis=1)
        found = []
        for at in np.argsort(-values, kind="stable")[: min(BEAM, np.count_nonzero(values))]:
            test, place = divmod(int(choices[at]), _BINS)
            edges = self.edges[at]
            value = (
                math.nan if place == _GAP else float(place if edges is None else edges[place - (_TESTS[test] == "is")])
            )
            found.append((float(values[at]), (*rule, Condition(self.facets[at], _TESTS[test], value))))
        return found

    def _strengths(self, rule: Rule, contrast: Contrast) -> np.ndarray:
        """For each facet, test and bin, the strength of the rule with that condition added."""
        rows, width = np.flatnonzero(rows_of(rule, contrast.among)), len(self.facets)
        cells = (self.codes[rows] + np.arange(width) * _BINS).ravel()
        totals = []
        for values in (contrast.excess, contrast.mass):
            bins = np.bincount(cells, np.repeat(values[rows], width), width * _BINS).reshape(width, _BINS)
            below = bins.cumsum(axis=1)
            totals.append(np.stack([bins, below[:, -1:] - bins, below, below[:, [_OTHER]] - below], axis=1))
        return contrast.strength(*totals) * self.allowed


def _edges(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[~np.isnan(values)])
    edges = np.unique(ordered)[1:]
    if len(edges) <= MAX_LEVELS:
        return edges
    # Each edge lies just above a quantile, so that a heap of equal values, such as zeros, gets a bin of its own.
    quantiles = ordered[np.arange(1, MAX_LEVELS + 1) * len(ordered) // (MAX_LEVELS + 1)]
    return edges[np.unique(np.searchsorted(edges, quantiles, side="right").clip(max=len(edges) - 1))]


def _bins(facet: Facet, edges: np.ndarray | None) -> np.ndarray:
    values = facet.values
    bins = np.where(values < 0, _OTHER, values) if edges is None else np.searchsorted(edges, values, side="right")
    return np.where(np.isnan(values), _GAP, bins).astype(np.uint8)


def _worth(rule: Rule, contrast: Contrast) -> float:
    return contrast.of(rule) * (1 - MIN_GAIN_SHARE) ** len(rule) - MIN_GAIN * max(1, len(rule))


def polished(rule: Rule, contrast: Contrast) -> Rule:
    """Move each cut to its best place, given the others. Then drop a condition if the rule is better without it."""
    for at in reversed(range(len(rule))):
        if rule[at].test in ("<", "≥"):
            others = rows_of(rule[:at] + rule[at + 1 :], contrast.among)
            rule = (*rule[:at], _recut(rule[at], others, contrast), *rule[at + 1 :])
    shorter = [rule[:at] + rule[at + 1 :] for at in range(len(rule)) if len(rule) > 1]
    best = max([*shorter, rule], key=lambda each: _worth(each, contrast))
    return rule if best is rule else polished(best, contrast)


def _recut(condition: Condition, among: np.ndarray, contrast: Contrast) -> Condition:
    among = among & ~np.isnan(condition.facet.values)
    levels, places = np.unique(condition.facet.values[among], return_inverse=True)
    if len(levels) < 2:
        return condition
    below = [np.bincount(places, each[among]).cumsum() for each in (contrast.excess, contrast.mass)]
    strengths = contrast.strength(*(each[:-1] if condition.test == "<" else each[-1] - each[:-1] for each in below))
    best = int(strengths.argmax())
    worse = np.flatnonzero(
        strengths < strengths[best] - np.clip(AS_GOOD, *strengths[best] * np.array([AS_GOOD_SHARE, 0.2]))
    )
    first, last = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(strengths))
    return Condition(condition.facet, condition.test, _roundest(float(levels[first]), float(levels[last])))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and not above `high`."""
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    tries = (round(start, digits) for digits in range(coarsest, coarsest + 15) for start in ((low + high) / 2, high))
    return next((each for each in tries if low < each <= high), high)
