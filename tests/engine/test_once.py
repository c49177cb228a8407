"""No fit is made twice, and one that is reused is the fit that scikit-learn would make."""

import os

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tests.engine.hazards import Hazard, gone, marked, until
from trynext.engine.backends import workers
from trynext.engine.run import run, run_ahead, session
from trynext.engine.sampling import transform_sample
from trynext.engine.trial import Trial
from trynext.models import BlendClassifier, BlendRegressor, Columns
from trynext.problem.problem import Problem

numbers, y = make_classification(120, 4, random_state=0)
X = pd.DataFrame(numbers, columns=list("abcd"))


def problem_of(y=y, **options):
    return Problem.of(X, y, **{"cv": 2, "n_jobs": 1, **options})


@pytest.fixture
def fitted(monkeypatch):
    """The number of rows of each fit of naive Bayes."""
    sizes, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda self, X, y: sizes.append(len(y)) or fit(self, X, y))
    return sizes


def assert_as_scikit_learn(outcome):
    problem, trial = outcome.problem, outcome.trial
    folds = [(trial.training_rows(problem, number), fold.test) for number, fold in enumerate(problem.folds)]
    expected = cross_validate(
        trial.estimator, X, problem.target.labels, cv=folds, scoring=problem.metric.name, return_train_score=True
    )
    assert outcome.scores == pytest.approx(expected["test_score"], abs=1e-9)
    if trial.train:
        assert outcome.train_scores == pytest.approx(expected["train_score"], abs=1e-9)


def test_transformers_that_give_the_same_numbers_share_a_fit(fitted):
    starts = [
        [],
        [make_column_transformer(("passthrough", list(X)))],
        [make_column_transformer(("passthrough", ["a"]))],
    ]
    trials = [Trial(make_pipeline(*start, Columns(), GaussianNB()), train=True) for start in starts]
    outcomes = run(problem_of(), trials)
    assert len(fitted) == 2 * 2
    for outcome in outcomes.values():
        assert_as_scikit_learn(outcome)


def test_a_transformer_that_fails_does_not_take_the_others_with_it():
    sound, broken = (Trial(make_pipeline(step, GaussianNB())) for step in (MinMaxScaler(), MinMaxScaler((1, 0))))
    outcomes = run(problem_of(), [broken, sound])
    assert "feature range" in outcomes[broken].error
    assert_as_scikit_learn(outcomes[sound])


def test_a_fit_serves_every_trial_that_asks_for_no_more(fitted):
    model, problem = make_pipeline(StandardScaler(), GaussianNB()), problem_of()
    renamed = Pipeline([("scale", StandardScaler()), ("model", GaussianNB())])
    with session(problem):
        lean, full = run(problem, [Trial(model), Trial(model, train=True, keep=True)]).values()
        run(problem, [Trial(renamed, rows=10_000, folds=(1,)), Trial(model, rows=1.0, train=True)])
        assert fitted == [60, 60]
        (kept,) = run(problem, [Trial(renamed, keep=True, folds=(0,))]).values()
    assert list(kept.fits[0].fitted.named_steps) == ["scale", "model"]
    assert (lean.fits[0].train, lean.fits[0].fitted) == (None, None)
    assert_as_scikit_learn(lean)
    assert_as_scikit_learn(full)


@pytest.mark.parametrize("model", [GaussianNB(), RandomForestClassifier(2, max_depth=2, random_state=0)])
def test_a_sample_of_training_rows_grows_until_a_rare_class_can_be_scored(model):
    rare = np.arange(8_000) % 100 == 0
    problem = Problem.of(np.random.default_rng(0).normal(size=(len(rare), 1)), rare, scoring="roc_auc", n_jobs=1)
    (outcome,) = run(problem, [Trial(model, train=20)]).values()
    assert outcome.ok
    assert all(10 <= rare[fit.train.rows].sum() < 40 for fit in outcome.fits.values())


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "r2"])
def test_a_blend_is_the_average_of_its_members_trials(scoring):
    if scoring == "r2":
        blend, target = (
            BlendRegressor([(3, Ridge()), (1, RandomForestRegressor(4, random_state=0))]),
            numbers[:, 0] ** 2,
        )
    else:
        scaled = make_pipeline(MinMaxScaler(), LogisticRegression())
        blend, target = BlendClassifier([(3, scaled), (1, RandomForestClassifier(4, random_state=0))]), y
    trials = [Trial(make_pipeline(StandardScaler(), blend), rows=0.5, train=500), Trial(blend)]
    for outcome in run(problem_of(target, scoring=scoring), trials).values():
        assert_as_scikit_learn(outcome)


def test_a_blend_reuses_the_fits_of_its_members_and_fails_with_them(fitted):
    problem, model = problem_of(), make_pipeline(StandardScaler(), GaussianNB())

    def with_member(member, weight=1):
        return Trial(make_pipeline(StandardScaler(), BlendClassifier([(1, GaussianNB()), (weight, member)])))

    blends = [with_member(LogisticRegression()), with_member(LogisticRegression(C=-1)), with_member(GaussianNB(), -1)]
    _, sound, broken, weightless = run(problem, [Trial(model), *blends]).values()
    assert len(fitted) == 2
    assert sound.ok
    assert "'C' parameter" in broken.error
    assert "sum to zero" in weightless.error


def test_histogram_boosting_leaves_the_environment_as_it_was(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    (outcome,) = run(problem_of(), [Trial(HistGradientBoostingClassifier(max_iter=2))]).values()
    assert outcome.ok
    assert "OMP_NUM_THREADS" not in os.environ


def test_trials_that_run_ahead_are_fitted_once_and_only_if_asked_for(fitted):
    problem, wanted = problem_of(), Trial(GaussianNB())
    with session(problem):
        run_ahead(problem, [wanted])
        run_ahead(problem, [wanted, Trial(GaussianNB(), rows=20)])
        outcome = run(problem, [Trial(clone(wanted.estimator))]).popitem()[1]
    assert fitted == [60, 60]
    assert_as_scikit_learn(outcome)


def test_a_worker_runs_ahead_while_this_process_is_away_and_is_stopped_at_the_end(tmp_path):
    (quick := tmp_path / "quick").mkdir()
    (endless := tmp_path / "endless").mkdir()
    problem, trial = problem_of(n_jobs=2), Trial(Hazard(marks=str(quick)))
    workers.warm_for(2)
    with session(problem):
        run_ahead(problem, [trial])
        until(lambda: len(list(quick.iterdir())) == 2)
        assert run(problem, [trial])[trial].ok
        run_ahead(problem, [Trial(Hazard("hang", str(endless)))])
        until(lambda: marked(endless))
        assert run(problem, [other := Trial(GaussianNB())])[other].ok
    assert len(list(quick.iterdir())) == 2
    until(lambda: gone(marked(endless)))


def test_a_sample_for_planning_and_the_trials_on_its_rows_share_their_transformers(monkeypatch):
    calls, fit = [], StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda self, X, y: calls.append(len(y)) or fit(self, X, y))
    problem, trial = problem_of(), Trial(make_pipeline(StandardScaler(), GaussianNB()), folds=(1,))
    with session(problem):
        transform_sample(problem, [StandardScaler()])
        assert run(problem, [trial])[trial].ok
    assert calls == [60]
