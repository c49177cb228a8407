"""What happens under a deviance or a quantile where trynext cannot use its own knowledge of the loss."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor, QuantileRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss

import trynext
from trynext.problem.metrics.amounts import amount_name


@pytest.mark.parametrize("private", ["_score_func", "_kwargs", "_sign"])
def test_a_scorer_whose_private_attributes_are_gone_is_taken_as_a_custom_one(private):
    scorer = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    assert amount_name(scorer) == "quantile:0.9"
    delattr(scorer, private)
    assert amount_name(scorer) is None


@pytest.mark.parametrize(
    ("scoring", "model"),
    [("poisson", PoissonRegressor(alpha=0)), ("quantile:0.9", QuantileRegressor(quantile=0.9, alpha=0))],
)
def test_the_optimizer_test_names_a_model_that_it_takes_for_this_loss(scoring, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    y = rng.poisson(np.exp(2 + X[:, 0] / 4))
    with pytest.raises(trynext.InputError, match=type(model).__name__):
        trynext.optimizer_or_objective("linear", X, y, scoring=scoring, n_jobs=1)
    assert trynext.optimizer_or_objective(model, X, y, scoring=scoring, cv=3, n_jobs=1).verdict == "healthy"
