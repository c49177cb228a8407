"""Error analysis of plain arrays, with no estimator."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, f1_score, log_loss, r2_score, roc_auc_score

from tests.predictions import predicted_rows
from trynext.analyses.errors import ErrorAnalysis
from trynext.analyses.errors.flips import flip_rate
from trynext.problem.prediction import Prediction

ROWS = 3000


def analysis(*args, **keywords):
    return ErrorAnalysis(predicted_rows(*args, **keywords))


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def risks(rng):
    """Log odds, and outcomes that follow them."""
    odds = rng.normal(-1, 1.5, ROWS)
    return odds, (rng.random(ROWS) < expit(odds)).astype(int)


def test_true_probabilities_alone_give_a_whole_report_with_no_finding(risks, tmp_path):
    odds, y = risks
    result = analysis(y, expit(odds))
    assert result.score.value == pytest.approx(roc_auc_score(y, odds))
    assert kinds(result) == []
    assert "Slices not searched" in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["rows"] == ROWS
    assert "Calibration" in result.save_html(tmp_path / "report.html").read_text(encoding="utf-8")


def test_overconfidence_is_found(risks):
    odds, y = risks
    assert "miscalibrated" in kinds(analysis(y, expit(4 * odds)))


def test_the_threshold_is_as_good_as_the_best_on_a_grid(risks):
    odds, y = risks
    low = expit(odds - 2)
    result = analysis(y, low, scoring="f1")
    best = max(f1_score(y, low >= cut) for cut in np.linspace(0.01, 0.5, 25))
    assert f1_score(y, low >= result.threshold) > best - 0.005
    assert result.tradeoff.decisions["score"].tolist() == pytest.approx([f1_score(y, low > 0.5), best], abs=0.02)


def test_flipped_labels_are_listed_by_their_place_in_the_input(rng):
    x, flipped = rng.normal(size=ROWS), rng.random(ROWS) < 0.1
    y = ((x > 0) ^ flipped).astype(float)
    y[:20] = np.nan
    result = analysis(y, 0.1 + 0.8 * expit(8 * x))
    assert "label_noise" in kinds(result)
    assert f1_score(flipped, np.isin(np.arange(ROWS), result.suspect_labels["row"])) > 0.9


@pytest.mark.parametrize(("slope", "shift"), [(2, 0), (1.5, -4)], ids=["hard", "rare class"])
def test_flips_show_in_the_calibration_of_a_model_that_learned_from_clean_labels(rng, slope, shift):
    odds, flipped = slope * rng.normal(size=10_000) + shift, rng.random(10_000) < 0.1
    y = rng.random(10_000) < expit(odds)
    result = analysis(y ^ flipped, expit(odds))
    assert "labels are wrong, or the model is wrong at random" in result.findings[0].summary
    assert flipped[result.suspect_labels["row"][:100]].mean() > 0.75
    assert result.label_error_share is None
    for miscalibrated in (odds, 1.4 * odds, 3 * odds, odds - 1):
        assert "label_noise" not in kinds(analysis(y, expit(miscalibrated)))


@pytest.mark.parametrize("classes", [2, 5])
def test_the_flip_rate_is_measured_only_for_a_model_that_is_otherwise_calibrated(rng, classes):
    logits = 2 * rng.normal(size=(20_000, classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    noisy = np.where(rng.random(len(y)) < 0.12, (y + rng.integers(1, classes, len(y))) % classes, y)
    assert flip_rate(softmax(logits, axis=1), noisy) == pytest.approx(0.12, abs=0.015)
    assert flip_rate(softmax(logits, axis=1), y) is None
    assert flip_rate(softmax(1.6 * logits, axis=1), noisy) is None


def test_a_models_blind_spot_is_a_slice_and_not_wrong_labels(rng):
    X = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["used", "ignored"])
    result = analysis((X["used"] > 0) ^ (X["ignored"] > 1), expit(4 * X["used"]), X=X)
    assert result.slices["columns"][0] == ["ignored"]
    assert "label_noise" not in kinds(result)


def test_a_few_risk_groups_are_not_wrong_labels_without_columns(rng):
    risk = rng.choice([0.12, 0.15, 0.85, 0.88], ROWS)
    assert analysis(rng.random(ROWS) < risk, risk).suspect_labels.empty


def test_a_bad_slice_is_found_and_a_second_set_of_predictions_fixes_it(rng):
    X = pd.DataFrame({"shop": rng.choice(list("abcde"), ROWS), "size": rng.normal(size=ROWS)})
    y, bad = rng.normal(0, 3, ROWS), (X["shop"] == "c").to_numpy()
    good = y + rng.normal(0, 0.3, ROWS)
    ours = good + bad * rng.normal(0, 2, ROWS)
    result = ErrorAnalysis(predicted_rows(y, ours, X=X), [("version 2", Prediction(good))])
    assert result.score.value == pytest.approx(r2_score(y, ours))
    assert result.rows_in(0) == np.flatnonzero(bad).tolist()
    assert result.slices["fixed_by"][0] == "version 2"
    assert "shop is c" in repr(result)


def test_the_word_behind_the_mistakes_is_found_from_labels_alone(rng):
    y, negated = rng.choice(["good", "bad"], 600), rng.random(600) < 0.1
    filler = [" ".join(rng.choice([f"w{number}" for number in range(40)], 8)) for _ in y]
    texts = [text + " not" * flag for text, flag in zip(filler, negated.tolist(), strict=True)]
    answers = np.where((y == "good") ^ negated, "good", "bad")
    result = analysis(y, answers, X=texts)
    assert result.score.value == pytest.approx(accuracy_score(y, answers))
    assert result.words["word"][0] == "not"
    assert result.threshold is None
    assert "not" in repr(result)


def test_columns_of_probabilities_are_matched_by_name(rng):
    y, table = rng.choice(["a", "b", "c"], 200), rng.dirichlet([1, 1, 1], 200)
    frame = pd.DataFrame(table, columns=["a", "b", "c"])[["c", "a", "b"]]
    assert analysis(y, frame, scoring="log_loss").score.value == pytest.approx(-log_loss(y, table))


def test_the_interval_is_the_binomial_one_and_widens_for_copies_in_groups(rng):
    y = rng.integers(0, 2, 400)
    answers = y ^ (rng.random(400) < 0.2)
    score, accuracy = analysis(y, answers, scoring="accuracy").score, accuracy_score(y, answers)
    assert score.high - score.low == pytest.approx(2 * 1.645 * (accuracy * (1 - accuracy) / 400) ** 0.5, rel=0.15)
    copies = np.repeat(np.arange(400), 9)
    grouped = analysis(y[copies], answers[copies], scoring="accuracy", groups=copies).score
    assert grouped.high - grouped.low == pytest.approx(score.high - score.low)


@pytest.mark.parametrize(("false_alarms", "reported"), [(3, False), (15, True)])
def test_a_rare_class_that_is_found_is_reported_only_for_many_false_alarms(false_alarms, reported):
    y = np.repeat([2, 0, 1], [25, 300, 300])
    answers = y.copy()
    answers[0], answers[25 : 25 + false_alarms] = 0, 2
    summaries = [each.summary for each in analysis(y, answers).findings if each.kind == "skewed_classes"]
    assert ["But only 62%" in each for each in summaries] == [True] * reported


@pytest.mark.parametrize("flipped", [False, True])
def test_a_class_that_nothing_predicts_is_not_taken_for_wrong_labels(rng, flipped):
    second = expit(rng.normal(0, 5, ROWS))
    chances = np.column_stack([0.85 * (1 - second), 0.85 * second, np.full(ROWS, 0.15)])
    y = np.where(rng.random(ROWS) < 0.15, 2, rng.random(ROWS) < second)
    y = np.where(flipped & (rng.random(ROWS) < 0.15), (y + rng.integers(1, 3, ROWS)) % 3, y)
    assert ("label_noise" in kinds(analysis(y, chances))) == flipped


@pytest.mark.parametrize("sure", [5, 30])
def test_a_chance_outcome_that_is_certain_in_a_few_rows_is_not_taken_for_wrong_labels(rng, sure):
    second = expit(rng.normal(0, 8, ROWS))
    chances = np.column_stack([0.85 * (1 - second), 0.85 * second, np.full(ROWS, 0.15)])
    y = np.where(rng.random(ROWS) < 0.15, 2, rng.random(ROWS) < second)
    chances[:sure], y[:sure] = [0.01, 0.01, 0.98], 2
    assert "label_noise" not in kinds(analysis(y, chances))


def test_two_chance_outcomes_are_not_taken_for_wrong_labels_either(rng):
    second = expit(rng.normal(0, 8, ROWS))
    chances = np.column_stack([0.8 * (1 - second), 0.8 * second, np.full((ROWS, 2), 0.1)])
    chances[:30], chances[30:60] = [0.01, 0.01, 0.97, 0.01], [0.01, 0.01, 0.01, 0.97]
    y = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    assert "label_noise" not in kinds(analysis(y, chances))


def test_a_small_floor_among_the_common_classes_does_not_make_many_chance_outcomes_wrong_labels(rng):
    second = 0.02 + 0.96 * expit(rng.normal(0, 8, ROWS))
    chances = np.column_stack([0.8 * (1 - second), 0.8 * second, np.full((ROWS, 8), 0.025)])
    chances[:160] = 0.002 + 0.98 * np.eye(10)[2:].repeat(20, axis=0)
    y = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    assert "label_noise" not in kinds(analysis(y, chances))


def test_two_chance_outcomes_beside_one_common_class_are_not_taken_for_wrong_labels(rng):
    risk = 0.1 + 0.005 * rng.random(ROWS)
    chances = np.column_stack([1 - 2 * risk, risk, risk])
    chances[:60], chances[60:120] = [0.01, 0.98, 0.01], [0.01, 0.01, 0.98]
    y = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    assert "label_noise" not in kinds(analysis(y, chances))


def test_flips_beside_a_class_that_nothing_predicts_do_not_make_its_rows_suspects(rng):
    second = expit(rng.normal(0, 8, ROWS))
    chances = np.column_stack([0.85 * (1 - second), 0.85 * second, np.full(ROWS, 0.15)])
    true = np.where(rng.random(ROWS) < 0.15, 2, rng.random(ROWS) < second)
    y = np.where((true < 2) & (rng.random(ROWS) < 0.15), 1 - true, true)
    result = analysis(y, chances)
    summary = next(each.summary for each in result.findings if each.kind == "label_noise")
    assert int(re.match(r"About (\d+)", summary)[1]) == pytest.approx(100 * (y != true).mean(), abs=2)
    assert (y != true)[result.suspect_labels["row"]].mean() > 0.8


@pytest.mark.parametrize("shares", [[0.9, 0.05, 0.05], [0.46] * 2 + [0.01] * 8])
def test_flips_are_found_where_they_outnumber_the_rare_classes(rng, shares):
    classes = len(shares)
    true = rng.choice(classes, ROWS, p=shares)
    chances = softmax(6 * np.eye(classes)[true] + rng.normal(size=(ROWS, classes)), axis=1)
    y = np.where(rng.random(ROWS) < 0.15, (true + rng.integers(1, classes, ROWS)) % classes, true)
    result = analysis(y, chances)
    assert "label_noise" in kinds(result)
    assert np.isin(np.flatnonzero(y != true), result.suspect_labels["row"]).mean() > 0.9
