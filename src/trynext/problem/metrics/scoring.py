"""Turns the `scoring` keyword into a metric."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer, get_scorer_names

from trynext.data.frames import Features
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.metrics import standard
from trynext.problem.metrics.amounts import amount_metric, amount_name
from trynext.problem.metrics.cost_sensitive import cost_sensitive_kind, cost_sensitive_metric
from trynext.problem.metrics.row_costs import RowCost
from trynext.problem.metrics.standard import (
    YOUR_SCORE,
    FromConfusion,
    FromRanking,
    MeanLoss,
    Metric,
    RSquared,
    Scorer,
    ratio,
)
from trynext.problem.options import Task
from trynext.problem.prediction import Prediction
from trynext.problem.target import MAX_CLASS_CODES, Target, as_vector, detect_task

# With fewer rows, a test fold is too small to have a spread of its own for R² to divide by.
MIN_ROWS_FOR_R2 = 50

ALIASES = {
    "auc": "roc_auc",
    "fpr": "neg_false_positive_rate",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
}
_AMOUNTS = ("poisson", "gamma", "tweedie:1.5", "quantile:0.9")
_FOR_NUMBERS = re.compile(r"^r2$|_error$|^explained_variance$")
_FOR_CLASSES = re.compile(r"accuracy|log_loss|matthews|roc_auc_ov|_(macro|micro|weighted)$")
_BY_CLASS = re.compile(r"(precision|recall|f(\d+(?:\.\d+)?))(?:_(macro|micro|weighted))?")


def default_scoring(target: Target, timed: bool = False) -> str:
    if target.task == "classification":
        return "roc_auc" if len(target.classes) == 2 else "accuracy"
    if timed:
        return "neg_mean_absolute_error"
    return "r2" if len(target.values) >= MIN_ROWS_FOR_R2 else "neg_root_mean_squared_error"


def metric_for(scoring: Any, target: Target, X: Features = None) -> Metric:
    """A name (scikit-learn's, with or without `neg_`, or an F-beta such as "f2"), a scorer, or a metric.

    `X` has the columns that costs may come from.
    """
    if isinstance(scoring, Metric):
        return scoring.on(X) if isinstance(scoring, RowCost) and X is not None else scoring
    if amount := amount_name(scoring):
        return amount_metric(amount, target)
    if callable(scoring):
        return Scorer(getattr(scoring, "__name__", None) or repr(scoring), YOUR_SCORE, None, scoring)
    if not isinstance(scoring, str):
        raise InputError("scoring must be one name or one scorer. To compare several scores, call once for each.")
    if kind := cost_sensitive_kind(scoring):
        return cost_sensitive_metric(kind, scoring, target, X)
    for_classes, for_numbers = _for_classes(target), _for_numbers()
    names, name = {*for_classes, *for_numbers, *get_scorer_names()}, _full_name(scoring)
    by_class = _BY_CLASS.fullmatch(name)
    own = for_classes if target.task == "classification" else for_numbers
    if name in own:
        return own[name]
    if by_class and target.task == "classification":
        return _by_class(by_class, target)
    if by_class or name in for_classes or name in for_numbers:
        named = f"two classes, or a class named with {keyword('positive')}"
        hint = named if name in for_classes and len(target.classes) else None
        raise InputError(
            f'The score "{scoring}" does not fit this target, which is for {hint or target.task}. '
            f'Use "{default_scoring(target)}", or say what the target is with {keyword("task")}.'
        )
    if name not in names:
        raise InputError(f'There is no score named "{scoring}". {did_you_mean(name, sorted({*names, *_AMOUNTS}))}')
    label = name.replace("neg_", "minus ").replace("_", " ")
    return Scorer(name, label, 0.0 if name.startswith("neg_") else None if "ratio" in name else 1.0, get_scorer(name))


def _full_name(scoring: str) -> str:
    name = scoring.strip().lower().replace("-", "_")
    return ALIASES.get(name, f"neg_{name}" if f"neg_{name}" in {*get_scorer_names(), *ALIASES.values()} else name)


def task_for(scoring: Any, y: Any) -> Task:
    """Whole numbers can be classes or a quantity. A score that suits only one of them settles it."""
    if amount_name(scoring) and pd.Series(as_vector(y, "The target")).dropna().infer_objects().dtype.kind in "iufb":
        return "regression"
    task, name = detect_task(y), _full_name(scoring) if isinstance(scoring, str) else ""
    for_numbers, for_classes = _FOR_NUMBERS.search(name), _FOR_CLASSES.search(name)
    if not (for_numbers if task == "classification" else for_classes):
        return task
    levels = pd.Series(as_vector(y, "The target")).dropna().infer_objects().unique()
    if levels.dtype.kind not in "iuf" or not 2 < len(levels) <= MAX_CLASS_CODES or (levels != levels.round()).any():
        return task
    return "regression" if for_numbers else "classification"


def checked_goal(goal: float | None, metric: Metric) -> float | None:
    """A goal for a loss may be given as the loss, with no minus sign."""
    best = metric.best
    if goal is None or best is None or goal <= best:
        return goal
    if best == 0:
        return -goal
    raise InputError(
        f"The goal {goal:g} is above the best possible {metric.label}, {best:g}. Give it as a share, such as 0.95."
    )


def companions(target: Target) -> list[Metric]:
    """The usual scores for this kind of target, which a report shows beside the chosen one."""
    if target.task == "regression":
        names = ["r2", "mae", "mse", "rmse"]
    elif len(target.classes) == 2:
        names = ["roc_auc", "accuracy", "precision", "recall", "f1", "fpr", "average_precision", "log_loss"]
    else:
        names = ["accuracy", "precision_macro", "recall_macro", "f1_macro", "log_loss"]
    return [metric_for(name, target) for name in names]


def _for_numbers() -> dict[str, Metric]:
    found = [
        RSquared("r2", "R²", 1.0),
        MeanLoss("neg_mean_absolute_error", "minus MAE", 0.0, _absolute),
        MeanLoss("neg_mean_squared_error", "minus MSE", 0.0, _squared),
        MeanLoss("neg_root_mean_squared_error", "minus RMSE", 0.0, _squared, root=True),
        MeanLoss("neg_mean_absolute_percentage_error", "minus MAPE", 0.0, _relative),
    ]
    return {metric.name: metric for metric in found}


def _for_classes(target: Target) -> dict[str, Metric]:
    classes = len(target.classes)
    every = tuple(range(classes))
    chosen = every if target.positive is None else (target.positive,)
    found = [
        FromConfusion("accuracy", "accuracy", 1.0, _accuracy, classes),
        FromConfusion("balanced_accuracy", "balanced accuracy", 1.0, _balanced_accuracy, classes),
        FromConfusion("matthews_corrcoef", "Matthews correlation", 1.0, _matthews, classes),
        FromConfusion(
            "neg_false_positive_rate", "minus false-positive rate", 0.0, partial(_false_alarms, chosen), classes
        ),
        FromRanking("roc_auc", "ROC AUC", 1.0, standard.roc_auc, chosen),
        FromRanking("roc_auc_ovr", "ROC AUC, each class against the rest", 1.0, standard.roc_auc, every),
        FromRanking("average_precision", "average precision", 1.0, standard.average_precision, chosen),
        MeanLoss("neg_log_loss", "minus log loss", 0.0, _log_loss, probabilistic=True),
        MeanLoss("neg_brier_score", "minus Brier score", 0.0, _brier, probabilistic=True),
    ]
    return {metric.name: metric for metric in found}


def _by_class(match: re.Match[str], target: Target) -> Metric:
    name, kind, beta, average = match[0], match[1], match[2], match[3]
    if average is None and target.positive is None:
        raise InputError(
            f'The score "{name}" is for two classes, and the target has {len(target.classes)}. '
            f'Use "{name}_macro", or name the class of interest with {keyword("positive")}.'
        )
    recall_share = 0.0 if kind == "precision" else 1.0 if kind == "recall" else 1 - 1 / (1 + float(beta) ** 2)
    label = (kind.upper() if beta else kind) + (f" ({average})" if average else "")
    formula = partial(_f_score, recall_share, average or target.positive)
    return FromConfusion(name, label, 1.0, _accuracy if average == "micro" else formula, len(target.classes))


def _f_score(
    recall_share: float, average: Any, hits: np.ndarray, true: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """F-beta, with recall_share = beta² / (1 + beta²). Precision is the case 0, and recall the case 1."""
    scores = ratio(hits, recall_share * true + (1 - recall_share) * predicted)
    if average == "macro":
        return scores.sum(-1) / (true + predicted > 0).sum(-1)
    return (scores * true).sum(-1) / true.sum(-1) if average == "weighted" else scores[..., average]


def _accuracy(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return hits.sum(-1) / true.sum(-1)


def _balanced_accuracy(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return ratio(hits, true).sum(-1) / (true > 0).sum(-1)


def _matthews(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    spreads = [np.maximum(side.sum(-1) ** 2 - (side**2).sum(-1), 0) for side in (true, predicted)]
    return ratio(hits.sum(-1) * true.sum(-1) - (true * predicted).sum(-1), np.sqrt(spreads[0] * spreads[1]))


def _false_alarms(chosen: tuple[int, ...], hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return -ratio(predicted - hits, true.sum(-1, keepdims=True) - true)[..., list(chosen)].mean(-1)


def _absolute(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    return np.abs(truth - prediction.values)


def _squared(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    return (truth - prediction.values) ** 2


def _relative(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    return _absolute(truth, prediction) / np.maximum(np.abs(truth), np.finfo(float).eps)


def _probabilities(prediction: Prediction) -> np.ndarray:
    if prediction.probabilities is None:
        raise ValueError("this score needs probabilities, and the model has no predict_proba")
    return prediction.probabilities


def _log_loss(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    probabilities = _probabilities(prediction)
    tiny = np.finfo(probabilities.dtype).eps
    return -np.log(np.clip(probabilities[np.arange(len(truth)), truth], tiny, 1 - tiny), dtype=float)


def _brier(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    probabilities = _probabilities(prediction)
    squares = (probabilities**2).sum(axis=1) - 2 * probabilities[np.arange(len(truth)), truth] + 1
    return squares / 2 if probabilities.shape[1] == 2 else squares
