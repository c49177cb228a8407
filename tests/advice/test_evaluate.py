"""`evaluate` against scikit-learn's scores and against planted faults."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info, threadpool_limits

import trynext
from trynext import InputError, evaluate
from trynext.advice.evaluate.inputs import read_inputs
from trynext.advice.evaluate.sources import opened
from trynext.codegen.loading import load_object


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    logits = 2 * X["a"].to_numpy() + 0.5
    return X, np.where(rng.random(300) < expit(logits), "yes", "no"), logits


def read(model, X, y, **options):
    """The reading alone, which takes none of the time of an analysis."""
    with opened(model, options.pop("batch_size", None), options.pop("answers", None)) as source:
        return read_inputs(source, X, y, options)


FORMS = {
    "probability": expit,
    "percent": lambda logits: 100 * expit(logits),
    "logit": lambda logits: pd.Series(logits),
    "array": lambda logits: np.column_stack([expit(-logits), expit(logits)]),
    "frame": lambda logits: pd.DataFrame({"yes": expit(logits), "no": expit(-logits)}),
    "prefixed": lambda logits: pd.DataFrame({"p_yes": 100 * expit(logits), "p_no": 100 * expit(-logits)}),
    "two logits": lambda logits: np.column_stack([-logits / 2, logits / 2]),
    "unnormalized": lambda logits: 0.7 * np.column_stack([expit(-logits), expit(logits)]),
    "pipeline": lambda logits: [[{"label": "yes", "score": p}, {"label": "no", "score": 1 - p}] for p in expit(logits)],
    "dicts": lambda logits: [{"no": 1 - share, "yes": share} for share in expit(logits)],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_probabilities_and_is_written_back_as_it_came(table, form):
    _, y, logits = table
    given = FORMS[form](logits)
    inputs = read(given, None, y, scoring="log_loss")
    assert inputs.rows.score.value == pytest.approx(-metrics.log_loss(y, expit(logits)))
    written = inputs.form.write(inputs.rows.prediction, given)
    np.testing.assert_allclose(inputs.form.read(written).probabilities[:, 1], expit(logits))
    assert isinstance(given, list) or (type(written), written.shape) == (type(given), given.shape)


def test_a_named_positive_class_is_believed(table):
    _, y, logits = table
    right = metrics.roc_auc_score(y, logits)
    assert read(expit(-logits), None, y).rows.score.value == pytest.approx(right)
    assert read(expit(logits), None, y, positive="no").rows.score.value == pytest.approx(1 - right)


def test_the_model_may_know_a_class_that_the_rows_lack():
    rng = np.random.default_rng(0)
    given = pd.DataFrame(softmax(rng.normal(size=(60, 3)), axis=1), columns=["dog", "bird", "cat"])
    y = rng.choice(["cat", "dog"], 60)
    assert read(given, None, y).rows.score.value == pytest.approx((given.idxmax(axis=1) == y).mean())


def test_an_answer_that_is_no_class_is_an_error_of_its_own_kind(table):
    X, y, _ = table
    answers = [f" {label.title()}." for label in y[:270]] + ["I cannot tell"] * 25 + [None] * 5
    result = evaluate(answers, X, y)
    (finding,) = (each for each in result.findings if each.kind == "no_answer")
    assert result.score.value == pytest.approx(0.9)
    assert finding.rows == list(range(270, 300))
    assert '"I cannot tell" (25)' in finding.summary
    assert set(result.errors.confused_pairs["predicted"]) == {"(no answer)"}
    json.dumps(result.to_dict(), allow_nan=False)


def test_rows_with_no_number_are_counted_and_left_out(table):
    _, _, logits = table
    inputs = read([*(logits[:290] + 1), *["unsure"] * 10], None, logits, scoring="mae")
    assert (inputs.unscored, inputs.rows.score.value) == (10, pytest.approx(-1))


@pytest.mark.parametrize(
    ("predictions", "keywords", "message"),
    [
        ([0.5] * 19, {}, "20 rows, but there are 19"),
        (["cat"] * 20, {}, "not among the target's classes"),
        (np.linspace(0, 7.5, 20), {}, "unclear whether"),
        (pd.DataFrame({"u": [0.5] * 20, "v": 0.5}), {}, "not named for"),
        ([0, 1] * 10, {"scoring": "roc_auc"}, "needs probabilities"),
        ([0, 1] * 10, {"split": ["train", "monday"] * 10}, '"monday"'),
        ([0, 1] * 10, {"human": 95}, "such as 0.95"),
        ([0, 1] * 10, {"by": "region"}, 'no column "region"'),
        (LogisticRegression(), {}, "not fitted"),
    ],
)
def test_bad_input_is_named(predictions, keywords, message):
    with pytest.raises(InputError, match=message):
        evaluate(predictions, np.arange(20.0)[:, None], [0, 1] * 10, **keywords)


def test_fitted_and_saved_models_are_scored_as_they_are(table, tmp_path):
    X, y, logits = table
    wider = X.assign(region="north")
    model, machine = LogisticRegression().fit(X[:50], y[:50]), LinearSVC().fit(X[:50], y[:50])
    path = trynext.save_model(model, tmp_path / "model.skops")
    for given, fitted in ((model, model), (path, model), (machine, machine)):
        assert read(given, wider, y).rows.score.value == pytest.approx(
            metrics.roc_auc_score(y, fitted.decision_function(X))
        )
    grades = (logits > 0).astype(int) + (logits > 1)
    line = LinearRegression().fit(X, grades)
    assert read(line.predict(X), None, grades).rows.score.value == pytest.approx(line.score(X, grades))


def test_a_scorer_of_your_own_gets_its_score_and_a_fair_interval(table):
    _, y, logits = table
    labels = np.where(logits > 0, "yes", "no")
    own = read(labels, None, y, scoring=metrics.make_scorer(metrics.accuracy_score)).rows.score
    known = read(labels, None, y).rows.score
    assert own.value == pytest.approx(known.value)
    assert own.high - own.low == pytest.approx(known.high - known.low, rel=0.35)


class Flaky:
    def __init__(self, error):
        self.error, self.asked = error, []

    def __call__(self, batch):
        if self.error and len(self.asked) >= 100:
            error, self.error = self.error, None
            raise error
        self.asked += batch.index.tolist()
        return pd.DataFrame({"yes": expit(batch["a"]), "no": expit(-batch["a"])})


@pytest.mark.parametrize(
    ("error", "raised"), [(OSError("quota"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_function_that_stops_is_not_asked_again_for_the_same_rows(table, error, raised):
    X, y, logits = table
    function = Flaky(error)
    with pytest.raises(raised, match="100 answers so far are kept") as caught:
        read(function, X, y, batch_size=50)
    assert len(caught.value.answers) == 100
    assert read(function, X, y).rows.score.value == pytest.approx(metrics.roc_auc_score(y, logits))
    assert function.asked == list(range(300))


def test_a_file_keeps_the_answers_even_if_its_last_line_is_cut(table, tmp_path):
    X, y, logits = table
    file, second = tmp_path / "answers.jsonl", Flaky(None)
    with pytest.raises(InputError, match="rows 101 to 150 with OSError: quota"):
        read(Flaky(OSError("quota")), X, y, batch_size=50, answers=file)
    file.write_bytes(file.read_bytes()[:-9])
    assert read(second, X, y, answers=file).rows.score.value == pytest.approx(metrics.roc_auc_score(y, logits))
    read(second, X, y, answers=file)
    assert second.asked == list(range(50, 300))
    file.write_text("my notes\n")
    with pytest.raises(InputError, match="not a file of answers"):
        read(second, X, y, answers=file)
    assert file.read_text() == "my notes\n"


def test_a_function_gets_pictures_in_their_own_shape():
    pictures = np.random.default_rng(0).normal(size=(40, 3, 3))
    y = pictures[:, 1, 1] > 0
    assert evaluate(lambda batch: batch[:, 1, 1] > 0, pictures, y).score.value == 1


def test_a_function_is_asked_nothing_in_vain(table):
    X, y, _ = table
    function = Flaky(None)
    for keywords in ({"by": "nowhere"}, {"human": 95}, {"scoring": "nothing"}, {"split": ["x"] * 300}):
        with pytest.raises(InputError):
            evaluate(function, X, y, **keywords)
    read(function, X, [None] * 100 + list(y[100:]))
    assert function.asked == list(range(100, 300))


def planted(accuracies, rows=2_000):
    """Labels, and predictions that are right this often in each split."""
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=rows * len(accuracies))
    right = rng.random(len(y)) < np.repeat(list(accuracies.values()), rows)
    return np.where(right, y, 1 - y), y, np.repeat(list(accuracies), rows)


@pytest.mark.parametrize(
    ("accuracies", "gap", "verdict"),
    [
        ((0.85, 0.84, 0.84, 0.84), "avoidable_bias", "high_bias"),
        ((0.95, 0.85, 0.84, 0.84), "variance", "high_variance"),
        ((0.95, 0.95, 0.84, 0.84), "data_mismatch", "data_mismatch"),
        ((0.95, 0.95, 0.95, 0.84), "dev_overfit", "dev_overfit"),
        ((0.95, 0.95, 0.95, 0.95), None, "healthy"),
    ],
)
def test_the_largest_clear_gap_is_the_verdict(accuracies, gap, verdict):
    predictions, y, split = planted(dict(zip(["Training", "train_dev", "VAL", "test set"], accuracies, strict=True)))
    result = evaluate(predictions, None, y, split=split, human=0.95)
    scores = [0.95, *(predictions == y).reshape(4, -1).mean(axis=1)]
    assert result.verdict == verdict
    assert result.score.value == pytest.approx(scores[3])
    np.testing.assert_allclose(result.gaps["size"], -np.diff(scores))
    assert result.gaps[result.gaps["clear"]].nlargest(1, "size")["gap"].tolist() == [gap] * bool(gap)


def test_a_model_is_not_healthy_while_its_test_rows_are_likely_worse():
    y = np.arange(2100) % 2
    wrong = np.append(np.arange(2000) < 100, np.arange(100) < 11)
    result = evaluate(y ^ wrong, None, y, split=["dev"] * 2000 + ["test"] * 100, human=0.95)
    assert result.gaps["low"].item() > 0
    assert result.verdict == "inconclusive"
    assert "The test rows score 0.060" in result.summary


@pytest.mark.parametrize(("mistakes", "verdict", "score"), [(2, "healthy", "0.933"), (4, "inconclusive", "0.867")])
def test_a_healthy_model_is_near_human_level_on_its_few_test_rows_too(mistakes, verdict, score):
    y = np.arange(2030) % 2
    wrong = np.append(np.arange(2000) < 100, np.arange(30) < mistakes)
    result = evaluate(y ^ wrong, None, y, split=["dev"] * 2000 + ["test"] * 30, human=0.95)
    assert result.gaps["low"].item() < 0
    assert result.verdict == verdict
    assert f"The test rows score {score}" in result.summary


def test_gaps_that_cannot_be_measured_are_named_and_not_called_zero():
    predictions, y, split = planted({"train": 0.8, "dev": 0.8})
    result = evaluate(predictions, None, y, split=split)
    assert result.gaps["gap"].tolist() == ["variance"]
    assert list(result.unmeasured) == ["avoidable_bias", "data_mismatch", "dev_overfit"]
    assert result.verdict == "inconclusive"
    assert "not measured: avoidable bias, data mismatch and dev overfit" in " ".join(repr(result).split())
    assert "a train-dev split" in result._repr_html_()
    # The textbook size for 80% power in a one-sided test at 5%.
    assert result.rows_needed(0.02) == pytest.approx((1.645 + 0.842) ** 2 * 0.8 * 0.2 / 0.02**2, rel=0.06)


def test_a_step_gives_the_verdict_when_no_gap_does():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["area", "floor"])
    y = X["area"] + X["floor"] + 0.3 * rng.normal(size=400)
    # Without training rows, a missed pattern could as well be overfitting.
    for split, verdict in ((["train", "dev"] * 200, "high_bias"), (None, "inconclusive")):
        result = evaluate(X["area"], X, y, split=split)
        assert result.verdict == verdict
        assert result.steps[0].title in result.summary


@pytest.mark.parametrize(("misread", "flipped", "verdict"), [(0.04, 0, "inconclusive"), (0, 0.05, "label_noise")])
def test_sure_mistakes_that_a_correcting_model_removes_are_not_put_down_to_the_labels(misread, flipped, verdict):
    rng = np.random.default_rng(0)
    odds = 40 * rng.normal(size=1500)
    y = (rng.random(1500) < expit(odds)) ^ (rng.random(1500) < flipped)
    X = pd.DataFrame({"hour": rng.random(1500), "shop": np.where(rng.random(1500) < misread, "new", "old")})
    result = evaluate(expit(np.where(X["shop"] == "new", -odds, odds)), X, y, scoring="log_loss")
    assert result.verdict == verdict
    assert any(each.kind == "label_noise" for each in result.findings) == bool(flipped)


def test_wrong_labels_are_not_the_verdict_if_a_step_removes_more_error():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["area", "floor"])
    y = (X["area"] + 1.5 * X["floor"] > 0) ^ (rng.random(2000) < 0.1)
    result = evaluate(expit(X["area"]), X, y)
    assert result.errors.label_error_share > 0.1
    assert result.verdict == "inconclusive"
    assert "floor" in result.summary


def test_reversed_probabilities_are_turned_around_and_not_called_no_signal(table):
    _, y, logits = table
    result = evaluate(expit(-logits), None, y == "yes")
    assert result.verdict == "wrong_objective"
    assert "reversed" in result.steps[0].title
    assert result.steps[0].score.value == pytest.approx(metrics.roc_auc_score(y, logits), abs=0.02)


def test_a_saved_model_gets_the_categories_that_it_was_fitted_on(tmp_path):
    X = pd.DataFrame({"size": pd.Categorical(["small", "medium", "large"] * 20, ["small", "medium", "large"])})
    y = 1.5 * X["size"].cat.codes + 0.25
    model = LGBMRegressor(n_estimators=1, learning_rate=1, min_child_samples=1, n_jobs=1, verbose=-1).fit(X, y)
    path = trynext.save_model(model, tmp_path / "model.skops", columns=X)
    assert read(path, X.astype(str), y, task="regression").rows.score.value == pytest.approx(1)


def test_a_saved_model_that_needs_trust_is_refused_until_it_is_given(table, tmp_path, monkeypatch):
    X, y, _ = table
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path / "own_classifier.py"
    file.write_text("from sklearn.dummy import DummyClassifier\nclass Mine(DummyClassifier): pass\nmodel = Mine()")
    path = trynext.save_model(load_object(str(file)).value.fit(X, y), tmp_path / "model.skops")
    with pytest.raises(InputError, match="trust="):
        evaluate(path, X[:30], y[:30])
    assert evaluate(path, X[:30], y[:30], trust=file).score.value == 0.5


def test_n_jobs_limits_the_threads_of_the_model(table):
    X, y, _ = table
    threads = set()

    def model(batch):
        threads.update(each["num_threads"] for each in threadpool_info())
        return np.where(batch["a"] > 0, "yes", "no")

    with threadpool_limits(2):
        evaluate(model, X[:30], y[:30], n_jobs=1)
    assert threads == {1}


def test_shuffled_predictions_have_no_signal(table):
    _, y, logits = table
    assert evaluate(expit(logits)[::-1], None, y == "yes").verdict == "no_signal"


def test_copies_of_training_rows_are_found_and_the_score_is_given_without_them(table):
    X, y, _ = table
    rows = np.r_[:300, :100]
    predictions = np.where((rows < 200) | (np.arange(400) % 2 == 0), y[rows], "no")
    result = evaluate(predictions, X.iloc[rows], y[rows], split=["train"] * 200 + ["dev"] * 200)
    assert result.verdict == "duplicates"
    assert result.findings[0].rows == list(range(300, 400))
    assert f"{(predictions == y[rows])[200:300].mean():.3f}" in result.summary


def test_segments_have_their_own_scores_and_only_the_planted_one_is_behind():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"region": rng.choice(["north", "south", "east", None], 1_200), "age": rng.normal(size=1_200)})
    y = rng.normal(size=1_200)
    predictions = y + rng.normal(size=1_200) * np.where(X["region"] == "east", 0.6, 0.3)
    result = evaluate(predictions, X, y, by=["region", "age"], scoring="mae")
    expected = pd.Series(np.abs(predictions - y)).groupby(X["region"].fillna("(missing)")).mean()
    regions = result.segments[result.segments["column"] == "region"].set_index("value")
    np.testing.assert_allclose(-regions.loc[expected.index, "score"], expected)
    assert result.segments.loc[result.segments["behind"], "value"].tolist() == ["east"]
    assert result.segments["rows"].tolist()[-4:] == [300] * 4
    assert "region is east" in " ".join(each.summary for each in result.findings if each.kind == "weak_segment")


def test_diagnose_has_segments_too_and_points_predictions_to_evaluate(table):
    X, y, logits = table
    with pytest.raises(InputError, match="use evaluate"):
        trynext.diagnose("linear", pd.DataFrame({"id": range(300), "probability": expit(logits)}), y)
    X = X.assign(y_prob=expit(logits), side=np.where(X["b"] > 0, "left", "right"))
    diagnosis = trynext.diagnose("linear", X[:80], y[:80], by="side", cv=2, n_jobs=1)
    assert '"y_prob"' in diagnosis.caution
    assert dict(diagnosis.segments[["value", "rows"]].to_numpy()) == X["side"][:80].value_counts().to_dict()


def test_spare_unnamed_columns_are_refused_when_they_could_count_from_zero_or_one():
    probabilities = np.eye(4)[np.arange(90) % 3]
    assert trynext.evaluate(probabilities, None, np.arange(90) % 3).score.value == 1
    with pytest.raises(trynext.InputError, match="named for each class"):
        trynext.evaluate(probabilities, None, 1 + np.arange(90) % 3)
