import json
import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import trynext
from trynext.analyses.errors import ErrorAnalysis, analyze, references
from trynext.analyses.errors.out_of_fold import held_out_thresholds
from trynext.analyses.errors.slices import fixable_first
from trynext.cli.app import run
from trynext.engine.run import run as run_trials
from trynext.engine.trial import Trial
from trynext.problem.prediction import Prediction
from trynext.problem.target import Target


def analysis(model, X, y, **options):
    return trynext.error_analysis(model, X, y, n_jobs=1, **options)


def kinds(result):
    """The findings that need no further fit."""
    return [finding.kind for finding in ErrorAnalysis(result.predicted).findings]


def half_space(rows, noise=0.0, shift=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    return X, (X[:, 0] + X[:, 1] + noise * rng.logistic(size=rows) > shift).astype(int)


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    columns = {
        "contract": rng.choice(["monthly", "yearly", "none"], 3000),
        "tenure": rng.integers(0, 20, 3000),
        "income": np.where(rng.random(3000) < 0.1, np.nan, rng.normal(size=3000)),
        "usage": rng.normal(size=3000),
    }
    return pd.DataFrame(columns, index=rng.integers(50, size=3000))


def noisy_inside(customers, inside):
    return customers["usage"].to_numpy() + np.random.default_rng(1).normal(size=len(inside)) * np.where(inside, 2, 0.3)


def test_a_planted_slice_comes_first_in_the_users_words(customers):
    inside = ((customers["contract"] == "monthly") & (customers["tenure"] < 6)).to_numpy()
    result = analysis("linear", customers, noisy_inside(customers, inside))
    first = result.slices.iloc[0]
    assert set(first["rule"].split(" and ")) == {"contract is monthly", "tenure < 6"}
    assert result.rows_in(0) == np.flatnonzero(inside).tolist()
    assert first["share"] == pytest.approx(result.predicted.errors[inside].sum() / result.predicted.errors.sum())
    assert "weak_slice" in kinds(result)


def test_missing_is_a_value_and_rows_keep_their_place_in_x(customers):
    inside = customers["income"].isna().to_numpy()
    y = noisy_inside(customers, inside)
    y[:100] = np.nan
    result = analysis("linear", customers, y)
    assert result.slices["rule"][0] == "income is missing"
    assert result.rows_in(0) == [row for row in np.flatnonzero(inside) if row >= 100]


def test_a_sorted_table_shuffled_with_the_same_seed_is_still_split_fairly():
    position = np.random.default_rng(0).permutation(2400).astype(float)
    y = np.random.default_rng(1).normal(size=2400) * np.where(position < 240, 6, 1)
    rows = analysis(LinearRegression(), position[:, None], y).rows_in(0)
    assert np.mean(position[rows] < 240) > 0.9


def test_errors_that_fall_at_random_make_no_slice(customers):
    y = noisy_inside(customers, np.zeros(len(customers), dtype=bool))
    result = analysis("linear", customers, y)
    assert result.slices.empty
    assert kinds(result) == []


def test_a_rule_that_luck_confirms_among_a_thousand_columns_is_no_slice():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1000))
    y = X[:, :2].argmax(axis=1)
    y = np.where((X[:, -1] > 0.5) & (X[:, -2] < -0.5), rng.permutation(y), y)
    assert {column for each in analysis(GaussianNB(), X, y).slices["columns"] for column in each} <= {0, 1, 998, 999}


def test_a_result_outlasts_a_change_to_the_users_frame(customers):
    result = analysis("linear", customers, noisy_inside(customers, customers["income"].isna()))
    del customers["income"]
    assert result.slices["rule"][0] == "income is missing"


