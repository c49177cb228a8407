"""Early stopping that needs no `eval_set` from outside."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from trynext.data.frames import Features, take
from trynext.pipelines.parts import Estimator, core, core_prefix, library_of
from trynext.pipelines.routing import checked_weights, fit_arguments
from trynext.pipelines.wrapper import Wrapper
from trynext.problem.folds import spread_order
from trynext.problem.problem import arguments_at
from trynext.problem.target import Target

# Enough rows for a steady stopping point, and few enough that the model hardly misses them.
SHARE = 0.15
# For an argument that has a value for each row, the name under which each library takes the stopping rows' values.
FOR_STOPPING_ROWS = {
    "xgboost": {"sample_weight": "sample_weight_eval_set", "base_margin": "base_margin_eval_set"},
    "lightgbm": {"sample_weight": "eval_sample_weight", "init_score": "eval_init_score"},
}
_POOL_COLUMNS = ("cat_features", "text_features", "embedding_features")


class EarlyStopping(Wrapper):
    """Fit a booster on most of the rows, and give it the others as its `eval_set`.

    Parameters
    ----------
    estimator : estimator
        A booster with its own rule for stopping, or a pipeline that ends in one. The fitted copy is `estimator_`.
    share : float, default 0.15
        The share of the rows to hold out. They keep the balance of the classes, or are whole `groups` if `fit` gets
        any.
    shuffle : bool, default True
        If False, the last rows are held out.
    eval_metric : str or callable, optional
        LightGBM's `fit` argument of that name.
    random_state : int, default 0
        The seed.

    Examples
    --------
    >>> import numpy as np
    >>> from xgboost import XGBRegressor
    >>> from trynext.models import EarlyStopping
    >>> X, noise = np.random.default_rng(0).normal(size=(2, 100, 1))
    >>> booster = XGBRegressor(n_estimators=500, early_stopping_rounds=3, n_jobs=1)
    >>> EarlyStopping(booster).fit(X, noise.ravel()).estimator_.best_iteration < 100
    True
    """

    def __init__(
        self,
        estimator: Any,
        share: float = SHARE,
        shuffle: bool = True,
        eval_metric: Any = None,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.share = share
        self.shuffle = shuffle
        self.eval_metric = eval_metric
        self.random_state = random_state

    def fit(self, X: Features, y: Any, sample_weight: Any = None, groups: Any = None, **arguments: Any) -> Self:
        (X, y), prefix = indexable(X, column_or_1d(y, warn=True)), core_prefix(self.estimator)
        if len(y) < 2:
            raise ValueError(f"Early stopping needs two or more rows with a target: n_samples={len(y)}.")
        if sample_weight is not None:
            arguments |= fit_arguments(self.estimator, checked_weights(sample_weight, len(y)))
        if self.eval_metric is not None:
            arguments = {f"{prefix}eval_metric": self.eval_metric} | arguments
        if not {f"{prefix}eval_set", f"{prefix}eval_X"} & arguments.keys():
            held = self._held_out(y, groups)
            train, stop = np.flatnonzero(~held), np.flatnonzero(held)
            of_stop = {
                name.removeprefix(prefix): value for name, value in arguments_at(arguments, stop, len(y)).items()
            }
            X_stop, y_stop = take(X, stop), y[stop]
            X, y, arguments = take(X, train), y[train], arguments_at(arguments, train, len(y))
            for_eval = _eval_arguments(
                core(self.estimator), self._transformed(X_stop, X, y, arguments), y_stop, of_stop
            )
            arguments = {prefix + name: value for name, value in for_eval.items()} | arguments
        with warnings.catch_warnings():
            # LightGBM 4.7 offers `eval_y` instead, but does not encode its labels as it does those of `y`.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            self.estimator_ = clone(self.estimator).fit(X, y, **arguments)
        return self

    def _held_out(self, y: np.ndarray, groups: Any) -> np.ndarray:
        if classify := is_classifier(self.estimator):
            check_classification_targets(y)
        codes, classes = pd.factorize(y)
        groups = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        order = np.arange(len(y))
        if self.shuffle:
            target = Target("classification" if classify else "regression", y, codes, classes)
            order = spread_order(order, target, groups, None, self.random_state)
        held = np.zeros(len(y), dtype=bool)
        held[order[-max(1, int(self.share * len(y))) :]] = True
        if groups is not None and (whole := np.isin(groups, groups[held])).mean() <= 0.5:
            held = whole
        # Boosters refuse an `eval_set` with a class that they have not trained on.
        return held & np.isin(codes, codes[~held]) if classify else held

    def _transformed(self, X_stop: Features, X: Features, y: np.ndarray, arguments: dict[str, Any]) -> Features:
        """A pipeline does not transform an `eval_set`, so its transformers are fitted here too, for that alone."""
        if not isinstance(self.estimator, Pipeline):
            return X_stop
        last = self.estimator.steps[-1][0]
        own = {name: value for name, value in arguments.items() if not name.startswith(f"{last}__")}
        return clone(self.estimator).set_params(**{last: "passthrough"}).fit(X, y, **own).transform(X_stop)


def _eval_arguments(model: Estimator, X: Features, y: np.ndarray, arguments: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `model.fit` that make these rows its `eval_set`."""
    library = library_of(model)
    if library == "catboost":
        from catboost import Pool

        columns = {name: arguments.get(name, model.get_params().get(name)) for name in _POOL_COLUMNS}
        return {
            "eval_set": Pool(X, y, weight=arguments.get("sample_weight"), baseline=arguments.get("baseline"), **columns)
        }
    names = FOR_STOPPING_ROWS.get(library, {})
    by_row = {names[name]: [value] for name, value in arguments.items() if name in names}
    return {"eval_set": [(X, y)]} | by_row | ({"verbose": False} if library == "xgboost" else {})
