"""The loop of `improve` builds each step on the one before, and knows why it stopped."""

import time

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from trynext.advice.improve import loop
from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import BLEND, Attempt, Remedy
from trynext.advice.search.rounds import score_and_audit, start_search
from trynext.engine.setup import set_up
from trynext.pipelines.parts import with_settings

RNG, AMPLE = np.random.default_rng(0), 3_000
X = RNG.normal(size=(300, 2))
# The intercept adds 9 to the squared error of a model that lacks it, the slope 4, and the noise 1.
y = 3 + 2 * X[:, 0] + RNG.normal(size=300)


def one_change_at_a_time(search):
    for name, value in {"alpha": 1.0, "fit_intercept": True}.items():
        yield Remedy("regularize_less", name, with_settings(search.model, **{name: value}), name)


@pytest.fixture
def looped(monkeypatch):
    monkeypatch.setattr(loop, "ROUNDS", [[one_change_at_a_time]])
    monkeypatch.setattr(loop, "LATER_ROUNDS", [[one_change_at_a_time]])

    def run(model, seconds=AMPLE, **limits):
        audit = score_and_audit(*set_up(model, X, y, cv=3, n_jobs=1), ())
        search = start_search(audit, {}, AMPLE, iterative=True)
        improving = loop.ImproveLoop(audit, search, Limits(**limits), AMPLE, time.monotonic() + seconds, len(X))
        improving.run()
        return improving

    return run


def test_two_faults_are_mended_in_turn_and_the_larger_first(looped):
    done = looped(Ridge(alpha=1e5, fit_intercept=False))
    first, second = (each.attempt for each in done.iterations)
    assert (first.remedy.title, second.remedy.title) == ("fit_intercept", "alpha")
    assert second.reference.score == first.outcome.score
    assert second.outcome.score == pytest.approx(4 / 5, abs=0.05)
    assert (done.finished, done.out_of_time) == (True, False)


@pytest.mark.parametrize(("gain", "last"), [(0.01, "alpha"), (2.0, "blend")])
def test_ctrl_c_ends_it_with_the_better_of_the_latest_step_and_the_earlier_blend(looped, monkeypatch, gain, last):
    def blend(_, search):
        remedy = Remedy("change_model", "blend", search.model, BLEND)
        return [loop.Iteration(search, Attempt(remedy, search.start, search.start, selection_bias=-gain), None)]

    monkeypatch.setattr(loop.ImproveLoop, "_blend", blend)
    monkeypatch.setattr(loop, "interrupted", iter([False, True]).__next__)
    done = looped(Ridge(alpha=1e5, fit_intercept=False))
    assert [each.attempt.remedy.title for each in done.iterations] == ["fit_intercept", last]


def test_a_sound_model_gets_no_step(looped):
    done = looped(Ridge(alpha=2))
    assert (done.iterations, done.finished) == ([], True)
    assert done.unanswered.findings() == []


def test_a_step_that_breaks_a_limit_is_not_taken(looped):
    assert looped(Ridge(alpha=1e5), max_latency=1e-12).iterations == []


def test_a_deadline_that_has_passed_ends_it_unfinished(looped):
    done = looped(Ridge(alpha=1e5), seconds=-1)
    assert (done.iterations, done.finished, done.out_of_time) == ([], False, True)
