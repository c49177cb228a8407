"""Corrections that hold a model of their own: one of the errors, and a quick one of the target to blend with."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from trynext.advice.evaluate.fixes.corrections import Correction, blended, decided, fit_recalibration, fit_softmax
from trynext.advice.evaluate.fixes.screening import BinnedRows, Clue, find_clues, residuals_of
from trynext.advice.evaluate.fixes.trying import CrossFit
from trynext.analyses.errors.slice_features import kinds_of
from trynext.analyses.errors.texts import MAX_CHARACTERS
from trynext.data.convert import to_labels, to_numbers, to_texts
from trynext.data.frames import Features, as_frame, take, with_columns
from trynext.data.schema import Kind
from trynext.data.words import split_words
from trynext.display.words import listing
from trynext.errors import InputError
from trynext.introspection.losses import fitted_for
from trynext.models.columns import Columns
from trynext.models.encoders import MAX_LEVELS
from trynext.models.named import build
from trynext.pipelines.boosting import boosting
from trynext.pipelines.parts import seeded
from trynext.pipelines.routing import fit_arguments
from trynext.problem.metrics.objective import Deviance
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# Mending one column shifts the best use of others. The title names only those with this share of the largest worth.
BLAMED_SHARE = 0.25
# A linear term holds a value to this many standard deviations, so that one wild row does not get a wild correction.
MAX_DEVIATIONS = 6
# A number's effect may bend at these quantiles (a linear spline), since a line seldom suits a skewed column.
KNOTS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
# For classes, the prior on each of a number's weights has this standard deviation, which keeps its spline smooth.
NUMBER_PRIOR = 0.3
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
    """Recalibrates, with a slope and an offset that are linear in some terms. Boosted `trees` then fit what is left.

    The terms are the `columns`, a spline of each that is a number, whether a column reaches each of the `cuts`, and
    whether it has each of the `words`. A column of text counts only by its words.
    """

    columns: Sequence[Any]
    cuts: Sequence[tuple[Any, float]] = ()
    words: Sequence[tuple[Any, str]] = ()
    trees: bool = False
    # What the title names.
    blamed: str = field(default="", repr=False)
    # The recalibration, the encoder, the knots of each encoded number by its place, the correction, and the booster.
    base: Any = field(default=None, repr=False)
    encoder: Any = field(default=None, repr=False)
    knots: Any = field(default=None, repr=False)
    linear: Any = field(default=None, repr=False)
    booster: Any = field(default=None, repr=False)

    learned = True

    @property
    def title(self) -> str:
        names = self.blamed or listing(map(_spelled, self.columns))
        return f"Add a correcting model: yours ignores or misreads {names}" if names else self.base.title

    def refit(self, seen: PredictedRows, base: Any = None) -> Self:
        fitted = replace(self, base=base or fit_recalibration(seen))
        if not self.columns:
            return fitted
        fitted, terms = fitted._with_encoder(seen)
        scores = fitted.base.scores(seen.prediction)
        if seen.data.task == "regression":
            linear: Any = _LinearForNumbers.of(scores, seen, terms)
        else:
            priors, ramps = np.ones(terms.shape[1]), sum(len(each) - 1 for each in fitted.knots.values())
            priors[[1 + place for place in fitted.knots]] = priors[len(priors) - ramps :] = NUMBER_PRIOR
            slopes, offsets = fit_softmax(scores, seen, terms * priors)
            linear = _LinearForClasses(slopes * priors, offsets * priors[:, None])
        fitted = replace(fitted, linear=linear)
        return fitted.with_trees(seen) if self.trees else fitted

    def _with_encoder(self, seen: PredictedRows) -> tuple[Self, np.ndarray]:
        """Also these rows' terms. Unlike those of `_terms_of`, none holds its own row's target in a level's mean."""
        frame = as_frame(take(seen.data.X, seen.rows))[list(self.columns)]
        encoder = Columns(ignore=[name for name, _ in self.words])
        # Levels are encoded by what the model leaves unexplained.
        errors = residuals_of(seen, self.base.scores(seen.prediction))[0].errors
        encoded = _dense(encoder.fit_transform(frame, errors))
        numbers = [place for place, name in enumerate(encoder.sources_) if encoder.kinds_[name] == Kind.NUMBER]
        knots = {place: np.unique(np.quantile(encoded[:, place], KNOTS)) for place in numbers}
        fitted = replace(self, encoder=encoder, knots=knots)
        return fitted, fitted._terms(frame, encoded)

    def with_trees(self, seen: PredictedRows) -> Self:
        """Boosting that starts from this model's scores on the rows that fitted it. Only LightGBM takes a start."""
        if not self.columns:
            return self
        _, terms = self._with_encoder(seen)
        own, start = self.linear.scores(self.base.scores(seen.prediction), terms)
        classify = seen.data.task == "classification"
        loss = {"objective": "l1"} if seen.data.metric.counts_absolute_error else {}
        booster = boosting(classify, **_CORRECTING_TREES, **loss, n_jobs=1, random_state=0)
        booster = fitted_for(booster, seen.data.metric.objective)
        start = start[:, np.unique(seen.truth)] if classify else start
        # LightGBM keeps one score for two classes: the log-odds of the second.
        start = start[:, 1] - start[:, 0] if start.shape[1] == 2 else start.squeeze()
        booster.fit(np.hstack([terms, own]), seen.truth, sample_weight=seen.weights, init_score=start)
        return replace(self, trees=True, booster=booster)

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        if not self.columns:
            return self.base.correct(prediction, X)
        own, scores = self.linear.scores(self.base.scores(prediction), terms := self._terms_of(X))
        if self.booster is not None:
            added = self.booster.booster_.predict(np.hstack([terms, own]), raw_score=True, num_threads=1)
            added = added.reshape(len(scores), -1)
            scores[:, getattr(self.booster, "classes_", [0])[-added.shape[1] :]] += added
        if scores.shape[1] == 1:
            return self.base.bounded(scores[:, 0] if self.linear.floor is None else np.exp(scores[:, 0]))
        if prediction.probabilities is None:
            return Prediction(scores.argmax(axis=1))
        return decided(softmax(scores, axis=1))

    def _terms_of(self, X: Features) -> np.ndarray:
        if X is None:
            raise InputError(f"This fix needs the column {listing(self.columns)}. Pass the rows as X.")
        frame = with_columns(X, list(self.columns)) if hasattr(X, "columns") else as_frame(X)
        if missing := [name for name in self.columns if name not in frame]:
            raise InputError(f"This fix needs the column {listing(missing)}. Pass X as it was evaluated.")
        return self._terms(frame, _dense(self.encoder.transform(frame[list(self.columns)])))

    def _terms(self, frame: pd.DataFrame, encoded: np.ndarray) -> np.ndarray:
        terms: list[Any] = [np.ones(len(encoded)), encoded.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)]
        terms += [to_numbers(frame[name]) >= cut for name, cut in self.cuts]
        for name in dict(self.words):
            openings = [normalize("NFKC", text[:MAX_CHARACTERS].lower()) for text in to_texts(frame[name]).tolist()]
            terms += [_has_word(openings, word) for column, word in self.words if column == name]
        # The splines come last. Each of their terms is a ramp that rises by 1 between two knots.
        for place, knots in self.knots.items():
            terms.append(((encoded[:, [place]] - knots[:-1]) / np.diff(knots)).clip(0, 1) - 0.5)
        return np.column_stack(terms)


