"""Where scikit-learn's L-BFGS stops short of the optimum, the logistic shortcut stops at the same point."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from tests.engine.test_shortcuts import answered, quick, seeds, table, varied
from trynext.engine.run import run
from trynext.engine.setup import set_up

PATH = varied("C", [1e-3, 1, 1e3])


@settings(quick, max_examples=8)
@given(seeds, st.sampled_from([2, 3]), st.booleans(), st.sampled_from([None, "balanced"]), st.sampled_from([5, 14]))
def test_a_fit_cut_short_is_the_plain_fit(seed, classes, weighted, class_weight, max_iter):
    X, y, weights = table(seed, 900, classes)
    model = LogisticRegression(class_weight=class_weight, max_iter=max_iter)
    assert all(answered(model, X, y, PATH, 1e-8, sample_weight=weights if weighted else None))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fit_that_its_tolerance_ends_far_from_the_optimum_is_the_plain_fit(classes):
    X, y, _ = table(0, 900, classes)
    correlated = X[:, :1] + X[:, 1:5] / 300
    loose, tight = (LogisticRegression(C=1e3, tol=tol, max_iter=500).fit(correlated, y) for tol in (1e-3, 1e-8))
    assert np.abs(loose.predict_proba(correlated) - tight.predict_proba(correlated)).max() > 0.01
    assert all(answered(LogisticRegression(tol=1e-3), correlated, y, PATH, 1e-6))


@pytest.mark.parametrize(("own", "missing", "words"), [({}, np.nan, "NaN"), ({"max_iter": -1}, 0, "max_iter")])
def test_what_scikit_learn_refuses_fails_in_its_words(own, missing, words):
    X, y, _ = table(0, 900, 2)
    X[::50, 0] = missing
    estimator, problem = set_up(LogisticRegression(**own), X, y, cv=3, n_jobs=1)
    assert all(words in outcome.error for outcome in run(problem, PATH(estimator)).values())
