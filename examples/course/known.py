"""The course's known results, each written to the digits that must agree."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import regression, svm, unsupervised

KNOWN: dict[Callable[[Path], dict[str, Any]], dict[str, str]] = {
    regression.house_prices: {"θ": "91.2018 0.1492165", "price of 1,200 ft²": "270.26"},
    regression.one_variable: {
        "J at θ = 0": "32.0727",
        "θ after 1,500 steps at rate 0.01": "-3.6303 1.1664",
        "converged": "no",
        "θ by the normal equation": "-3.8958 1.1930",
    },
    regression.many_variables: {"price of 1,650 ft², 3 bedrooms": "293081.46"},
    regression.logistic: {"θ": "-25.161 0.2062 0.2015", "P(45, 85)": "0.776", "accuracy": "0.89"},
    regression.regularized: {"accuracy at degree 6, λ = 1": "0.8305"},
    regression.bias_and_variance: {
        "straight line": "high_bias",
        "degree 8, λ = 0": "high_variance",
        "best λ": "3.000",
        "validation J": "3.8229",
        "test J": "3.8599",
    },
    svm.gaussian_svm: {"best validation error": "0.035", "error at C = 1, σ = 0.1": "0.035"},
    svm.spam: {"training accuracy": "0.998", "test accuracy": "0.989", "good mail flagged": "0.0116"},
    unsupervised.k_means: {"centers": "1.954 5.026 3.044 1.015 6.034 3.001"},
    unsupervised.pca: {"first component": "0.7071 0.7071", "variance kept": "0.868"},
    unsupervised.bird: {"colors": "16"},
    unsupervised.servers: {"ε": "8.99e-05", "F1": "0.875", "outliers": "6"},
    unsupervised.many_servers: {
        "ε": "1.38e-18",
        "F1": "0.615",
        "outliers": "117",
        "F1 of the best of all thresholds": "0.75",
    },
}


def written_like(found: Any, known: str) -> str:
    """`found` with as many digits as `known` has, so that the two agree exactly when the texts are equal."""
    if isinstance(found, str):
        return found
    numbers, patterns = np.ravel(found), known.split()
    if len(numbers) != len(patterns):
        return " ".join(f"{number:.5g}" for number in numbers)
    return " ".join(
        f"{number:.{len(pattern.partition('e')[0].partition('.')[2])}{'e' if 'e' in pattern else 'f'}}"
        for number, pattern in zip(numbers, patterns, strict=True)
    )
