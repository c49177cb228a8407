"""Logistic regression by Newton's method. Each step is one pass, which serves every model that is being fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.solvers import logistic
from trynext.tasks.map_reduce.design import Design
from trynext.tasks.map_reduce.partitions import SHARES, PartitionBatch, Partitions, Plan, Subset, slices
from trynext.tasks.map_reduce.solver import FitRequest, Solution, penalty_units
from trynext.tasks.map_reduce.survey import SAMPLE_CELLS, Survey, joined, labels_of

# A Hessian of this many weights takes 8 MB, and a million products for each row.
MAX_WEIGHTS = 1_000
# How far above its minimum a fit's cost may be, for each row. The last Newton step then squares the distance left.
GAP = 1e-13
# The λ curve needs only scores. Its gap is a share of the loss, which is tiny where the classes are separable.
CURVE_GAP = 1e-8
# The anchor is only a starting point for the fits of the λ curve.
ANCHOR_GAP = 1e-4


@dataclass(frozen=True)
class Standardizer:
    """Sums are taken over standardized columns, which keeps the Hessian well conditioned."""

    design: Design
    center: np.ndarray
    spreads: np.ndarray
    classes: list[Any]

    def codes(self, target: pd.Series) -> np.ndarray:
        codes, labels = labels_of(target)
        return np.array([self.classes.index(label) for label in labels], dtype=int)[codes]

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        X = np.subtract(self.design.matrix(frame), self.center, order="C")
        X /= self.spreads
        return X

    def in_own_units(self, theta: np.ndarray) -> np.ndarray:
        weights = theta[:, :-1] / self.spreads
        return np.column_stack([weights, theta[:, -1] - weights @ self.center])


@dataclass(frozen=True)
class SumRequest:
    """Asks for the loss and gradient of a stack of `thetas` on a subset's training rows, or with `test` its fold."""

    subset: Subset
    thetas: np.ndarray
    test: bool = False
    hessian: bool = False


@dataclass(frozen=True)
class Derivatives:
    """For each request, the loss and the gradient of each theta, and the Hessian of the first if it was asked for."""

    answers: list[list[np.ndarray]]

    @classmethod
    def of(
        cls, batch: PartitionBatch, plan: Plan, space: Standardizer, requests: Sequence[SumRequest]
    ) -> "Derivatives":
        frame, cells, codes = batch.frame, batch.cells, space.codes(batch.frame[plan.target])
        total = cls([_answer(request, np.zeros((0, len(space.center))), codes[:0], cells[:0]) for request in requests])
        for rows in slices(len(frame), len(space.center)):
            X = space.matrix(frame.iloc[rows])
            total += cls([_answer(request, X, codes[rows], cells[rows]) for request in requests])
        return total

    def __add__(self, other: "Derivatives") -> "Derivatives":
        return Derivatives([list(map(np.add, *pair)) for pair in zip(self.answers, other.answers, strict=True)])


