"""Fits a small neural network to more rows than would be comfortable in memory at full precision."""

import logging
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from .network import Network

log = logging.getLogger(__name__)

Rows: TypeAlias = tuple[np.ndarray, np.ndarray]

FIRST_RATE, LAST_RATE = 1.5e-3, 2e-5
BATCH = 256
# Rows for one call of `fit`: enough to hold every class, as a warm start demands.
CHUNK = 60_000
# The weights of an idle unit decay toward subnormal numbers, on which arithmetic is many times slower.
NEGLIGIBLE_WEIGHT = 1e-6


def stacked(rows: Iterable[Rows]) -> Rows:
    features, classes = zip(*((x.astype(np.float16), y) for x, y in rows), strict=True)
    return np.concatenate(features), np.concatenate(classes)


def fit_classes(rows: Rows, classes: int, layers: tuple[int, ...], passes: int) -> Network:
    """A network with an output for each class from 0 up, even for one that the rows lack."""
    fitted = _fit(MLPClassifier, rows, layers, passes)
    *hidden, last = _layers(fitted)
    if len(fitted.classes_) == 2:
        last = np.hstack([0 * last, last])
    every = np.zeros((len(last), classes), dtype=np.float32)
    every[-1] = -np.inf
    every[:, fitted.classes_.astype(int)] = last
    return Network([*hidden, every])


def fit_numbers(rows: Rows, layers: tuple[int, ...], passes: int) -> Network:
    return Network(_layers(_fit(MLPRegressor, rows, layers, passes)))


def _layers(fitted: Any) -> list[np.ndarray]:
    return [np.vstack(pair, dtype=np.float32) for pair in zip(fitted.coefs_, fitted.intercepts_, strict=True)]


def _fit(kind: type, rows: Rows, layers: tuple[int, ...], passes: int) -> Any:
    """Fit a chunk at a time, which lets the learning rate fall: scikit-learn's Adam has no schedule of its own."""
    features, targets = rows
    log.info("  %s windows, %d passes", f"{len(targets):,}", passes)
    rng, count = np.random.default_rng(0), -(-len(targets) // CHUNK)
    chunks = [chunk for _ in range(passes) for chunk in np.array_split(rng.permutation(len(targets)), count)]
    batch = min(BATCH, len(targets))
    network = kind(hidden_layer_sizes=layers, alpha=0.02, batch_size=batch, max_iter=1, warm_start=True, random_state=0)
    for chunk, rate in zip(chunks, np.linspace(FIRST_RATE, LAST_RATE, len(chunks)), strict=True):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate).fit(features[chunk].astype(np.float32), targets[chunk])
        for weights in network.coefs_:
            weights[np.abs(weights) < NEGLIGIBLE_WEIGHT] = 0
    return network
