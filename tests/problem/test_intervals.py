"""Intervals cover the truth about as often as they claim, and the best of many is charged for its luck."""

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement, gain_between, mean_of
from trynext.problem.stats.selection_bias import selection_bias


def test_a_paired_gain_covers_the_known_gain_of_a_column():
    covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 2))
        problem = Problem.of(X, X @ [1, 0.5] + rng.normal(size=300), scoring="mse", n_jobs=1)
        whole, reduced = run(problem, [Trial(LinearRegression()), Trial(LinearRegression(), without=(1,))]).values()
        gain = whole.over(reduced).estimate()
        covered.append(gain.low <= 0.5**2 <= gain.high)
    assert 0.85 <= np.mean(covered) < 1


def test_the_best_of_many_useless_changes_gains_about_nothing_after_its_luck():
    rng, raw, corrected = np.random.default_rng(0), [], []
    for _ in range(30):
        units = rng.normal(size=(40, 64))
        gains = [Measurement(row.mean(keepdims=True), ((row - row.mean()) / 64)[None], 0) for row in units]
        best = int(np.argmax([gain.value for gain in gains]))
        raw.append(gains[best].value)
        corrected.append(gains[best].value - selection_bias(gains)[best])
    assert np.mean(raw) > 0.2
    assert abs(np.mean(corrected)) < 0.4 * np.mean(raw)


def test_the_mean_of_independent_values_has_the_usual_interval():
    values = np.random.default_rng(0).normal(size=400)
    estimate = mean_of(values)
    np.testing.assert_allclose(estimate.high - estimate.value, 1.645 * values.std() / 20, rtol=0.01)


def test_a_gain_over_an_erratic_model_is_clear_though_its_size_is_not():
    start = Measurement(-np.array([0.12, 0.11, 0.45, 0.13, 0.14]), np.zeros((5, 64)), 0.25)
    step = Measurement(-np.array([0.07, 0.06, 0.14, 0.07, 0.08]), np.zeros((5, 64)), 0.25)
    gain = gain_between(start, step, 0.0)
    assert (step - start).estimate().low < 0 < gain.low
    assert gain.high - gain.value > gain.value - gain.low


def test_a_small_steady_gain_has_the_plain_interval():
    rng = np.random.default_rng(0)
    start = Measurement(0.8 + rng.normal(0, 0.002, 5), rng.normal(0, 2e-4, (5, 64)), 0.25)
    step = start - Measurement(rng.normal(-0.003, 0.001, 5), rng.normal(0, 1e-4, (5, 64)), 0.25)
    gain, plain = gain_between(start, step, 1.0), (step - start).estimate()
    np.testing.assert_allclose([gain.low, gain.high], [plain.low, plain.high], rtol=0.05)


def test_a_gain_too_small_for_its_score_prints_as_zero():
    gain = Estimate(-3.9e-6, -8e-6, 3e-7)
    assert gain.signed(0.81) == "+0.000 (+0.000 to +0.000)"
    assert gain.signed(-4e-5) == "-3.9e-06 (-8e-06 to +3e-07)"


def test_a_score_in_time_allows_for_spells_as_long_as_a_fold():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        noise = lfilter([(1 - 0.9**2) ** 0.5], [1, -0.9], rng.normal(size=160))[100:].reshape(5, 12)
        errors = noise**2
        by_unit = np.pad((errors.mean(axis=1, keepdims=True) - errors) / 12, ((0, 0), (0, 52)))
        score = Measurement(-errors.mean(axis=1), by_unit, 1 / 3, timed=True).estimate(at_most=0)
        covered.append(score.low <= -1 <= score.high < 0)
    assert 0.87 < np.mean(covered) < 0.99


def test_no_interval_passes_what_a_score_or_a_gain_can_be():
    lowest = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        problem = Problem.of(rng.normal(size=(20, 2)), np.arange(20) % 2, cv=2, n_jobs=1)
        models = DecisionTreeClassifier(random_state=0), GaussianNB()
        first, second = run(problem, list(map(Trial, models))).values()
        gains = first.over(second).estimate(), gain_between(first.measurement, second.measurement, 1.0, 0.05)
        assert all(-1 <= gain.low <= gain.value <= gain.high <= 1 for gain in gains)
        assert 0 <= first.estimate.low <= first.estimate.high <= 1
        lowest += [gain.low for gain in gains]
    assert min(lowest) == -1