def _answer(request: SumRequest, X: np.ndarray, codes: np.ndarray, cells: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(request.subset.tests(cells) if request.test else request.subset.holds(cells))
    X, ones = X.take(rows, axis=0), np.ones(len(rows))
    found = list(logistic.loss_and_gradient(X, codes[rows], ones, request.thetas))
    return [*found, logistic.hessian(X, ones, request.thetas[0])[None]] if request.hessian else found


def _fetched(batch: PartitionBatch, plan: Plan, subset: Subset) -> list[tuple[pd.DataFrame, np.ndarray]]:
    rows = np.flatnonzero(subset.holds(batch.cells))
    return [(batch.frame.take(rows), batch.cells[rows])]


class LogisticSolver:
    scoring, label, best = "neg_log_loss", "log loss", 0.0

    def __init__(self, partitions: Partitions, survey: Survey, counts: dict[Any, int], scale: bool) -> None:
        self.partitions, self.scale, self.sample = partitions, scale, joined(survey.sample)
        self.training, self.testing = cache(survey.training), cache(survey.testing)
        whole, shares = self.training(Subset()), np.array(list(counts.values())) / survey.rows
        self.space = Standardizer(survey.design, whole.means[:-1], penalty_units(whole, True), list(counts))
        self.trivial = float(shares @ np.log(shares))
        self.start = np.zeros((1 if len(counts) == 2 else len(counts), len(whole.means)))
        self.start[:, -1] = (
            np.log(shares[1] / shares[0]) if len(counts) == 2 else np.log(shares) - np.log(shares).mean()
        )
        if self.start.size > MAX_WEIGHTS:
            raise InputError(
                f"{len(counts)} classes and {len(whole.means) - 1} features need {self.start.size:,} weights, and the "
                f"limit is {MAX_WEIGHTS:,}. Leave out columns with {keyword('drop')}, merge classes, "
                "or use `trynext stream`."
            )
        # Fits on nearly all the rows, by λ, from which others start.
        self.near: dict[float, np.ndarray] = {}

    def path(self, alphas: Sequence[float]) -> list[list[Solution]]:
        """One exact fit gives each fold a Hessian that every λ can use, so that their passes need gradients only."""
        anchor = FitRequest(Subset(), float(np.median(alphas)))
        (theta,) = np.nan_to_num(self._newton([anchor], [self._first_guess(anchor)], ANCHOR_GAP))
        plan = self.partitions.plan
        wanted = [FitRequest(plan.subset(fold), alpha) for fold in range(plan.folds) for alpha in alphas]
        thetas = self._from_parabola(wanted, theta)
        if failed := np.flatnonzero(np.isnan(thetas).any(axis=(1, 2))).tolist():
            thetas[failed] = self._newton([wanted[each] for each in failed], [self.start] * len(failed), CURVE_GAP)
        self.near = {alpha: thetas[place :: len(alphas)].mean(axis=0) for place, alpha in enumerate(alphas)}
        solved = self._scored(wanted, thetas)
        return [solved[place :: len(alphas)] for place in range(len(alphas))]

    def solve(self, wanted: Sequence[FitRequest]) -> list[Solution]:
        """Small subsets are nearly separable and take many steps, so their rows are fetched and fitted here."""
        starts = np.array([self.near[each.alpha] for each in wanted])
        rows = np.array([self.training(each.subset).weight for each in wanted])
        small = np.flatnonzero(rows * len(self.space.center) <= SAMPLE_CELLS / 4).tolist()
        if small:
            pieces = self.partitions.sum(_fetched, Subset(None, min(wanted[each].subset.depth for each in small)))
            starts[small] = self._newton(
                [wanted[each] for each in small], starts[small], GAP, self._sums_over(*joined(pieces))
            )
        if large := [each for each in range(len(wanted)) if each not in small]:
            starts[large] = self._newton([wanted[each] for each in large], starts[large], GAP)
        return self._scored(wanted, starts)

    def _sums_over(
        self, frame: pd.DataFrame, cells: np.ndarray
    ) -> Callable[[Sequence[SumRequest]], list[list[np.ndarray]]]:
        """Sums over rows that are at hand."""
        X, codes = self.space.matrix(frame), self.space.codes(frame[self.partitions.plan.target])
        return lambda requests: [_answer(request, X, codes, cells) for request in requests]

    def _sums(self, requests: Sequence[SumRequest]) -> list[list[np.ndarray]]:
        return self.partitions.sum(Derivatives.of, self.space, requests).answers

    def _penalties(self, wanted: FitRequest) -> np.ndarray:
        """A constant column has a slope of zero, so any finite penalty keeps its weight at zero."""
        with np.errstate(invalid="ignore"):
            ratios = penalty_units(self.training(wanted.subset), self.scale) / self.space.spreads
        factors = np.append(np.where(np.isfinite(ratios), ratios**2, 1), 1)
        return logistic.penalty(wanted.alpha, self.start.shape) * np.tile(factors, len(self.start))

    def _first_guess(self, wanted: FitRequest) -> np.ndarray:
        """A fit on the sample, which is in memory, saves the first few passes."""
        codes = self.space.codes(self.sample[0][self.partitions.plan.target])
        if np.bincount(codes, minlength=len(self.space.classes)).min() < len(self.space.center):
            return self.start
        (theta,) = self._newton([wanted], [self.start], CURVE_GAP, self._sums_over(*self.sample))
        return theta if np.isfinite(theta).all() else self.start

    def _from_parabola(self, wanted: Sequence[FitRequest], theta: np.ndarray) -> np.ndarray:
        """Start each fit at the minimum of the loss's quadratic approximation at `theta`, plus the fit's own penalty.

        `theta` was fitted to every row, so each fit uses the Hessian of its own training rows only. With the held-out
        rows' curvature too, it could stop before unlearning them (a rare category, say), and would score too well.
        """
        plan = self.partitions.plan
        folds = np.arange(-1 if plan.starts else 0, plan.folds)
        parts = self._sums([SumRequest(Subset(fold), theta[None], test=True, hessian=True) for fold in folds.tolist()])
        losses, gradients, hessians = (
            [sums[plan.subset(fold).holds(folds * len(SHARES))].sum(axis=0) for fold in range(plan.folds)]
            for sums in map(np.array, zip(*parts, strict=True))
        )
        penalties = np.array([self._penalties(each) for each in wanted])
        own = [each.subset.fold or 0 for each in wanted]
        inverses = np.array(
            [
                logistic.inverse_curvature(hessians[fold][0], each, theta.shape)
                for fold, each in zip(own, penalties, strict=True)
            ]
        )
        slopes = np.array([gradients[fold].ravel() for fold in own]) + penalties * theta.ravel()
        starts = theta - (inverses @ slopes[..., None]).reshape(-1, *theta.shape)

        def sums(thetas: np.ndarray, models: np.ndarray) -> list[np.ndarray]:
            # The models come fold by fold, so the answers join up in their order.
            groups = _by_subset([wanted[model] for model in models])
            return _joined(self._sums([SumRequest(each, thetas[places]) for each, places in groups.items()]))

        return logistic.minimize(sums, starts, penalties, CURVE_GAP * float(np.mean(losses)), inverses=inverses)

    def _newton(
        self, wanted: Sequence[FitRequest], starts: Any, gap: float, sums: Callable[..., Any] | None = None
    ) -> np.ndarray:
        """Newton's method with each model's own Hessian. A fit that does not converge is NaN."""

        def derivatives(thetas: np.ndarray, models: np.ndarray) -> list[np.ndarray]:
            subsets = (wanted[model].subset for model in models)
            requests = [
                SumRequest(each, theta[None], hessian=True) for each, theta in zip(subsets, thetas, strict=True)
            ]
            return _joined((sums or self._sums)(requests))

        penalties = np.array([self._penalties(each) for each in wanted])
        rows = np.array([self.training(each.subset).weight for each in wanted])
        thetas = logistic.minimize(derivatives, np.array(starts), penalties, gap * rows)
        # Adding the same weights to every class changes no probability, and the penalty is least when they sum to zero.
        return thetas - thetas.mean(axis=1, keepdims=True) * (len(self.start) > 1)

    def _scored(self, wanted: Sequence[FitRequest], thetas: np.ndarray) -> list[Solution]:
        sides = [(subset, places, test) for subset, places in _by_subset(wanted).items() for test in (False, True)]
        answers = self._sums([SumRequest(subset, thetas[places], test) for subset, places, test in sides])
        scores = np.full((len(wanted), 2), np.nan)
        for (subset, places, test), (loss, _) in zip(sides, answers, strict=True):
            if rows := (self.testing if test else self.training)(subset).weight:
                scores[places, int(test)] = -loss / rows
        return [
            Solution(self.space.in_own_units(theta), *pair) for theta, pair in zip(thetas, scores.tolist(), strict=True)
        ]


def _joined(answers: list[list[np.ndarray]]) -> list[np.ndarray]:
    """The losses of all the answers as one stack, and likewise their gradients and any Hessians."""
    return [np.concatenate(stacks) for stacks in zip(*answers, strict=True)]


def _by_subset(wanted: Sequence[FitRequest]) -> dict[Subset, list[int]]:
    groups: dict[Subset, list[int]] = {}
    for place, each in enumerate(wanted):
        groups.setdefault(each.subset, []).append(place)
    return groups