def test_slices_of_texts_and_of_sparse_columns_name_the_word():
    rng = np.random.default_rng(0)
    good, ironic = rng.random(600) < 0.5, rng.random(600) < 0.15
    texts = [
        f"{'fine' if a else 'poor'} film {'truly' if b else 'indeed'} take{n % 150}"
        for n, (a, b) in enumerate(zip(good, ironic, strict=True))
    ]
    result = analysis("linear", texts, good ^ ironic)
    assert result.rows_in(0) == np.flatnonzero(ironic).tolist()
    assert result.words["word"][0] == "truly"
    counts = sparse.csr_matrix(np.column_stack([good, ironic]).astype(float))
    assert analysis(LogisticRegression(), counts, good ^ ironic).slices["rule"][0] == "x1 is not 0"


def test_a_slice_that_another_model_fits_leads_one_that_is_only_noisy():
    X, _ = half_space(2000)
    missed, noisy = X[:, 1] > 1.2, X[:, 1] < -0.8
    y = X[:, 0] + 2.5 * missed * np.sign(X[:, 2] * X[:, 3] + X[:, 2])
    y += np.random.default_rng(1).normal(size=2000) * np.where(noisy, 5, 0.3)
    result = analysis("linear", X, y)
    assert result.slices["fixable"].tolist()[:1] == [True]
    assert missed[result.rows_in(0)].mean() > 0.9
    assert noisy[result.hard_slices[0].inside].mean() > 0.9
    assert result.hard_slices[0].share > result.found[0].share
    assert "Fixable slice" in str(result)
    unmeasured = ErrorAnalysis(result.predicted)
    assert unmeasured.hard_slices == []
    assert None in [each["fixable"] for each in unmeasured.to_dict()["slices"]]


def test_a_risk_that_the_model_misses_is_fixable_though_the_likelier_class_stays_the_same():
    X, _ = half_space(4000)
    missed = (np.abs(X[:, 2]) < 0.15).astype(float)
    risk = np.where(missed, 0.4, expit(X[:, 0] - 4))
    result = analysis(LogisticRegression(), X, np.random.default_rng(1).random(4000) < risk)
    assert result.slices["fixable"][0]
    assert missed[result.rows_in(0)].mean() > 0.8


@pytest.mark.parametrize(("weights", "scoring"), [(None, "roc_auc"), ("balanced", "balanced_accuracy")])
def test_where_the_right_model_can_only_guess_no_slice_is_fixable(weights, scoring):
    result = analysis(LogisticRegression(class_weight=weights), *half_space(3000, noise=0.8, shift=2), scoring=scoring)
    assert len(result.slices)
    assert not result.slices["fixable"].any()
    assert weights or "weak_slice" not in [finding.kind for finding in result.findings]
    assert "No fixable slice found" in str(result)


def test_a_recalibration_fixes_a_slice_with_no_other_model():
    X, _ = half_space(1500)
    y = X[:, 0] + 4 * (np.abs(X[:, 1]) < 0.1) + np.random.default_rng(1).normal(0, 0.2, 1500)
    first = ErrorAnalysis(analysis(LinearRegression(), X, y).predicted).slices.iloc[0]
    assert first["fixed_by"] == "recalibration"
    assert first["gain"] > 0.7


def test_the_error_due_to_wrong_labels_is_what_the_true_labels_would_remove():
    X, _ = half_space(800)
    y, flipped = X[:, 0] + 0.6 * np.abs(X[:, 1]) > 0.5, np.arange(800) % 10 == 0
    result = analysis(LogisticRegression(), X, y ^ flipped, scoring="accuracy")
    predicted = result.predicted.prediction.values
    removed = 1 - np.mean(predicted != y) / np.mean(predicted != (y ^ flipped))
    assert result.label_error_share == pytest.approx(removed, abs=0.1)
    assert analysis(LinearRegression(), X, X[:, 0]).label_error_share is None


