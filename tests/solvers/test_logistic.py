import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from trynext.pipelines.penalty import penalty_setting
from trynext.solvers import logistic


@pytest.mark.parametrize("bfgs", [False, True])
@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (3, 3)])
def test_newton_finds_scikit_learns_weights_and_gives_up_on_a_start_of_nan(classes, outputs, bfgs):
    rng = np.random.default_rng(0)
    X, ones, shape = rng.normal(size=(200, 3)), np.ones(200), (outputs, 4)
    codes = (X[:, :classes] + rng.gumbel(size=(200, classes))).argmax(axis=1)
    starts = np.zeros((3, *shape))
    starts[1, 0, 0], starts[2] = 4.0, np.nan
    penalties = np.array([logistic.penalty(alpha, shape) for alpha in (1, 10, 1)])

    def sums(thetas, _):
        found = logistic.loss_and_gradient(X, codes, ones, thetas)
        return found if bfgs else (*found, np.array([logistic.hessian(X, ones, theta) for theta in thetas]))

    first = logistic.hessian(X, ones, starts[0])
    inverses = np.array([logistic.inverse_curvature(first, each, shape) for each in penalties]) if bfgs else None
    solved = logistic.minimize(sums, starts, penalties, 1e-12, inverses=inverses)
    for theta, alpha in zip(solved, (1, 10), strict=False):
        expected = LogisticRegression(tol=1e-10, **penalty_setting(alpha)).fit(X, codes)
        np.testing.assert_allclose(theta[:, :-1], expected.coef_, atol=1e-5)
    assert np.isnan(solved[2]).all()
