"""Boosting and forests: the first trees of the largest model are the smaller models."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import is_classifier

from trynext.data.frames import Features
from trynext.engine.predicting import from_probabilities
from trynext.engine.preparing import Preparer, private
from trynext.engine.shortcuts.growing import Stages, averaged, both_classes, grow_forest, grow_lightgbm, summed
from trynext.engine.shortcuts.pipeline_parts import PipelineParts, is_count, same_input
from trynext.engine.shortcuts.shared import PlainSeconds, SharedFold, Stopwatch, dense
from trynext.engine.trial import Fit, Trial
from trynext.models.labels import EncodedLabels
from trynext.pipelines.parts import Estimator, is_familiar
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem


def _forest(model: Estimator, X: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
    return averaged(model.estimators_, X, counts)


def _staged(model: Estimator, X: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
    if counts[0] >= _rounds(model, counts[-1] + 1):
        whole = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)
        yield from (whole for _ in counts)
        return
    stages = model.staged_predict_proba(X) if hasattr(model, "classes_") else model.staged_predict(X)
    outputs = np.zeros(0)
    for count in range(1, counts[-1] + 1):
        # A model that stopped early would have stopped there under any higher limit.
        outputs = next(stages, outputs)
        if count in counts:
            yield outputs.copy()


def _lightgbm(model: Estimator, X: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
    return summed(model.booster_, hasattr(model, "classes_"), X, counts)


def _xgboost(model: Estimator, X: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
    from xgboost import DMatrix

    # The booster keeps its margins for a matrix, and adds only the trees that it has not yet seen.
    matrix = DMatrix(X, missing=model.missing, enable_categorical=model.enable_categorical, nthread=1)
    for count in counts:
        outputs = model.get_booster().predict(matrix, iteration_range=(0, count))
        yield both_classes(outputs) if hasattr(model, "classes_") and outputs.ndim == 1 else outputs


@dataclass(frozen=True)
class _TreeModel:
    """`count` is the setting that counts trees. `harmless` ones leave each tree independent of that count.

    `stages` reads a fitted estimator. `grow` does without the estimator, or declines.
    """

    count: str
    stages: Callable[[Estimator, Features, Sequence[int]], Iterator[np.ndarray]]
    grow: Callable[[SharedFold, Sequence[int]], Stages | None] | None
    harmless: frozenset[str]


_ANY = "random_state n_jobs max_depth class_weight learning_rate"
_TREE = (
    f"{_ANY} criterion min_samples_split min_samples_leaf min_weight_fraction_leaf max_features max_leaf_nodes "
    "min_impurity_decrease ccp_alpha monotonic_cst"
)
_STOPPING = "loss validation_fraction n_iter_no_change tol"
_BOOSTER = f"{_ANY} subsample colsample_bytree min_child_weight reg_alpha reg_lambda max_bin importance_type verbosity"
_FORESTS = (
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
)
_GRADIENT_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM_BOOSTING = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_KINDS = {
    key: _TreeModel(count, stages, grow, frozenset([count, *harmless.split()]))
    for keys, count, stages, grow, harmless in (
        (_FORESTS, "n_estimators", _forest, grow_forest, f"{_TREE} bootstrap max_samples"),
        (_GRADIENT_BOOSTING, "n_estimators", _staged, None, f"{_TREE} {_STOPPING} subsample alpha"),
        (
            _HISTOGRAM_BOOSTING,
            "max_iter",
            _staged,
            None,
            f"{_TREE} {_STOPPING} early_stopping l2_regularization max_bins categorical_features quantile",
        ),
        (
            ("LGBMClassifier", "LGBMRegressor"),
            "n_estimators",
            _lightgbm,
            grow_lightgbm,
            f"{_BOOSTER} num_leaves min_child_samples min_split_gain subsample_freq extra_trees verbose is_unbalance "
            "scale_pos_weight objective deterministic force_col_wise force_row_wise min_data_in_bin",
        ),
        (
            ("XGBClassifier", "XGBRegressor"),
            "n_estimators",
            _xgboost,
            None,
            f"{_BOOSTER} gamma max_leaves grow_policy colsample_bylevel colsample_bynode scale_pos_weight tree_method "
            "enable_categorical eval_metric max_delta_step objective",
        ),
    )
    for key in keys
}
# With any other objective, the sum of the trees is not the output, or not the log-odds.
_OBJECTIVES = {
    "regression": (None, "regression", "regression_l1", "l1", "l2", "huber", "reg:squarederror", "reg:absoluteerror"),
    "classification": (None, "binary", "multiclass", "binary:logistic", "multi:softprob"),
}
# XGBoost's own default is None.
_DEFAULT_COUNT = 100


class TreeCounts:
    share = 0.02

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        parts = PipelineParts.of(trial)
        kind, model = _KINDS.get(parts.kind), parts.model
        if kind is None or not (is_count(_count(trial)) and parts.changes_only(kind.harmless) and is_familiar(model)):
            return None
        suits = is_classifier(model) == (problem.task == "classification")
        known = suits and getattr(model, "objective", None) in _OBJECTIVES[problem.task]
        return (parts.key(kind.count), same_input(trial)) if known else None

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        largest = max(trials, key=_count)
        shared = SharedFold(preparer, largest, fold)
        grow, watch = _KINDS[shared.parts.kind].grow, Stopwatch()
        stages, grown = grow(shared, sorted(set(map(_count, trials)))) if grow else None, _count(largest)
        if stages is None and (len(trials) > 1 or shared.parts.kind in _HISTOGRAM_BOOSTING):
            stages, grown = _fitted_stages(shared, grown)
        if stages is None:
            return {}
        seconds = watch.seconds

        def predict(X: Features, some: Sequence[Trial]) -> list[Prediction]:
            counts = sorted({_count(trial) for trial in some})
            outputs = dict(zip(counts, stages(X, counts), strict=True))
            if shared.problem.task == "regression":
                return [shared.numbers(outputs[_count(trial)]) for trial in some]
            known = np.unique(shared.y)
            return [from_probabilities(outputs[_count(trial)], known, shared.problem) for trial in some]

        def cost(trial: Trial, predict_seconds: float) -> PlainSeconds:
            share = min(1, _count(trial) / grown)
            return PlainSeconds(share * seconds, share * predict_seconds)

        return shared.fits(trials, predict, cost)


def grows_quickly(trial: Trial) -> bool:
    """Whether this trial gains from the shortcut even with no other to share it."""
    kind = PipelineParts.of(trial).kind
    return kind in _HISTOGRAM_BOOSTING or (kind in _KINDS and _KINDS[kind].grow is not None)


def _fitted_stages(shared: SharedFold, most: int) -> tuple[Stages | None, int]:
    """The stages of the estimator's own fit, and how many rounds it ran."""
    parts, train = shared.parts, shared.prepared.train
    used = _splittable(parts.model, train) if parts.kind in _HISTOGRAM_BOOSTING else None

    def narrowed(X: Features) -> Features:
        return private(X, parts.model) if used is None else X[:, used] if isinstance(X, np.ndarray) else X.iloc[:, used]

    fitted, _ = shared.fit_model(parts.final if type(parts.final) is EncodedLabels else parts.model, narrowed(train))
    model, stages = fitted.estimator_ if type(fitted) is EncodedLabels else fitted, _KINDS[parts.kind].stages
    # LightGBM drops a round that finds no split, so its trees may no longer be numbered as the rounds were.
    if stages is _lightgbm and model.booster_.current_iteration() < most:
        return None, most
    return (lambda X, counts: stages(model, narrowed(X), counts)), _rounds(model, most)


def _rounds(model: Estimator, default: int) -> int:
    return getattr(model, "n_estimators_", getattr(model, "n_iter_", default))


def _splittable(model: Estimator, X: Features) -> np.ndarray | None:
    """Marks the columns that histogram boosting could split on, or None if it must be given them all.

    It builds a histogram of every column at every node, also of a rare category's flag that could not fill a leaf.
    """
    leaf, values = model.min_samples_leaf, dense(X) if isinstance(X, np.ndarray | pd.DataFrame) else None
    by_position = model.monotonic_cst is not None or not isinstance(model.categorical_features, str | None)
    if values is None or by_position or model.max_features != 1 or not is_count(leaf):
        return None
    # If fewer than `leaf` rows differ from some value, that value is the median of any `2 * leaf` rows.
    used = (values != np.median(values[: 2 * leaf], axis=0)).sum(axis=0) >= leaf
    # The root's gradients are summed from the first column's histogram, and another's would round differently.
    used[:1] = True
    return None if used.all() else used


def _count(trial: Trial) -> int:
    parts = PipelineParts.of(trial)
    kind = _KINDS[parts.kind]
    count = getattr(parts.model, kind.count)
    return _DEFAULT_COUNT if count is None and kind.stages is _xgboost else count
