"""The first screen's three answers agree with each other, and with the rest of the page."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

import trynext
from trynext.display.blocks import Lead
from trynext.display.html import fragment

QUESTIONS = ["How good is it?", "What is wrong?", "What do I do now?"]


def answers(result):
    return {block.question: block for block in result.page().blocks if isinstance(block, Lead)}


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"months": rng.lognormal(3, 0.5, rows), "b": rng.normal(size=rows)})
    return X, X["months"] / 10 + X["b"] + rng.normal(size=rows)


def test_improve_names_a_leak_as_what_is_wrong_and_says_what_its_score_means():
    X, y = table(150)
    result = trynext.improve(Ridge(), X.assign(refund=2 * y), y, keep_model=True, cv=3, n_jobs=1)
    assert list(answers(result)) == QUESTIONS
    good, wrong, action = answers(result).values()
    assert "The score is R², the share of the target's variance" in good.text
    assert "gives the target away" in wrong.label and "refund" in wrong.text
    assert action.label == "Use your model without refund"
    assert " ".join(str(result).split()).count(result.findings[0].summary) == 1


# A model that makes too little of the column does no worse once it is 12 times as large.
@pytest.mark.parametrize(("weight", "verdict"), [(0.014, "inconclusive"), (0.05, "data_mismatch")])
def test_a_broken_column_in_later_rows_is_what_is_wrong_and_its_repair_is_what_to_do(weight, verdict):
    (X, y), (later, later_y) = table(500), table(500, seed=1)
    later["months"] *= 12
    result = trynext.evaluate(lambda rows: rows["b"] + weight * rows["months"], X, y, later=(later, later_y))
    assert result.steps and result.verdict == verdict
    assert list(answers(result)) == QUESTIONS
    _, wrong, action = answers(result).values()
    assert '"months" is 12 times larger' in wrong.text and action.label == 'Divide "months" by 12'


def test_columns_that_a_model_relies_on_together_are_not_said_to_do_nothing():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=300)
    X = pd.DataFrame({name: signal + 0.2 * rng.normal(size=300) for name in "abcd"}).assign(noise=rng.normal(size=300))
    model = ExtraTreesRegressor(10, max_features=1, random_state=0)
    result = trynext.explain(model, X, signal + 1.5 * rng.normal(size=300), cv=3, n_jobs=1)
    assert "related columns" in result.summary and set(result.not_holding_up["column"]) > {"noise"}
    assert 'It leans on "noise" in training' in " ".join(str(result).split())


def test_a_chart_does_not_repeat_the_answer_above_it():
    curve = trynext.learning_curve(Ridge(), *table(100), cv=3, n_jobs=1)
    assert fragment(curve.page()).count("Twice the training rows would") == 1
