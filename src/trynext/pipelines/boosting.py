"""Gradient boosting: LightGBM, or scikit-learn's histogram boosting where LightGBM cannot be loaded.

LightGBM's wheels need the system's OpenMP library, which a fresh Mac and slim Linux images lack. scikit-learn's
wheels bring their own.
"""

import logging
from functools import cache
from importlib import import_module
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from trynext.errors import NEEDS_LIGHTGBM
from trynext.pipelines.parts import Estimator

# LightGBM's settings by scikit-learn's names. None marks those that scikit-learn lacks.
SKLEARN_NAMES = {
    "n_estimators": "max_iter",
    "num_leaves": "max_leaf_nodes",
    "min_child_samples": "min_samples_leaf",
    "colsample_bytree": "max_features",
    "reg_lambda": "l2_regularization",
    "max_bin": "max_bins",
    "objective": "loss",
    **dict.fromkeys(["subsample", "subsample_freq", "min_child_weight", "min_data_in_bin", "reg_alpha", "n_jobs"]),
}
_SKLEARN_LOSSES = {
    **dict.fromkeys(["regression_l1", "l1", "mae", "mean_absolute_error"], "absolute_error"),
    **dict.fromkeys(["regression", "regression_l2", "l2", "mse", "mean_squared_error", "rmse"], "squared_error"),
    **dict.fromkeys(["binary", "multiclass", "softmax"], "log_loss"),
}


@cache
def has_lightgbm() -> bool:
    try:
        import_module("lightgbm")
    except (ImportError, OSError):
        return False
    return True


def boosting(classify: bool, **settings: Any) -> Estimator:
    """Boosted trees. `settings` have LightGBM's names."""
    if has_lightgbm():
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMClassifier if classify else LGBMRegressor)(verbose=-1, **settings)
    _announce_fallback()
    model = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    # By default it would hold out a tenth of a long table to stop early, which LightGBM does not.
    return model(early_stopping=False, **_as_sklearn_settings(settings))


def _as_sklearn_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """LightGBM's settings as `HistGradientBoosting` takes them, without those that it lacks."""
    renamed = {new: value for name, value in settings.items() if (new := SKLEARN_NAMES.get(name, name))}
    if "loss" in renamed:
        renamed["loss"] = _SKLEARN_LOSSES.get(renamed["loss"], renamed["loss"])
    return renamed


@cache
def _announce_fallback() -> None:
    logging.getLogger(__name__).warning(
        "%s Until then, boosting uses scikit-learn's HistGradientBoosting.", NEEDS_LIGHTGBM
    )