def _dense(encoded: Any) -> np.ndarray:
    return encoded.toarray() if sparse.issparse(encoded) else encoded


@dataclass(frozen=True, eq=False)
class _LinearForClasses:
    slopes: np.ndarray
    offsets: np.ndarray

    def scores(self, recalibrated: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits before and after the correction."""
        own = recalibrated - recalibrated.mean(axis=1, keepdims=True)
        return own, (1 + terms @ self.slopes)[:, None] * own + terms @ self.offsets


@dataclass(frozen=True, eq=False)
class _LinearForNumbers:
    """Adds to a number. Under a deviance it multiplies: scores are then logarithms, of at least `floor`."""

    floor: float | None
    center: float = 0.0
    spread: float = 1.0
    regressor: Any = None

    @classmethod
    def of(cls, recalibrated: np.ndarray, seen: PredictedRows, terms: np.ndarray) -> "_LinearForNumbers":
        objective = seen.data.metric.objective
        unfitted = cls(objective.floor if isinstance(objective, Deviance) else None)
        own = unfitted._linked(recalibrated)[:, 0]
        linear = replace(unfitted, center=own.mean(), spread=own.std() or 1, regressor=fitted_for(Ridge(10), objective))
        target, weights = seen.truth - own, seen.weights
        if isinstance(objective, Deviance):
            # A fit to the ratios with these weights is the same as one with the predictions as an offset.
            target, weights = seen.truth / np.exp(own), weights * np.exp((2 - objective.power) * own)
        linear.regressor.fit(linear._design(own[:, None], terms), target, sample_weight=weights / weights.mean())
        return linear

    def scores(self, recalibrated: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores before and after the correction."""
        own = self._linked(recalibrated)
        change = self.regressor.predict(self._design(np.nan_to_num(own), terms))[:, None]
        return own, own + (change if self.floor is None else np.log(change))

    def _linked(self, values: np.ndarray) -> np.ndarray:
        return values if self.floor is None else np.log(values.clip(self.floor))

    def _design(self, own: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return np.hstack([terms, terms * (own - self.center) / self.spread])


def fit_correcting_model(seen: PredictedRows, binned: BinnedRows | None = None, base: Any = None) -> CorrectingModel:
    """Choose the terms on these rows, and fit the linear correction. `binned` and `base` save working those out."""
    base = base or fit_recalibration(seen)
    clues = find_clues(seen, base.scores(seen.prediction), binned or BinnedRows.of(seen))
    return CorrectingModel(
        columns=list(dict.fromkeys(name for clue in clues for name in clue.columns)),
        cuts=tuple(dict.fromkeys((clue.columns[0], clue.cut) for clue in clues if clue.cut is not None)),
        words=tuple(dict.fromkeys((clue.columns[0], clue.word) for clue in clues if clue.word is not None)),
        blamed=_blamed(clues) if clues else "",
    ).refit(seen, base)


def _blamed(clues: Sequence[Clue]) -> str:
    best = max(clues, key=lambda clue: clue.worth)
    main = (clue for clue in clues if clue is best or clue.worth >= BLAMED_SHARE * abs(best.worth))
    names = dict.fromkeys(_spelled(name, clue.word) for clue in main for name in clue.columns)
    twins = [_spelled(name) for name in best.twins if _spelled(name) not in names]
    return listing(names) + (f" (or {' or '.join(twins)}, which would explain nearly as much)" if twins else "")


def _has_word(openings: Sequence[str], word: str) -> list[bool]:
    """As `Texts` would say, but it splits only the parts of a text that have the word's letters."""
    return [
        word in text and any(word in split_words(part, apostrophes=True) for part in text.split() if word in part)
        for text in openings
    ]


def _spelled(column: Any, word: str | None = None) -> str:
    name = column if isinstance(column, str) else f"x{column}"
    return name if word is None else f'"{word}" in {name}'


@dataclass(frozen=True, eq=False)
class QuickBlend(Correction):
    """The weighted mean with a quick model, "linear" or "boosting", which has this `weight`."""

    model: str
    weight: float = 1.0
    ignore: Sequence[Any] = ()
    pipeline: Any = field(default=None, repr=False)
    classes: int = field(default=0, repr=False)
    least: float = field(default=-np.inf, repr=False)

    learned = True

    @property
    def title(self) -> str:
        if self.weight == 1:
            return f"Replace the model with a quick {self.model} model"
        return f"Blend with a quick {self.model} model, at {self.weight:.0%}"

    def refit(self, seen: PredictedRows, encoded: Any = None) -> Self:
        """Given the rows already `encoded`, it holds only the pipeline's last step, and predicts only such rows."""
        data, X = seen.data, take(seen.data.X, seen.rows) if encoded is None else encoded
        settings: dict[str, Any] = {**_QUICK_TREES, "n_jobs": 1} if self.model == "boosting" else {}
        pipeline = fitted_for(build(self.model, data.task, ignore=self.ignore, **settings), data.metric.objective)
        pipeline = seeded(pipeline if encoded is None else pipeline[1:], 0)
        # A quick model that stops short is judged by its score like any other.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pipeline.fit(X, seen.truth, **fit_arguments(pipeline, None if data.weights is None else seen.weights))
        # Amounts stay amounts, and some scores take their logarithm.
        least = 0.0 if seen.truth.min() >= 0 else -np.inf
        return replace(self, pipeline=pipeline, classes=len(data.target.classes), least=least)

    def cross_predict(self, trial: CrossFit) -> Prediction:
        """Reading texts or pictures takes longer than the fit. So unless that needs targets, the folds share it."""
        data, kinds = trial.rows.data, kinds_of(trial.rows.data)
        frame: Any = data.frame
        levels = (len(to_labels(frame[name])[1]) for name, kind in kinds.items() if kind == Kind.CATEGORY)
        if not {Kind.TEXT, Kind.IMAGE} & set(kinds.values()) or max(levels, default=0) > MAX_LEVELS:
            return trial.joined([self.refit(seen).predict(take(held.data.X, held.rows)) for seen, held in trial.pairs])
        encoded = Columns(ignore=self.ignore).fit_transform(take(data.X, trial.rows.rows))

        def part(rows: PredictedRows) -> Any:
            return encoded[np.searchsorted(trial.rows.positions, rows.positions)]

        return trial.joined([self.refit(seen, part(seen)).predict(part(held)) for seen, held in trial.pairs])

    def predict(self, X: Features) -> Prediction:
        """The quick model's own predictions."""
        if X is None:
            raise InputError("This fix needs the rows' columns. Pass them as X.")
        # LightGBM makes up names for an array's columns, and scikit-learn then warns that new rows lack them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if not self.classes:
                return Prediction(self.pipeline.predict(X).clip(self.least))
            known = self.pipeline.predict_proba(X)
        table = np.zeros((len(known), self.classes))
        table[:, self.pipeline.classes_] = known
        return decided(table)

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return blended(prediction, self.predict(X), self.weight)
