"""Exercises 7 and 8: k-means, PCA and anomaly detection."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

import trynext

from .files import labelled, matrix

EPSILON_STEPS = 1000


def k_means(data: Path) -> dict[str, Any]:
    result = trynext.cluster(matrix(data / "ex7data2.mat"), k=3, scale=False)
    return {"centers": sorted(result.centers.to_numpy().tolist()), "clusters": result}


def pca(data: Path) -> dict[str, Any]:
    result = trynext.reduce(matrix(data / "ex7data1.mat"), n_components=1)
    axis = result.loadings.to_numpy()[:, 0]
    return {"first component": axis * np.sign(axis[0]), "variance kept": result.variance, "components": result}


def bird(data: Path) -> dict[str, Any]:
    result = trynext.palette(data / "bird_small.png", colors=16)
    return {"colors": len(np.unique(result.image.reshape(-1, 3), axis=0)), "palette": result}


def servers(data: Path) -> dict[str, Any]:
    return _anomalies(data / "ex8data1.mat")


def many_servers(data: Path) -> dict[str, Any]:
    return _anomalies(data / "ex8data2.mat")


def _anomalies(path: Path) -> dict[str, Any]:
    """trynext tries every threshold. The course tries even steps of the density, which can miss the best."""
    X, (X_val, y_val) = matrix(path), labelled(path, "val")
    result = trynext.anomalies(X, validation=(X_val, y_val), method="gaussian", transform=False)
    density = result.density(X_val)
    steps = np.linspace(density.min(), density.max(), EPSILON_STEPS + 1)[1:]
    # Many thresholds flag the same rows, so only the first of each such run is tried.
    steps = steps[np.unique(np.searchsorted(np.sort(density), steps), return_index=True)[1]]
    scores = [f1_score(y_val, density < epsilon) for epsilon in steps]
    epsilon = steps[np.argmax(scores)]
    return {
        "ε": epsilon,
        "F1": max(scores),
        "outliers": (result.density(X) < epsilon).sum(),
        "F1 of the best of all thresholds": result.best_f1,
        "anomalies": result,
    }
