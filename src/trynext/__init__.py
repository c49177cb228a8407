"""trynext says why a model is wrong and what to try next, and proves it by trying."""

from importlib import import_module
from typing import Any

# Public names are imported on first use, so that `trynext --help` does not wait for scikit-learn.
_HOMES = {
    "Augmented": "models.augmented",
    "BayesWeights": "models.bayes_weights",
    "Columns": "models.columns",
    "Estimate": "problem.estimate",
    "Forecaster": "models.forecasting",
    "Folder": "output",
    "InputError": "errors",
    "Stems": "models.stems",
    "Thresholded": "models.thresholded",
    "ablate": "analyses.ablation",
    "anomalies": "tasks.anomalies",
    "audit": "analyses.audit",
    "ceiling": "analyses.ceiling",
    "cluster": "tasks.cluster",
    "compare": "analyses.comparison",
    "diagnose": "advice.diagnose",
    "error_analysis": "analyses.errors",
    "history": "analyses.history",
    "improve": "advice.improve",
    "learning_curve": "analyses.learning_curve",
    "load_model": "store.saved",
    "map_reduce": "tasks.map_reduce",
    "model": "models.named",
    "observe": "models.forecasting",
    "optimizer_or_objective": "analyses.optimizer",
    "palette": "tasks.palette",
    "read_table": "tables.read",
    "recommend": "tasks.recommend",
    "reduce": "tasks.reduce",
    "save_model": "store.saved",
    "stream": "tasks.stream",
    "validation_curve": "analyses.validation_curve",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trynext' has no attribute {name!r}")
    return getattr(import_module(f"trynext.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