def test_wrong_labels_are_found_where_two_of_many_columns_decide():
    X = np.random.default_rng(21).normal(size=(1000, 600))
    flipped = np.isin(np.arange(1000), np.random.default_rng(2).choice(1000, 100, replace=False))
    found = trynext.error_analysis("linear", X, (X[:, 0] + X[:, 1] > 0) ^ flipped, n_jobs=1).suspect_labels["row"]
    assert 2 * flipped[found].sum() / (len(found) + flipped.sum()) > 0.75


def trees_on_two_folds(result):
    forest = ExtraTreesClassifier if result.task == "classification" else ExtraTreesRegressor
    trial = Trial(forest(30, min_samples_leaf=8, max_features=None, random_state=0), folds=(3, 4))
    return run_trials(result.problem, [trial])[trial]


def test_a_rival_on_some_folds_tells_fixable_slices_from_hard_ones_with_no_further_fit(monkeypatch):
    X, _ = half_space(4000)
    missed, noisy = X[:, 1] > 1, X[:, 1] < -0.8
    y = X[:, 0] + 4 * missed * np.sign(X[:, 2]) + np.random.default_rng(1).normal(size=4000) * np.where(noisy, 4, 0.3)
    alone = analysis(LinearRegression(), X, y)
    result = analyze(alone.outcome, trees_on_two_folds(alone))
    monkeypatch.delattr(references, "run")
    assert result.found[0].fixed_by == "a forest"
    assert missed[result.found[0].inside].mean() > 0.9
    assert noisy[result.hard_slices[0].inside].mean() > 0.9


def test_a_slice_is_not_called_hard_when_too_few_of_its_rows_were_compared():
    X, _ = half_space(2000)
    y = X[:, 0] + np.random.default_rng(1).normal(size=2000) * np.where(X[:, 1] > 1, 3, 0.3)
    result = ErrorAnalysis(analysis(LinearRegression(), X, y).predicted)
    for rows, fixable in ((60, None), (2000, True)):
        compared = np.arange(2000) < rows
        [judged] = fixable_first(result.predicted, result.found[:1], [("the truth", Prediction(y[:rows]))], compared)
        assert judged.fixable is fixable


@pytest.mark.parametrize(
    ("noise", "shift", "flips", "fitted"), [(0.7, 1.5, 0, False), (0, 0, 0.1, True), (0, 0, 0.002, True)]
)
def test_rivals_spare_the_references_only_where_no_label_would_be_listed(noise, shift, flips, fitted, monkeypatch):
    X, y = half_space(3000, noise, shift)
    alone = analysis(GaussianNB(), X, y ^ (np.random.default_rng(2).random(3000) < flips))
    result, expected, runs = analyze(alone.outcome, trees_on_two_folds(alone)), alone.suspect_labels, []
    monkeypatch.setattr(references, "run", lambda *given: runs.append(1) or run_trials(*given))
    assert result.suspect_labels["row"].tolist() == expected["row"].tolist()
    assert bool(runs) == bool(len(expected)) == fitted


def test_a_diagnosis_lists_the_same_labels_whatever_its_rivals():
    X, y = half_space(400)
    result = analysis(LogisticRegression(), X, y ^ (np.arange(400) % 8 == 0))
    rival = run_trials(result.problem, [trial := Trial(GaussianNB())])[trial]
    assert len(result.suspect_labels) > 30
    pd.testing.assert_frame_equal(analyze(result.outcome, rival).suspect_labels, result.suspect_labels)


@pytest.mark.parametrize(("risk", "extra_risk"), [(0.09, 0.2), (0.09, 0.55), (0.23, 0.42)])
def test_a_rare_outcome_that_can_befall_any_row_is_not_a_wrong_label(risk, extra_risk):
    X, _ = half_space(2500)
    defaulted = np.random.default_rng(1).random(2500) < risk + extra_risk * (X[:, 0] > 1.2)
    result = analysis(LogisticRegression(), X, defaulted)
    assert result.suspect_labels.empty
    assert result.label_error_share is None


