"""Exercise 6: support vector machines."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import trynext

from .files import labelled, with_validation

GRID = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]


def gaussian_svm(data: Path) -> dict[str, Any]:
    X, y, cv = with_validation(data / "ex6data3.mat")
    models = {sigma: trynext.model("svm", gamma=1 / (2 * sigma**2), scale=False) for sigma in GRID}
    curves = {
        sigma: trynext.validation_curve(model, X, y, param_name="C", param_range=GRID, cv=cv, scoring="accuracy")
        for sigma, model in models.items()
    }
    best = max(curves.values(), key=lambda curve: curve.test.max())
    return {
        "best validation error": 1 - best.test.max(),
        "error at C = 1, σ = 0.1": 1 - curves[0.1].test[GRID.index(1)],
        "C": best,
    }


def spam(data: Path) -> dict[str, Any]:
    (X, y), (X_test, y_test) = labelled(data / "spamTrain.mat"), labelled(data / "spamTest.mat", "test")
    # A mail has few of the 1,899 words, and the SVM is several times quicker when it is told so.
    X, X_test = sparse.csr_matrix(X), sparse.csr_matrix(X_test)
    model = trynext.model("svm", kernel="linear", C=0.1, scale=False).fit(X, y)
    flagged = model.predict(X_test)
    return {
        "training accuracy": model.score(X, y),
        "test accuracy": np.mean(flagged == y_test),
        "good mail flagged": flagged[y_test == 0].mean(),
    }
