"""The kernel model's parts, each beside a slower way to the same answer."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from trynext.models.distance import LearnedDistance
from trynext.models.kernel import AdaptiveKernelClassifier, AdaptiveKernelRegressor
from trynext.solvers import kernel_ridge, metric_learning
from trynext.solvers.kernel_ridge import SoftmaxCalibration

both_kernels = pytest.mark.parametrize("smooth", [False, True])


def left_out(rows, y, penalty, smooth):
    kernel, others = (Matern(5**0.5, nu=2.5) if smooth else Matern(nu=0.5))(rows), ~np.eye(len(y), dtype=bool)
    ridge = KernelRidge(alpha=penalty + kernel_ridge.LEAST_PENALTY, kernel="precomputed")
    return np.array(
        [ridge.fit(kernel[np.ix_(rest, rest)], y[rest]).predict(kernel[~rest][:, rest])[0] for rest in others]
    )


@both_kernels
def test_left_out_predictions_are_those_of_real_refits(smooth):
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(30, 3)) + 1e4, rng.normal(size=30)
    _, outputs = kernel_ridge.ridge(rows, y[:, None], np.full(30, 0.1), smooth)
    np.testing.assert_allclose(outputs[:, 0], left_out(rows, y, 0.1, smooth), atol=2e-3)


@both_kernels
def test_the_gradients_are_those_of_the_leave_one_out_loss(smooth):
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(20, 2)))
    y = scale(X[:, 0] + rng.normal(size=20) / 2)
    search = metric_learning.MetricLearner(X, np.arange(2), y[:, None], np.ones(20), mix=True, smooth=smooth)
    _, by_stretch, by_penalty, by_turn = search._gradients(np.arange(20))

    def loss(values):
        mapped = X @ search.map * np.exp(values[:2]) @ (np.eye(2) + values[3:].reshape(2, 2))
        return 10 * np.log(np.mean((y - left_out(mapped, y, search.penalty * np.exp(values[2]), smooth)) ** 2))

    found = [*by_stretch, by_penalty, *by_turn.ravel()]
    np.testing.assert_allclose(found, approx_fprime(np.zeros(7), loss, 1e-5), atol=0.01)


def test_the_gradients_for_classes_are_those_of_the_leave_one_out_log_loss():
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(24, 2)))
    codes = np.digitize(X[:, 0] + rng.normal(size=24) / 2, [-0.5, 0.5])
    truth = np.eye(3)[codes]
    search = metric_learning.MetricLearner(X, np.arange(2), truth, np.ones(24), mix=False, smooth=True)
    _, by_scale, _, by_slope, by_shifts = search._gradients(np.arange(24))

    def loss(values):
        shares, mapped = truth.mean(axis=0), X @ search.map * np.exp(values[:2])
        outputs = left_out(mapped, truth - shares, search.penalty, smooth=True) + shares
        logits = np.exp(search._log_slope + values[2]) * outputs + search._shifts + values[3:]
        return log_loss(codes, softmax(logits, axis=1), normalize=False)

    # The map's gradients are those of half the loss.
    found = [*2 * by_scale, *by_slope, *by_shifts]
    np.testing.assert_allclose(found, approx_fprime(np.zeros(6), loss, 1e-5), atol=0.01)


def test_the_link_of_two_classes_is_a_logistic_regression():
    X, y = make_classification(2_000, 1, n_informative=1, n_redundant=0, n_clusters_per_class=1, random_state=0)
    outputs, truth = np.hstack([-X, X]) * np.sign(np.corrcoef(X[:, 0], y)[0, 1]) / 10, np.eye(2)[y]
    chances = softmax(SoftmaxCalibration(truth.mean(axis=0)).fit(outputs, truth, np.ones(len(y)))(outputs), axis=1)
    assert log_loss(y, chances) == pytest.approx(log_loss(y, LogisticRegression().fit(X, y).predict_proba(X)), abs=2e-3)


def test_a_learned_distance_ignores_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 6))
    sizes = np.linalg.norm(LearnedDistance().fit(X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2).map_, axis=1)
    assert sizes[:2].min() > 4 * sizes[2:].max()


def test_cells_beat_boosting_on_a_smooth_target():
    X, y = make_friedman1(3_500, 8, noise=0.5, random_state=0)
    X, fit, new = scale(X), slice(2_500), slice(2_500, None)
    model, peer = AdaptiveKernelRegressor().fit(X[fit], y[fit]), HistGradientBoostingRegressor(max_iter=60)
    assert len(model.cells_.centers) > 1
    assert 1 - model.score(X[new], y[new]) < 0.6 * (1 - peer.fit(X[fit], y[fit]).score(X[new], y[new]))


def test_the_smooth_kernel_follows_a_smooth_target_more_closely():
    X, y = make_friedman1(1_000, 5, noise=0.1, random_state=0)
    models = (AdaptiveKernelRegressor(pieces=0, trees=0, smooth=each) for each in (False, True))
    rough, smooth = (1 - each.fit(scale(X)[:500], y[:500]).score(scale(X)[500:], y[500:]) for each in models)
    assert smooth < 0.7 * rough


def test_rows_that_crowd_a_cell_still_get_honest_predictions(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "EXACT_ROWS", 200)
    monkeypatch.setattr(kernel_ridge, "CELL_ROWS", 100)
    rng = np.random.default_rng(0)
    rows, noise = np.repeat([[0.0], [5.0]], 500, axis=0), rng.normal(size=(1_000, 1))
    outputs = kernel_ridge.LocalKernelRidge().fit(rows, rows + noise, np.ones(1_000), 0)
    assert np.abs(outputs - rows).max() < 0.3


@pytest.mark.parametrize("classes", [2, 3])
def test_labels_of_pure_chance_get_no_confident_probability(classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1_200, 5)), rng.integers(classes, size=1_200)
    chances = AdaptiveKernelClassifier().fit(X[:600], y[:600]).predict_proba(X[600:])
    assert log_loss(y[600:], chances) < 1.06 * np.log(classes)


def test_equal_rows_are_predicted_by_their_mean():
    rng = np.random.default_rng(0)
    X, y = np.zeros((2_000, 3)), rng.normal(size=2_000)
    np.testing.assert_allclose(AdaptiveKernelRegressor().fit(X, y).predict(X), y.mean(), atol=0.02)
