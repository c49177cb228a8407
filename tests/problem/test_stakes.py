import numpy as np
import pytest
from sklearn.metrics import (
    confusion_matrix,
    fbeta_score,
    log_loss,
    make_scorer,
    precision_score,
    recall_score,
    roc_curve,
)

import trynext
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.thresholds import Ranked, best_threshold, rates_decisions
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.problem.target import Target

RNG = np.random.default_rng(0)
CHANCES = RNG.beta(1, 5, 1000)
TRUTH = (RNG.random(1000) < CHANCES).astype(int)
WEIGHTS = RNG.uniform(0.5, 2, 1000)
TARGET = Target.of(TRUTH, "classification")
SAID = Prediction((CHANCES > 0.3).astype(int), np.column_stack([1 - CHANCES, CHANCES]))


def test_cost_prices_each_cell_of_the_confusion_matrix():
    cells = confusion_matrix(TRUTH, SAID.values, sample_weight=WEIGHTS, normalize="all")
    score = metric_for("cost:fp=2,fn=10", TARGET).rate(TRUTH, SAID, WEIGHTS)
    assert score == pytest.approx(-2 * cells[0, 1] - 10 * cells[1, 0])


def test_costs_can_name_the_classes_and_the_others_cost_one():
    target = Target.of(np.array(["cat", "dog", "fox", "cat"]), "classification")
    assert metric_for("cost:cat_as_dog=5", target).rate(target.values, Prediction(np.array([1, 0, 2, 0]))) == -6 / 4


def test_recall_under_a_cap_is_a_point_of_the_roc_curve():
    alarms, recalls, _ = roc_curve(TRUTH, CHANCES, sample_weight=WEIGHTS, drop_intermediate=False)
    score = metric_for("recall_at_fpr:5%", TARGET).rate(TRUTH, SAID, WEIGHTS)
    assert score == pytest.approx(recalls[alarms <= 0.05].max())


def test_precision_and_lift_are_those_of_the_top_rows():
    precision = TRUTH[np.argsort(-CHANCES)[:100]].mean()
    assert metric_for("precision_at_top:10%", TARGET).rate(TRUTH, SAID) == pytest.approx(precision)
    assert metric_for("lift_at_top:0.1", TARGET).rate(TRUTH, SAID) == pytest.approx(precision / TRUTH.mean())


@pytest.mark.parametrize("scoring", ["recall_at_fpr:10%", "precision_at_top:10%", "lift_at_top:10%"])
def test_the_standard_error_is_near_the_bootstraps(scoring):
    metric, draws = metric_for(scoring, TARGET), np.random.default_rng(1).integers(1000, size=(200, 1000))
    spread = np.std([metric.rate(TRUTH[rows], SAID.at(rows)) for rows in draws])
    assert np.linalg.norm(metric.rate_and_influence(TRUTH, SAID)[1]) == pytest.approx(spread, rel=0.25)


@pytest.mark.parametrize("scoring", ["f2", make_scorer(fbeta_score, beta=2)])
def test_the_threshold_is_about_the_best_of_a_fine_grid(scoring):
    threshold = best_threshold(metric_for(scoring, TARGET), Ranked(TARGET, CHANCES))
    best = max(fbeta_score(TRUTH, cut <= CHANCES, beta=2) for cut in np.linspace(0.02, 0.4, 39))
    assert fbeta_score(TRUTH, threshold <= CHANCES, beta=2) > best - 0.01


def test_the_threshold_for_true_probabilities_is_the_ratio_of_the_costs():
    rng = np.random.default_rng(0)
    chances = rng.random(40_000)
    target = Target.of((rng.random(40_000) < chances).astype(int), "classification")
    assert best_threshold(metric_for("cost:fp=1,fn=4", target), Ranked(target, chances)) == pytest.approx(0.2, abs=0.03)


def test_the_threshold_for_a_cap_keeps_to_it_and_gives_the_recall_that_is_scored():
    metric = metric_for("recall_at_fpr:5%", TARGET)
    flagged = best_threshold(metric, Ranked(TARGET, CHANCES)) <= CHANCES
    assert flagged[TRUTH == 0].mean() <= 0.05
    assert flagged[TRUTH == 1].mean() == pytest.approx(metric.rate(TRUTH, SAID))


@pytest.mark.parametrize(
    "scoring",
    [
        "recall",
        "roc_auc",
        make_scorer(recall_score),
        make_scorer(precision_score),
        make_scorer(log_loss, response_method="predict_proba"),
    ],
)
def test_a_score_that_is_one_sided_or_needs_no_decisions_has_no_threshold(scoring):
    assert not rates_decisions(metric_for(scoring, TARGET), Ranked(TARGET, CHANCES))


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("cost", "needs its figures"),
        ("cost:fp=-1", "not a cost"),
        ("cost:1_as_7=2", 'a class "7"'),
        ("recall_at_fpr:5", "a share"),
    ],
)
def test_bad_stakes_are_named(scoring, message):
    with pytest.raises(trynext.InputError, match=message):
        metric_for(scoring, TARGET)


def test_a_cap_that_the_folds_cannot_measure_is_refused_and_a_loose_one_is_noted():
    X, y = CHANCES[:, None], np.arange(1000) < 200
    with pytest.raises(trynext.InputError, match=r"160 negative rows.*about 0\.62% on new rows.*cap of 0\.63%"):
        Problem.of(X, y, scoring="recall_at_fpr:0.1%")
    assert "about 1.2% on new rows" in Problem.of(X, y, scoring="recall_at_fpr:1%").notes[0]
    assert not Problem.of(X, y, scoring="recall_at_fpr:5%").notes
    # Scores that are pure noise find the share of positives that they flag of the negatives.
    metric, noise = metric_for("recall_at_fpr:0.1%", TARGET), np.random.default_rng(0).random((300, 1000))
    recalls = [metric.rate(1 * (np.arange(1000) >= 160), Prediction(y, margins=each)) for each in noise]
    assert np.mean(recalls) == pytest.approx(0.0062, rel=0.2)
