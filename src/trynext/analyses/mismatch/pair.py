"""The two sides together, with the quick cross-fitted models and the scores that every part of the analysis uses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from trynext.analyses.adversarial import FOLDS, by_fold, fold_models
from trynext.analyses.histograms import Histograms
from trynext.analyses.mismatch.features import MatrixEncoder, beliefs_of, floats, output_of
from trynext.analyses.mismatch.sample import Sample
from trynext.data.schema import Kind
from trynext.problem.dataset import Dataset
from trynext.problem.prediction import Prediction
from trynext.problem.stats.intervals import Measurement


@dataclass(frozen=True, eq=False)
class Pair:
    """A vector of all rows holds the earlier ones first. The sides' units are numbered apart, below `slots`."""

    data: Dataset
    earlier: Sample
    later: Sample
    slots: int
    given_encoder: MatrixEncoder | None = None

    @classmethod
    def of(cls, data: Dataset, earlier: Sample, later: Sample) -> "Pair":
        later = replace(later, units=later.units + earlier.units.max() + 1)
        return cls(data, earlier, later, int(later.units.max()) + 1)

    def capped(self, size: int) -> "Pair":
        """A sample of each side, whose scores can be compared with those of the whole."""
        rng = self.rng()
        return replace(self, earlier=self.earlier.capped(size, rng), later=self.later.capped(size, rng))

    def changed(self, earlier: Sample, later: Sample) -> "Pair":
        """The same rows with other cells or predictions, encoded as these are."""
        return replace(self, earlier=earlier, later=later, given_encoder=self.encoder)

    @cached_property
    def encoder(self) -> MatrixEncoder:
        return self.given_encoder or MatrixEncoder(self.data, self.earlier, self.later)

    def both(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(self.earlier, field), getattr(self.later, field)])

    def rng(self) -> np.random.Generator:
        # Spawned, so that its shuffles have nothing in common with the user's own from the same seed.
        return np.random.default_rng(self.data.seed).spawn(1)[0]

    @property
    def classes(self) -> int:
        return len(self.data.target.classes)

    @cached_property
    def is_later(self) -> np.ndarray:
        return np.repeat([False, True], [len(self.earlier), len(self.later)])

    @property
    def known_truth(self) -> np.ndarray:
        """The targets, with NaN where a row has no label."""
        return np.where(self.both("labelled"), self.both("truth"), np.nan)

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.vstack([self.encoder(self.earlier), self.encoder(self.later)])

    @cached_property
    def prediction(self) -> Prediction:
        return Prediction.joined([self.earlier.prediction, self.later.prediction])

    @cached_property
    def output(self) -> np.ndarray:
        return output_of(self.prediction, self.classes)

    @cached_property
    def histograms(self) -> dict[Any, Histograms]:
        return {name: Histograms(*self._comparable(name)) for name in self.encoder.kinds}

    def _comparable(self, name: Any) -> list[pd.Series]:
        columns, kind = [side.frame[name] for side in (self.earlier, self.later)], self.encoder.kinds[name]
        if kind == Kind.TEXT:
            return [each.map(lambda text: len(str(text)), na_action="ignore").astype(float) for each in columns]
        return [pd.Series(floats(each), name=name) for each in columns] if kind == Kind.NUMBER else columns

    @cached_property
    def folds(self) -> np.ndarray:
        units = np.unique(self.both("units"), return_inverse=True)[1]
        return self.rng().permutation(units.max() + 1)[units] % FOLDS

    def cross_fit(self, matrix: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A prediction for every row, by a model that saw no row of its unit."""
        return by_fold(fold_models(matrix, target, weights, self.folds, self.rng()), matrix, self.folds)

    def z_score(self, terms: np.ndarray) -> float:
        """How many standard errors the sum of these terms, one for each row, lies above zero."""
        units = self.both("units")
        spread = max(np.linalg.norm(np.bincount(units, terms - terms.mean())), np.linalg.norm(terms))
        return float(terms.sum() / spread) if spread else 0.0

    def score(self, side: Sample, factors: np.ndarray | float = 1.0, drawn: np.ndarray | None = None) -> Measurement:
        """The score of a side's labelled rows, or of all against several labels `drawn` for each.

        `factors` multiply the weights. Any two scores can be subtracted, and are paired where they share rows.
        """
        weights = side.weights * factors
        rows = np.flatnonzero(weights * side.labelled if drawn is None else weights)
        truth = side.truth[rows] if drawn is None else drawn[rows].ravel()
        rows = rows if drawn is None else np.repeat(rows, drawn.shape[1])
        score, influence = side.metric.at(rows).rate_and_influence(truth, side.prediction.at(rows), weights[rows])
        return Measurement(np.array([score]), np.bincount(side.units[rows], influence, self.slots)[None], overlap=0)


class StandIn:
    """Imitates a model that cannot be asked again. It is cross-fitted on the earlier rows' predictions."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._fold_of_unit = np.zeros(pair.slots, dtype=int)
        self._fold_of_unit[pair.both("units")] = pair.folds

    @cached_property
    def _models(self) -> list[Callable[..., Any]]:
        pair = self._pair
        target = beliefs_of(pair.prediction, pair.classes) if pair.classes > 2 else pair.output
        return fold_models(pair.matrix, target, 1.0 * ~pair.is_later, pair.folds, pair.rng())

    def __call__(self, sample: Sample) -> Prediction:
        output = by_fold(self._models, self._pair.encoder(sample), self._fold_of_unit[sample.units])
        if not self._pair.classes:
            return Prediction(output)
        table = expit(np.outer(output, [-1, 1])) if output.ndim == 1 else np.maximum(output, 1e-4)
        return Prediction(table.argmax(axis=1), table / table.sum(axis=1, keepdims=True))