@pytest.mark.parametrize(
    ("rates", "noisy"),
    [([0.2, 0.75], False), ([0.13, 0.14, 0.15, 0.16, 0.35, 0.5, 0.93, 0.97], False), ([0.1] * 6 + [0.9] * 6, True)],
)
def test_a_few_kinds_of_row_show_wrong_labels_only_if_many_err_at_one_rate(rates, noisy):
    rng = np.random.default_rng(0)
    kind = rng.integers(len(rates), size=1200)
    X = pd.DataFrame({"kind": [f"kind {each}" for each in kind], "site": "north"})
    result = analysis("linear", X, rng.random(1200) < np.take(rates, kind))
    assert ("label_noise" in [finding.kind for finding in result.findings]) == noisy
    assert result.suspect_labels.empty != noisy


def test_flipped_labels_are_found_and_corrected():
    X, y = half_space(800)
    flipped = np.arange(800) % 10 == 0
    result = analysis(LogisticRegression(), X, np.where(y ^ flipped, "a", "b"))
    suspects = result.suspect_labels
    assert 2 * flipped[suspects["row"]].sum() / (flipped.sum() + len(suspects)) > 0.88
    assert (suspects["given"] != suspects["suggested"]).all()
    assert suspects["confidence"].is_monotonic_decreasing
    assert result.findings[0].kind == "label_noise"


def test_other_models_are_fitted_only_where_they_could_change_the_answer(monkeypatch):
    fits, fit = [], KNeighborsClassifier.fit
    monkeypatch.setattr(KNeighborsClassifier, "fit", lambda *given: fits.append(1) or fit(*given))
    X, y = half_space(400)
    assert analysis(LogisticRegression(), X, y).suspect_labels.empty
    assert not fits
    assert analysis(GaussianNB(), X, np.arange(400) % 4).suspect_labels.empty
    assert len(fits) == 1


def test_flips_are_found_behind_a_model_that_learns_nothing():
    X, _ = half_space(600)
    flipped = np.arange(600) % 10 == 0
    suspects = analysis(LogisticRegression(), X[:, :2], (X[:, 0] * X[:, 1] > 0) ^ flipped).suspect_labels
    assert 2 * flipped[suspects["row"]].sum() / (flipped.sum() + len(suspects)) > 0.85


def test_flips_that_bury_a_rare_class_are_named():
    X, _ = half_space(2500)
    rare = np.arange(2500) % 50 == 1
    X[rare] += 4
    flipped = np.random.default_rng(1).random(2500) < 0.15
    assert "label_noise" in kinds(analysis(LogisticRegression(), X, rare ^ flipped))


@pytest.mark.parametrize(("noise", "shift"), [(0.5, 0), (1.5, 0), (3, 5)])
def test_a_table_that_is_merely_hard_has_no_label_noise(noise, shift):
    result = analysis(LogisticRegression(), *half_space(1000, noise, shift))
    assert "label_noise" not in [finding.kind for finding in result.findings]
    assert len(result.suspect_labels) <= 5


def test_mistakes_are_those_of_scikit_learns_out_of_fold_predictions():
    X, y = load_iris(return_X_y=True)
    folds = KFold(3, shuffle=True, random_state=0)
    result, chances = (
        analysis(GaussianNB(), X, y, cv=folds),
        cross_val_predict(GaussianNB(), X, y, cv=folds, method="predict_proba"),
    )
    assert (result.confusion.to_numpy() == confusion_matrix(y, chances.argmax(axis=1))).all()
    assert result.worst_rows["row"][0] == chances[np.arange(150), y].argmin()
    assert set(result.confused_pairs.loc[0, ["given", "predicted"]]) == {1, 2}
    assert result.threshold is None


