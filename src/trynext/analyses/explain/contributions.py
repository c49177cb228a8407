"""Splits each prediction among the user's columns: exactly for lines and boosted trees, else by sampling."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from trynext.analyses.explain.mixing import Mixer, Mixes, classifies, outputs
from trynext.data.frames import Features, copied, row_count, take
from trynext.introspection.aliases import settings_in_effect
from trynext.models.stopping import EarlyStopping
from trynext.models.thresholded import Thresholded
from trynext.pipelines.parts import Estimator, library_of

# A prediction is compared with those of this many typical rows. A sampled value walks once from each of them.
BACKGROUND_ROWS = 100
# Rows are explained together until their walks have about this many steps.
_STEPS_AT_ONCE = 200_000
# Boosters add up their trees in single precision.
_TOLERANCE = 1e-4
_QUADRATURE_POINTS = 96


@dataclass(frozen=True)
class Contributions:
    """For each row, `baseline + values.sum()` is `prediction`, the model's output number `explained`."""

    values: np.ndarray
    baseline: np.ndarray
    prediction: np.ndarray
    explained: np.ndarray


def contributions(mixer: Mixer, background: int, label: object = None) -> Contributions:
    """Explain the rows that follow the first `background` ones: the class `label`, or else each row's predicted one."""
    model, rows = mixer.rest, np.arange(background, row_count(mixer.X))
    given = outputs(model, copied(mixer.table))
    explained = np.zeros(len(rows), dtype=int)
    if classifies(model):
        labels = np.ravel(model.predict(take(mixer.table, rows))) if label is None else np.full(len(rows), label)
        explained = (labels[:, None] == np.asarray(model.classes_)).argmax(axis=1)
    values = _exact(mixer, background, given[rows], explained)
    if values is None:
        values = _sampled(mixer, background, given, explained)
    prediction = given[rows, explained]
    return Contributions(values, prediction - values.sum(axis=1), prediction, explained)


def _exact(mixer: Mixer, background: int, given: np.ndarray, explained: np.ndarray) -> np.ndarray | None:
    """The model's own contributions, if they reproduce its output through one of the usual links."""
    found = _own(mixer, background)
    if found is None:
        return None
    parts, start = found
    if len(parts[0]) == 1 and given.shape[1] == 2:
        # One margin m stands for two classes: (-m, m) as margins, and (-m/2, m/2) under a softmax.
        half = 0.5 if hasattr(mixer.rest, "predict_proba") else 1.0
        parts, start = (half * np.concatenate([-each, each], axis=1) for each in (parts, start))
    end, each_row = start + parts.sum(axis=2), np.arange(len(given))
    if end.shape != given.shape:
        return None
    tolerance = _TOLERANCE * np.abs(given).max()
    if np.allclose(end, given, rtol=0, atol=tolerance):
        return parts[each_row, explained]
    link = np.exp if given.shape[1] == 1 else lambda margins: softmax(margins, axis=1)
    if not np.allclose(link(end), given, rtol=0, atol=tolerance):
        return None
    # Integrated gradients turn contributions to the margins into contributions to the output: each is multiplied by
    # the link's mean slope on the straight path from the baseline's margins to the row's.
    slopes, chosen = np.zeros_like(end), np.eye(given.shape[1])[explained]
    for point, weight in zip(*np.polynomial.legendre.leggauss(_QUADRATURE_POINTS), strict=True):
        there = link(start + (point + 1) / 2 * (end - start))
        slope = there if given.shape[1] == 1 else there[each_row, explained, None] * (chosen - there)
        slopes += weight / 2 * slope
    return np.einsum("rk,rkc->rc", slopes, parts)


def _own(mixer: Mixer, background: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Contributions to the raw margins by row, margin and user's column; and the margins that they start from."""
    model = mixer.rest
    while isinstance(model, EarlyStopping | Thresholded):
        model = model.estimator_
    width = len(mixer.owners)
    rows = take(mixer.table, np.arange(background, row_count(mixer.table)))
    by_owner = sparse.csr_matrix((np.ones(width), (np.arange(width), mixer.owners)), (width, len(mixer.columns)))
    if (trees := _of_trees(model, rows, width)) is not None:
        parts = [_dense(each[:, :-1] @ by_owner) for each in trees]
        return np.stack(parts, axis=1), np.hstack([_dense(each[:, -1:]) for each in trees])
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        return None
    weights = np.atleast_2d(_dense(model.coef_))
    if weights.shape[1] != width or library_of(model) not in ("sklearn", "trynext"):
        return None
    table = mixer.table if sparse.issparse(mixer.table) else np.asarray(mixer.table, dtype=float)
    terms = np.stack([_dense(table @ (sparse.diags(each) @ by_owner)) for each in weights], axis=1)
    typical = terms[:background].mean(axis=0)
    start = np.tile(typical.sum(axis=1) + model.intercept_, (row_count(rows), 1))
    return terms[background:] - typical, start


def _of_trees(model: Estimator, rows: Features, width: int) -> list[Features] | None:
    """A booster's own Shapley values: for each margin, a column for each input and a last one for the baseline."""
    library = library_of(model)
    if library == "lightgbm" and not settings_in_effect(model).get("linear_tree"):
        found = model.predict(rows, pred_contrib=True)
        if sparse.issparse(rows):
            return [each.tocsr() for each in (found if isinstance(found, list) else [found])]
    elif library == "xgboost" and model.booster != "gblinear":
        from xgboost import DMatrix

        matrix = DMatrix(rows, missing=model.missing, enable_categorical=True)
        found = model.get_booster().predict(matrix, pred_contribs=True)
    elif library == "catboost" and not model.get_text_feature_indices():
        from catboost import Pool

        pool = Pool(rows, cat_features=model.get_cat_feature_indices())
        found = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    else:
        return None
    return list(np.asarray(found, dtype=float).reshape(row_count(rows), -1, width + 1).swapaxes(0, 1))


def _dense(values: Features) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def _sampled(mixer: Mixer, background: int, given: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Shapley values by permutation sampling (Štrumbelj and Kononenko).

    A walk turns a typical row into the explained one, a column at a time in random order, and credits each column
    with the change that it makes. Every row takes the same walks, so its reasons do not depend on the other rows.
    """
    width, rng = len(mixer.columns), np.random.default_rng(0)
    # Each order is also walked backwards, which cancels much of the noise (antithetic sampling).
    orders = np.array([rng.permutation(width) for _ in range(BACKGROUND_ROWS // 2)], dtype=np.int32)
    orders = np.vstack([orders, orders[:, ::-1]])
    ranks, starts = np.argsort(orders, axis=1).astype(np.int32), np.arange(len(orders)) % background
    values, size = np.zeros((len(explained), width)), max(1, _STEPS_AT_ONCE // orders.size)
    for first in range(0, len(values), size):
        batch = range(first, min(first + size, len(values)))
        # A step that would change no cell is skipped.
        differing = [np.take_along_axis(mixer.differing(background + row, starts), orders, axis=1) for row in batch]
        row, walk, step = np.nonzero(differing)
        if not len(row):
            continue
        row += first
        mixes = Mixes(background + row, starts[walk], ranks, walk, step + 1)
        after = np.vstack(mixer.ask(mixes, lambda model, X, _: outputs(model, X)))[np.arange(len(row)), explained[row]]
        begins = np.diff(row * len(orders) + walk, prepend=-1) != 0
        before = np.where(begins, given[starts[walk], explained[row]], np.roll(after, 1))
        np.add.at(values, (row, orders[walk, step]), (after - before) / len(orders))
    return values
