"""Corrections that hold a model of their own: one of the errors, and a quick one of the target to blend with."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from trynext.advice.evaluate.fixes.corrections import Correction, blended, decided, fit_recalibration, fit_softmax
from trynext.advice.evaluate.fixes.screening import residuals_of, telling_columns
from trynext.analyses.errors.slice_features import kinds_of
from trynext.data.frames import Features, as_frame, take, with_columns
from trynext.data.schema import Kind
from trynext.display.words import listing
from trynext.errors import InputError
from trynext.models.columns import Columns
from trynext.models.named import build
from trynext.pipelines.boosting import boosting
from trynext.pipelines.parts import seeded
from trynext.pipelines.routing import fit_arguments
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# Mending one column shifts the best use of others. The title names only those with this share of the largest z-score.
BLAMED_SHARE = 0.7
# A linear term holds a value to this many standard deviations, so that one wild row does not get a wild correction.
MAX_DEVIATIONS = 6
# Random split points (`extra_trees`) give a smoother correction, which fits less of the noise.
_CORRECTING_TREES = {
    "n_estimators": 50,
    "learning_rate": 0.2,
    "num_leaves": 8,
    "min_child_samples": 20,
    "reg_lambda": 20,
    "max_bin": 127,
    "extra_trees": True,
}
_QUICK_TREES = {"n_estimators": 50, "learning_rate": 0.15, "num_leaves": 12, "max_bin": 63}


@dataclass(frozen=True, eq=False)
class CorrectingModel(Correction):
    """Recalibrates, with a slope and an offset that are linear in `columns`. Boosted `trees` then fit what is left."""

    columns: Sequence[Any]
    trees: bool = False
    # The columns that the title names.
    blamed: Sequence[Any] = field(default=(), repr=False)
    # The recalibration, the encoder of the columns, the linear weights, and the booster.
    base: Any = field(default=None, repr=False)
    encoder: Any = field(default=None, repr=False)
    linear: Any = field(default=None, repr=False)
    booster: Any = field(default=None, repr=False)

    learned = True

    @property
    def title(self) -> str:
        names = [name if isinstance(name, str) else f"x{name}" for name in self.blamed or self.columns]
        return f"Add a correcting model: yours ignores or misreads {listing(names)}" if names else self.base.title

    def refit(self, seen: PredictedRows, base: Any = None) -> Self:
        fitted = replace(self, base=base or fit_recalibration(seen))
        if not self.columns:
            return fitted
        frame, encoder = as_frame(take(seen.data.X, seen.rows))[list(self.columns)], Columns()
        scores, target = fitted.base.scores(seen.prediction), seen.data.target
        # Levels are encoded by what the model leaves unexplained.
        terms = _terms(encoder.fit_transform(frame, residuals_of(seen, scores)[0].errors))
        if target.task == "regression":
            center, spread = float(scores.mean()), float(scores.std()) or 1.0
            design = np.hstack([terms, terms * (scores - center) / spread])
            ridge = Ridge(10).fit(design, seen.truth - scores[:, 0], seen.weights)
            offsets, slopes = np.split(ridge.coef_, 2)
            offsets[0] += ridge.intercept_
            linear = slopes / spread, (offsets - slopes * center / spread)[:, None]
        else:
            linear = fit_softmax(scores, seen, terms)
        fitted = replace(fitted, encoder=encoder, linear=linear)
        return fitted.with_trees(seen, terms) if self.trees else fitted

    def with_trees(self, seen: PredictedRows, terms: np.ndarray | None = None) -> Self:
        """Boosting that starts from this model's scores. Only LightGBM can be given a start."""
        if not self.columns:
            return self
        terms = self._terms_of(take(seen.data.X, seen.rows)) if terms is None else terms
        own, start = self._scores(seen.prediction, terms)
        classify = seen.data.task == "classification"
        loss = {"objective": "l1"} if seen.data.metric.counts_absolute_error else {}
        booster = boosting(classify, **_CORRECTING_TREES, **loss, n_jobs=1, random_state=0)
        start = start[:, np.unique(seen.truth)] if classify else start
        # LightGBM keeps one score for two classes: the log-odds of the second.
        start = start[:, 1] - start[:, 0] if start.shape[1] == 2 else start.squeeze()
        booster.fit(np.hstack([terms, own]), seen.truth, sample_weight=seen.weights, init_score=start)
        return replace(self, trees=True, booster=booster)

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        if not self.columns:
            return self.base.correct(prediction, X)
        own, scores = self._scores(prediction, terms := self._terms_of(X))
        if self.booster is not None:
            added = self.booster.booster_.predict(np.hstack([terms, own]), raw_score=True, num_threads=1)
            added = added.reshape(len(scores), -1)
            scores[:, getattr(self.booster, "classes_", [0])[-added.shape[1] :]] += added
        if scores.shape[1] == 1:
            return Prediction(scores[:, 0] if self.base.least is None else np.maximum(scores[:, 0], self.base.least))
        if prediction.probabilities is None:
            return Prediction(scores.argmax(axis=1))
        return decided(softmax(scores, axis=1))

    def _terms_of(self, X: Features) -> np.ndarray:
        if X is None:
            raise InputError(f"This fix needs the column {listing(self.columns)}. Pass the rows as X.")
        frame = with_columns(X, list(self.columns)) if hasattr(X, "columns") else as_frame(X)
        if missing := [name for name in self.columns if name not in frame]:
            raise InputError(f"This fix needs the column {listing(missing)}. Pass X as it was evaluated.")
        return _terms(self.encoder.transform(frame[list(self.columns)]))

    def _scores(self, prediction: Prediction, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The recalibrated scores, and those after the linear correction."""
        own, (slopes, offsets) = self.base.scores(prediction), self.linear
        own = own - own.mean(axis=1, keepdims=True) if own.shape[1] > 1 else own
        return own, (1 + terms @ slopes)[:, None] * own + terms @ offsets


def fit_correcting_model(seen: PredictedRows, kinds: Mapping[Any, Kind] | None = None) -> CorrectingModel:
    """Choose the columns on these rows, and fit the linear correction. `kinds` saves reading the columns again."""
    base = fit_recalibration(seen)
    columns = telling_columns(seen, base.scores(seen.prediction), kinds_of(seen.data) if kinds is None else kinds)
    blamed = [name for name, z in columns.items() if z >= BLAMED_SHARE * max(columns.values())]
    return CorrectingModel(list(columns), blamed=blamed).refit(seen, base)


def _terms(encoded: Any) -> np.ndarray:
    dense = encoded.toarray() if sparse.issparse(encoded) else encoded
    return np.column_stack([np.ones(len(dense)), dense.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)])


@dataclass(frozen=True, eq=False)
class QuickBlend(Correction):
    """The weighted mean with a quick model, "linear" or "boosting", which has this `weight`."""

    model: str
    weight: float = 1.0
    ignore: Sequence[Any] = ()
    pipeline: Any = field(default=None, repr=False)
    classes: int = field(default=0, repr=False)

    learned = True

    @property
    def title(self) -> str:
        if self.weight == 1:
            return f"Replace the model with a quick {self.model} model"
        return f"Blend with a quick {self.model} model, at {self.weight:.0%}"

    def refit(self, seen: PredictedRows) -> Self:
        data, X = seen.data, take(seen.data.X, seen.rows)
        settings: dict[str, Any] = {**_QUICK_TREES, "n_jobs": 1} if self.model == "boosting" else {}
        pipeline = seeded(build(self.model, data.task, ignore=self.ignore, **settings), 0)
        # A quick model that stops short is judged by its score like any other.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pipeline.fit(X, seen.truth, **fit_arguments(pipeline, None if data.weights is None else seen.weights))
        return replace(self, pipeline=pipeline, classes=len(data.target.classes))

    def predict(self, X: Features) -> Prediction:
        """The quick model's own predictions."""
        if X is None:
            raise InputError("This fix needs the rows' columns. Pass them as X.")
        # LightGBM makes up names for an array's columns, and scikit-learn then warns that new rows lack them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if not self.classes:
                return Prediction(self.pipeline.predict(X))
            known = self.pipeline.predict_proba(X)
        table = np.zeros((len(known), self.classes))
        table[:, self.pipeline.classes_] = known
        return decided(table)

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return blended(prediction, self.predict(X), self.weight)
