"""Code tells failures and warnings apart by their types, whatever their text says."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from trynext import InputError
from trynext.cli.flags import as_flag
from trynext.engine.run import required, run
from trynext.engine.shortcuts import RidgeGram
from trynext.engine.trial import Failure, Trial
from trynext.keywords import keyword, spelled_by
from trynext.problem.problem import Problem

X, y = make_regression(80, 3, noise=5, random_state=0)


class Troubled(Ridge):
    def __init__(self, trouble=None):
        super().__init__()
        self.trouble = trouble

    def fit(self, X, y):
        if not isinstance(self.trouble, Warning):
            raise self.trouble
        warnings.warn(self.trouble, stacklevel=1)
        return super().fit(X, y)


def outcomes_of(*models, X=X):
    return list(run(Problem.of(X, y, cv=2, n_jobs=1), [Trial(model) for model in models]).values())


@pytest.mark.parametrize(
    ("error", "failure", "way_out"),
    [
        (MemoryError(), Failure.OUT_OF_MEMORY, r"fewer jobs \(n_jobs=\)"),
        (RuntimeError("MemoryError, see --fit-timeout"), Failure.RAISED, "on its own"),
    ],
)
def test_the_way_out_follows_the_kind_of_failure(error, failure, way_out):
    (outcome,) = outcomes_of(Troubled(error))
    assert outcome.failure is failure
    with pytest.raises(InputError, match=way_out):
        required(outcome)


@pytest.mark.parametrize(("model", "way_out"), [(Ridge(), "Columns"), (Ridge(alpha=-1), "on its own")])
@pytest.mark.parametrize("cell", [np.nan, "high", pd.Timestamp("2020-01-01")])
def test_encoding_is_advised_only_if_it_makes_the_model_work(model, way_out, cell):
    (outcome,) = outcomes_of(model, X=pd.DataFrame(X).rename(columns=str).assign(odd=cell))
    with pytest.raises(InputError, match=way_out):
        required(outcome)


def test_a_worker_spells_keywords_as_its_caller_does():
    class Asking(Ridge):
        def fit(self, X, y):
            raise InputError(f"give {keyword('n_jobs', 2)}")

    # A time limit sends every fit to a worker.
    problem, trial = Problem.of(X, y, cv=2, n_jobs=1, fit_timeout=600), Trial(Asking())
    with spelled_by(as_flag):
        assert run(problem, [trial])[trial].error == "give --jobs 2"


def test_a_subclass_of_the_convergence_warning_counts():
    class Unfinished(ConvergenceWarning):
        pass

    unfinished, other = outcomes_of(Troubled(Unfinished("slow")), Troubled(UserWarning("ConvergenceWarning")))
    assert (unfinished.stopped_early, other.stopped_early) == (True, False)
    assert unfinished.warnings == ("Unfinished: slow",)


def test_a_broken_shortcut_is_reported_once_and_changes_no_score(monkeypatch, caplog):
    monkeypatch.setattr(RidgeGram, "fit", lambda *_: {}["planted"])
    for outcome in outcomes_of(Ridge(1), Ridge(10)):
        folds = [(fold.train, fold.test) for fold in outcome.problem.folds]
        assert outcome.scores == pytest.approx(cross_val_score(outcome.trial.estimator, X, y, cv=folds))
    assert caplog.text.count("RidgeGram raised KeyError: 'planted'") == 1


def test_a_shortcut_is_not_blamed_for_data_that_the_model_cannot_fit(monkeypatch, caplog):
    monkeypatch.setattr(RidgeGram, "fit", lambda *_: {}["planted"])
    assert not any(outcome.ok for outcome in outcomes_of(Ridge(1), Ridge(10), X=np.where(X > 1, np.nan, X)))
    assert not caplog.text
