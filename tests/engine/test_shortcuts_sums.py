import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss

from trynext.solvers import logistic
from trynext.solvers.logistic import margins
from trynext.solvers.moments import Moments


def test_moments_of_parts_add_up_to_the_covariance_despite_an_offset():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(3_000, 40)), rng.random(3_000)
    X, y = rows[:, :-1] + 1e8, rows[:, -1]
    total = Moments.of(X[:7], y[:7], weights[:7]) + Moments.of(X[7:], y[7:], weights[7:])
    expected = np.cov(rows.T, aweights=weights, bias=True)
    np.testing.assert_allclose(total.scatter / total.weight, expected, atol=1e-7)


@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (3, 3)])
def test_logistic_sums_are_the_log_loss_and_its_derivatives(classes, outputs):
    rng = np.random.default_rng(0)
    X, codes, weights = rng.normal(size=(2_500, 3)), rng.integers(classes, size=2_500), rng.random(2_500) / 1_250
    theta = rng.normal(size=(outputs, 4))

    def sums(flat):
        loss, gradient = logistic.loss_and_gradient(X, codes, weights, flat.reshape(1, *theta.shape))
        return loss[0], gradient.ravel()

    probabilities = logistic.probabilities_of(margins(X, theta))[0].T
    loss, gradient = sums(theta)
    assert loss == pytest.approx(log_loss(codes, probabilities, sample_weight=weights, normalize=False))
    np.testing.assert_allclose(gradient, approx_fprime(theta.ravel(), lambda flat: sums(flat)[0]), atol=1e-6)
    slopes = approx_fprime(theta.ravel(), lambda flat: sums(flat)[1])
    np.testing.assert_allclose(logistic.hessian(X, weights, theta), slopes, atol=1e-6)
