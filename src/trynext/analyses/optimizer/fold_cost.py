"""A model's own cost on the training rows of one fold, at its weights or at those of any other fit."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import logit
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline

from trynext.data.frames import Features, take
from trynext.engine.fitting import isolated
from trynext.engine.preparing import Preparer, recording
from trynext.engine.trial import Outcome
from trynext.introspection.objectives import Point, objective_of
from trynext.pipelines.parts import Estimator, signature, split

# Linear weights represent a rival if they leave at most this share of the variance of its outputs on new rows.
UNEXPLAINED = 0.02
_EXACT = 1e-8
# A rival's weights are rescaled by factors from exp(-_SCALES) to exp(_SCALES).
_SCALES = 8.0
# J is flat near its minimum, so this error in the log of the factor changes it by about a millionth.
_SCALE_TOLERANCE = 3e-3


def fitted_core(fitted: Estimator) -> Estimator:
    """The fitted model at the end of all pipelines and wrappers."""
    if isinstance(fitted, Pipeline):
        return fitted_core(fitted[-1])
    inner = [vars(fitted)[name] for name in ("regressor_", "best_estimator_", "estimator_") if name in vars(fitted)]
    return fitted_core(inner[0]) if inner else fitted


class FoldCost:
    """The model's cost J on one fold. `home` is an outcome of the model that kept its fitted estimators."""

    def __init__(self, home: Outcome, fold: int) -> None:
        self.problem, self.fold = home.problem, fold
        self.steps = [step for _, step in split(home.trial.estimator)[0]]
        with isolated(), recording():
            self.prepared = Preparer(self.problem).prepare(home.trial, fold, self.steps)
        final = split(home.fits[fold].fitted)[1]
        self.model = fitted_core(final)
        self.transformer = final.transformer_ if isinstance(final, TransformedTargetRegressor) else None
        rows = self.prepared.rows
        targets = self._in_own_units(self.problem.target.labels[rows])
        self.objective = objective_of(self.model, targets, self.problem.weights_at(rows))

    @property
    def is_network(self) -> bool:
        return hasattr(self.model, "coefs_")

    @property
    def training_matrix(self) -> Features:
        X = self.prepared.train
        return X.astype(float, copy=False) if sparse.issparse(X) else np.asarray(X, dtype=float)

    def cost(self, outcome: Outcome) -> float:
        """J at that fit's weights: infinite if it failed, and NaN if it has none that this model could take."""
        if outcome.fits[self.fold].error:
            return np.inf
        point = self.point(outcome)
        return np.nan if point is None else self.objective.at(point)

    def rescaled_cost(self, point: Point) -> float:
        """The least J over multiples of a classifier's weights, all of which make the same decisions."""
        if self.is_network or not is_classifier(self.model):
            return self.objective.at(point)
        least = minimize_scalar(
            lambda power: self.objective.at(point.times(np.exp(power))),
            bounds=(-_SCALES, _SCALES),
            options={"xatol": _SCALE_TOLERANCE},
        )
        return min(float(least.fun), self.objective.at(point))

    def point(self, outcome: Outcome) -> Point | None:
        """That fit as weights of this model, or None if no weights of this model predict as it does."""
        fitted, prepared = outcome.fits[self.fold].fitted, self.prepared
        model = fitted_core(fitted)
        same = signature([step for _, step in split(outcome.trial.estimator)[0]]) == signature(self.steps)
        with isolated(), recording():
            if same:
                train, test = (self._outputs(split(fitted)[1], X) for X in (prepared.train, prepared.test))
            else:
                sides = prepared.rows, self.problem.folds[self.fold].test
                train, test = (self._outputs(fitted, take(self.problem.X, rows)) for rows in sides)
            if train is None or test is None or train.shape != self.objective.targets.shape:
                return None
            if self.is_network and hasattr(model, "coefs_"):
                if [layer.shape[1] for layer in model.coefs_] != [layer.shape[1] for layer in self.model.coefs_]:
                    return None
                return Point(train, np.concatenate([layer.ravel() for layer in model.coefs_]), np.zeros(0))
            return (self._own_weights(model, train) if same else None) or self._nearest_weights(train, test, same)

    def _own_weights(self, model: Estimator, outputs: np.ndarray) -> Point | None:
        coef = getattr(model, "coef_", None)
        if coef is None:
            return None
        weights = np.atleast_2d(coef.toarray() if hasattr(coef, "toarray") else coef)
        if weights.shape != (outputs.shape[1], np.shape(self.prepared.train)[1]):
            return None
        rest = outputs - self.training_matrix @ weights.T
        intercept = rest.mean(axis=0)
        held = np.abs(rest - intercept * self._has_intercept).max() <= 1e-4 * (1 + np.abs(outputs).max())
        return Point(outputs, weights.ravel(), intercept) if held else None

    def _nearest_weights(self, train: np.ndarray, test: np.ndarray, same: bool) -> Point | None:
        """Least-squares weights that mimic a rival. They exist if its columns are a linear map of the model's own."""
        prepared = self.prepared
        X = prepared.train if same else prepared.as_new(self.problem.X, prepared.rows)
        line = LinearRegression(fit_intercept=self._has_intercept, tol=_EXACT).fit(X, train)
        if np.mean((line.predict(prepared.test) - test) ** 2) > UNEXPLAINED * train.var(axis=0).mean() + _EXACT:
            return None
        return Point(line.predict(prepared.train), line.coef_.ravel(), np.ravel(line.intercept_))

    @property
    def _has_intercept(self) -> bool:
        return getattr(self.model, "fit_intercept", True)

    def _in_own_units(self, values: np.ndarray) -> np.ndarray:
        return values if self.transformer is None else np.ravel(self.transformer.transform(values.reshape(-1, 1)))

    def _outputs(self, fitted: Estimator, X: Features) -> np.ndarray | None:
        """What the model's last layer would have to give, to predict as `fitted` does."""
        if self.problem.task == "regression":
            outputs = self._in_own_units(np.asarray(fitted.predict(X), dtype=float))
            outputs = np.log(outputs) if self.objective.logarithmic else outputs
        elif hasattr(fitted, "decision_function") and not hasattr(split(fitted)[1], "threshold"):
            outputs = fitted.decision_function(X)
        elif hasattr(fitted, "predict_proba") and not hasattr(split(fitted)[1], "threshold"):
            probabilities = np.clip(fitted.predict_proba(X).astype(float), 1e-15, 1 - 1e-15)
            outputs = logit(probabilities[:, 1]) if probabilities.shape[1] == 2 else np.log(probabilities)
        else:
            return None
        outputs = np.asarray(outputs, dtype=float).reshape(len(outputs), -1)
        return outputs if np.isfinite(outputs).all() else None
