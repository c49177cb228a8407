"""What a diagnosis fits after its search: no fit twice, and no fold that the search had no need of."""

from collections import Counter

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

from trynext.advice.diagnose import curves
from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.analyses.explain.run import explain_briefly, fit_for_explaining
from trynext.engine.run import run, session
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8_000, 200))
y = X.sum(axis=1) / 10 + RNG.normal(size=8_000)
FITS = Counter()


class Line(RegressorMixin, BaseEstimator):
    """Least squares on the first columns. It counts its fits by their size."""

    def __init__(self, columns=1):
        self.columns = columns

    def fit(self, X, y):
        FITS[self.columns, len(y)] += 1
        self.slopes_ = np.linalg.lstsq(np.asarray(X)[:, : self.columns], y)[0]
        return self

    def predict(self, X):
        return np.asarray(X)[:, : self.columns] @ self.slopes_


@pytest.fixture(autouse=True)
def slow_models(monkeypatch):
    monkeypatch.setattr(curves, "_CHEAP_CURVE_SECONDS", 0)
    FITS.clear()


def curve_of_step(goal):
    estimator, problem = set_up(Line(), X, y, n_jobs=1)
    with session(problem):
        search = Search(*run(problem, [Trial(estimator)]).values(), trivial_baseline(problem))
        remedy = Remedy("change_model", "All columns", Line(200), "all", rival=True)
        [best] = (each for each in explore(search, [[lambda _: [remedy]]]) if each.remedy.topic == "all")
        FITS.clear()
        return curves.begin_curve_of_step(search, best.outcome, goal)()


def test_the_curve_of_a_step_takes_one_new_fit_and_forecasts_as_theory_does():
    curve = curve_of_step(None)
    assert curve.sizes.tolist() == [400, 2_000, 6_400]
    assert FITS == {(200, 400): 1}
    # Least squares adds p / (n - p - 1) of the noise's variance to the error.
    gain = curve.gain(12_800, 6_400)
    assert gain.low < (200 / 6_199 - 200 / 12_599) / y.var() < gain.high


def test_a_goal_is_compared_with_the_score_on_every_fold():
    assert curve_of_step(0.7).test.shape == (5, 5)


def test_the_model_is_not_fitted_again_to_explain_it():
    estimator, problem = set_up(Line(), X[:, :3], X[:, 0] + y, n_jobs=1)
    with session(problem):
        fit_for_explaining(problem, trial := Trial(estimator, train=100))
        explanation, _ = explain_briefly(run(problem, [trial])[trial], None)
    assert explanation.importance["column"][0] == 0
    assert FITS == {(1, 6_400): 5}
