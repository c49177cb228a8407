"""Grows the trees of a forest or of LightGBM exactly as their estimators do, without the estimators' overhead."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import TypeAlias

import numpy as np
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import check_array

from trynext.data.frames import Features
from trynext.engine.shortcuts.shared import SharedFold, dense
from trynext.pipelines.parts import Estimator, settings_of

# Given rows and rising counts of trees: a regressor's outputs or a classifier's probabilities at each count.
Stages: TypeAlias = Callable[[Features, Sequence[int]], Iterator[np.ndarray]]

# The settings that decide LightGBM's bins. It leaves out a column that cannot give two leaves of the smallest size.
_BINNING = ("max_bin", "min_data_in_bin", "min_child_samples", "min_child_weight", "random_state")
# From this many rows on, LightGBM may bundle columns that clash in a row, and then scores that row unlike `predict`.
_ROWS_FOR_LOSSY_BUNDLES = 10_000


def averaged(trees: Sequence[Estimator], X: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
    """The stages of a forest."""
    X = check_array(X, dtype=np.float32, accept_sparse="csr", ensure_all_finite="allow-nan")
    total = np.zeros(())
    for count, tree in enumerate(trees[: counts[-1]], start=1):
        # A classifier's leaf holds the share of each class.
        total = total + tree.tree_.value[:, 0].take(tree.apply(X, check_input=False), axis=0)
        if count in counts:
            yield (total if hasattr(tree, "classes_") else total[:, 0]) / count


def grow_forest(shared: SharedFold, counts: Sequence[int]) -> Stages | None:
    """A forest clones, seeds and checks each tree anew, which on 1,000 rows takes as long as growing it.

    So the forest itself fits only the first tree, which checks the input, and that tree's copies are fitted here.
    """
    model, X = shared.parts.model, dense(shared.prepared.train)
    plain = shared.weights is None and getattr(model, "class_weight", None) is None
    if not plain or X is None or not np.isfinite(X).all() or not isinstance(model.random_state, int):
        return None
    forest, _ = shared.fit_model(clone(model).set_params(n_estimators=1))
    X, trees, (drawn,) = np.asarray(X, dtype=np.float32), forest.estimators_, forest.estimators_samples_
    # Making a generator takes twenty times as long as seeding one again.
    random = np.random.RandomState(model.random_state)
    first, *seeds = random.randint(np.iinfo(np.int32).max, size=counts[-1])

    def bootstrap(seed: int) -> np.ndarray:
        random.seed(seed)
        return random.randint(0, len(X), len(drawn)) if model.bootstrap else drawn

    # A release of scikit-learn that draws its seeds or rows in another way must grow its own trees.
    if first != trees[0].random_state or not np.array_equal(bootstrap(first), drawn):
        return None
    blank = clone(trees[0]).set_params(random_state=random)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for seed in seeds:
            times = np.bincount(bootstrap(seed), minlength=len(X)).astype(float) if model.bootstrap else None
            random.seed(seed)
            trees.append(copy(blank).fit(X, shared.y, sample_weight=times, check_input=False))
    return lambda rows, counts: averaged(trees, rows, counts)


def grow_lightgbm(shared: SharedFold, counts: Sequence[int]) -> Stages | None:
    """LightGBM's estimator bins the rows for each fit, and writes the model out as text and parses it again."""
    from lightgbm import Booster, Dataset

    X, settings = shared.prepared.train, settings_of(shared.parts.model)
    present, y = np.unique(shared.y, return_inverse=True)
    classes = len(present) if shared.problem.task == "classification" else 0
    plain = settings["class_weight"] is None and isinstance(settings["random_state"], int | None)
    if not (plain and isinstance(X, np.ndarray) and X.dtype.kind == "f" and len(present) > 1):
        return None
    for name in ("n_estimators", "class_weight", "importance_type"):
        del settings[name]
    objective = settings["objective"] or ("multiclass" if classes > 2 else "binary" if classes else "regression")
    settings |= {"objective": objective, "num_class": classes if classes > 2 else 1, "metric": "None", "n_jobs": 1}
    key = Dataset, *(settings.get(name) for name in _BINNING)
    if key not in shared.prepared.derived:
        shared.prepared.derived[key] = Dataset(X, weight=shared.weights, params=settings)
    booster = Booster(settings, shared.prepared.derived[key].set_label(y if classes else shared.y))
    # A round that finds no split adds no tree, so `grown` has the number of trees after each count of rounds.
    grown: dict[int, int] = {}
    fitted: dict[int, np.ndarray] = {}
    for count in range(1, counts[-1] + 1):
        booster.update()
        if count in counts:
            grown[count] = booster.current_iteration()
            if len(X) < _ROWS_FOR_LOSSY_BUNDLES:
                fitted[count] = _training_outputs(booster)

    def stages(rows: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
        if rows is X and fitted:
            return (both_classes(fitted[count]) if classes == 2 else fitted[count] for count in counts)
        return summed(booster, bool(classes), rows, [grown[count] for count in counts])

    return stages


def _training_outputs(booster: Estimator) -> np.ndarray:
    """The booster keeps its outputs for the training rows, and shows them to a custom metric."""
    seen = []

    def metric(outputs: np.ndarray, _: object) -> tuple[str, float, bool]:
        seen.append(outputs.copy())
        return "", 0.0, False

    booster.eval_train(metric)
    return seen[0]


def summed(booster: Estimator, classify: bool, X: Features, counts: Sequence[int]) -> Iterator[np.ndarray]:
    """The stages of a LightGBM booster."""
    total = np.zeros(())
    for start, stop in zip([0, *counts], counts, strict=False):
        if stop > start:
            total = total + booster.predict(X, start, stop - start, raw_score=True, num_threads=1)
        yield (softmax(total, axis=1) if total.ndim == 2 else both_classes(expit(total))) if classify else total


def both_classes(second: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - second, second])