def test_outliers_are_found_with_what_leaving_them_out_gains():
    X, _ = half_space(400)
    y = X[:, 0] + np.random.default_rng(1).normal(0, 0.1, 400) + 100 * (np.arange(400) % 40 == 0)
    result = analysis(LinearRegression(), X, y, scoring="mae")
    [finding] = [each for each in result.findings if each.kind == "outliers"]
    assert finding.rows == list(range(0, 400, 40))
    assert result.without_outliers.loc[0, "rows"] == 10
    assert result.without_outliers.loc[0, "low"] > 1


def test_counting_one_clue_many_times_is_miscalibrated():
    X, y = half_space(2000, noise=1)
    assert "miscalibrated" in kinds(analysis(GaussianNB(), np.tile(X, 6), y))
    assert kinds(analysis(LogisticRegression(), X, y)) == []


def test_a_rare_class_gets_a_finding_a_lower_threshold_and_its_lift():
    X, y = half_space(2000, noise=1, shift=3)
    result = analysis(LogisticRegression(), X, np.where(y, "alarm", "quiet"), scoring="cost:fp=1,fn=9")
    before, after = result.tradeoff.decisions["score"]
    assert "skewed_classes" in kinds(result)
    assert 0.05 < result.threshold < 0.2
    assert after > 0.75 * before
    assert result.tradeoff.top["lift"][0] > 4


def test_a_rare_class_that_the_model_gets_right_is_no_finding():
    X, _ = half_space(500)
    rare = np.arange(500) % 20 == 0
    X[rare] += 5
    assert kinds(analysis(GaussianNB(), X, rare)) == []


@pytest.mark.parametrize("options", [{}, {"time": np.arange(600)}])
def test_a_folds_threshold_does_not_depend_on_its_own_labels(options):
    X, y = half_space(600, noise=1, shift=1)
    tested = analysis(LogisticRegression(), X, y, scoring="f1", **options).predicted
    problem, changed = tested.problem, y.copy()
    changed[problem.folds[2].test] ^= 1
    other = replace(tested, data=replace(problem, target=Target.of(changed, "classification")))
    before, after = (held_out_thresholds(each, problem.metric) for each in (tested, other))
    assert before[2][0] == after[2][0]
    assert before[3][0] != after[3][0]


def test_a_model_with_nothing_to_rank_by_still_has_a_report():
    X, y = half_space(60)
    result = analysis(DummyClassifier(), X, y)
    assert result.suspect_labels.empty
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"] == 60


def test_columns_may_be_named_as_the_reports_own():
    X, y = half_space(60, noise=1)
    assert "your row" in str(analysis(GaussianNB(), pd.DataFrame(X, columns=["row", "error", "a", "b"]), y))


def test_the_command_exports_suspects_and_a_model_that_keeps_to_the_cap(tmp_path, capsys):
    X, y = half_space(500)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=y ^ (np.arange(500) % 10 == 0))
    frame.to_csv(file := tmp_path / "rows.csv", index=False)
    options = ["--target", "label", "--scoring", "recall_at_fpr:5%", "--jobs", "1", "--json"]
    assert run(["error-analysis", str(file), *options, "--out", str(tmp_path / "out")]) == 0
    listed, exported = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "out" / "suspect_labels.csv")
    assert exported["a"].to_numpy() == pytest.approx(X[[each["row"] for each in listed["suspect_labels"]], 0])
    assert len(exported) > 30
    module = runpy.run_path(str(tmp_path / "out" / "thresholded.py"))
    columns, labels = module["load"](file)
    assert module["model"].fit(columns, labels).predict(columns)[labels == 0].mean() == pytest.approx(0.05, abs=0.02)


def test_an_id_column_does_not_turn_four_risk_groups_into_wrong_labels():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 4, 2000)
    y = rng.random(2000) < np.array([0.12, 0.15, 0.85, 0.88])[group]
    X = pd.DataFrame({"group": np.array(list("abcd"))[group], "person_id": np.arange(2000)})
    result = analysis("linear", X, y)
    assert result.suspect_labels.empty
    assert "label_noise" not in [finding.kind for finding in result.findings]
