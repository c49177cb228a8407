"""A planted fault gets its verdict, and a step that removes it."""

from dataclasses import astuple
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.advice.diagnose.causes import worthwhile
from trynext.advice.search.baseline import has_signal, trivial_baseline
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate

RNG = np.random.default_rng(0)
X = RNG.normal(size=(250, 3))
NOISE = RNG.normal(size=250)
LINE = X @ [1, -1, 0.5] + NOISE
CURVE = X[:, 0] ** 2 + X[:, 1] * X[:, 2] + 0.3 * NOISE


@pytest.mark.parametrize(
    ("model", "X", "y", "verdict", "kinds"),
    [
        (KNeighborsRegressor(1), X, LINE, "high_variance", {"regularize_more", "more_features"}),
        (DecisionTreeClassifier(max_depth=1), X, LINE > 0, "high_bias", {"regularize_less", "more_features"}),
        (Ridge(alpha=1e5), X, LINE, "high_bias", {"regularize_less"}),
        (Ridge(), X, CURVE, "high_bias", {"more_features"}),
        (
            LogisticRegression(max_iter=3),
            X * [1, 0.01, 300] + 50,
            LINE > 0,
            "not_converged",
            {"train_longer", "scale_features", "change_optimizer"},
        ),
    ],
    ids=["one neighbor", "stump", "huge penalty", "line on a curve", "stopped early"],
)
def test_a_planted_fault_is_named_and_has_a_remedy_that_keeps_the_model(model, X, y, verdict, kinds):
    diagnosis = trynext.diagnose(model, X, y, n_jobs=1)
    assert diagnosis.verdict == verdict
    assert kinds & {step.kind for step in diagnosis.steps if step.keeps_model}
    assert all(step.gain.low > 0 for step in diagnosis.steps)
    parts = astuple(diagnosis.error_budget)
    assert min(parts) >= 0
    assert sum(parts) == pytest.approx(1 - diagnosis.score.value)
    assert not hasattr(model, "n_features_in_")


def test_shuffled_labels_have_no_signal_and_no_steps():
    diagnosis = trynext.diagnose("tree", X, NOISE > 0, n_jobs=1)
    assert (diagnosis.verdict, diagnosis.steps) == ("no_signal", [])


def test_the_right_model_is_on_a_plateau_below_an_unreachable_goal_and_raises_no_alarm():
    diagnosis = trynext.diagnose(Ridge(), X, LINE, goal=0.95, n_jobs=1)
    assert (diagnosis.verdict, diagnosis.findings, diagnosis.steps) == ("plateau", [], [])
    assert "more_data" in {step.kind for step in diagnosis.ruled_out}


def test_eleven_rows_are_enough():
    size = np.array([[650, 785, 1200, 1400, 1540, 1650, 1725, 1850, 2100, 2300, 2500]]).T
    diagnosis = trynext.diagnose("linear", size, 0.1 * size[:, 0] + 5 * NOISE[:11], n_jobs=1)
    assert diagnosis.verdict == "healthy"
    assert "The fit over the data" in diagnosis.figures()


def test_a_line_that_gains_only_from_bending_has_high_bias_despite_the_gap_to_its_training_score():
    rows = np.random.default_rng(0).normal(size=(70, 2))
    diagnosis = trynext.diagnose(Ridge(), rows, 2 * rows[:, 0] + rows.prod(axis=1) + 1.1 * NOISE[:70], n_jobs=1)
    assert diagnosis.verdict == "high_bias"


def outcomes_of(model, X, y, **options):
    estimator, problem = set_up(model, X, y, n_jobs=1, **options)
    return trivial_baseline(problem), list(run(problem, [Trial(estimator)]).values())


def test_a_few_giant_targets_do_not_hide_the_signal():
    body = np.exp(3 * X[:60, :1])
    brain = body[:, 0] ** 0.75 * np.exp(0.7 * NOISE[:60])
    assert has_signal(*outcomes_of(KNeighborsRegressor(3), body, brain))
    assert not has_signal(*outcomes_of(KNeighborsRegressor(3), body, brain[::-1]))


def test_flags_of_one_spread_are_not_unscaled():
    flags = np.array(list(product([0.0, 1.0], repeat=7)))
    diagnosis = trynext.diagnose(LogisticRegression(C=0.1), flags, flags[:, :5] @ [3, 2, 2, 1, 1] > 4.5, n_jobs=1)
    assert "scale_features" in {step.kind for step in diagnosis.steps}
    assert "unscaled" not in {finding.kind for finding in diagnosis.findings}


@pytest.mark.parametrize(("error", "counts"), [(0.3, True), (0.01, False)])
def test_an_unsure_halving_of_the_error_counts_unless_the_model_is_nearly_perfect(error, counts):
    search = SimpleNamespace(error=error, lead=0.6 - error, baseline_error=0.6, problem=Problem.of(X, LINE > 0))
    assert worthwhile(search, [SimpleNamespace(corrected=Estimate(0.6 * error, -error, error))]) == counts
