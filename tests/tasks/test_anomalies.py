import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score

import trynext
from trynext.errors import InputError
from trynext.tasks.anomalies.detectors import METHODS
from trynext.tasks.anomalies.forest import IsolationTrees


def people(rows=400, seed=0):
    """Row 0 has a wild income, row 1 a weight that contradicts its height, and row 2 a category of its own."""
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 10, rows)
    frame = pd.DataFrame({"height": height, "weight": height - 100 + rng.normal(0, 1.5, rows)})
    frame = frame.assign(income=rng.lognormal(10, 0.7, rows), plan=rng.choice(["basic", "plus"], rows))
    frame.loc[0, "income"], frame.loc[1, ["height", "weight"]], frame.loc[2, "plan"] = 5e7, (185, 55), "staff"
    frame.loc[3::10, "weight"] = np.nan
    return frame


def shifted(rows=300, strange=30, by=2.0):
    points = np.random.default_rng(0).normal(size=(rows, 3))
    points[:strange] += by
    return points, np.arange(rows) < strange


@pytest.fixture(scope="module")
def found():
    return trynext.anomalies(people(), top=3)


def test_each_kind_of_planted_row_is_found_with_its_columns(found):
    table = found.table.set_index("row")
    assert table["columns"].map(set).to_dict() == {0: {"income"}, 1: {"height", "weight"}, 2: {"plan"}}
    assert "income is 50,000,000, above the usual" in found.reasons[0]
    assert "weight is 55, low for the rest of the row" in found.reasons[1]
    assert (found.reasons[3:] == "").all()
    assert found.transforms == {"income": "log"}


@pytest.mark.parametrize("method", METHODS)
def test_a_row_scores_the_same_alone_as_in_any_batch(method):
    frame = people(150)
    result = trynext.anomalies(frame, method=method)
    alone = [result.score_samples(frame[row : row + 1])[0] for row in range(5)]
    assert alone == pytest.approx(result.scores[:5])
    assert result.score_samples(pd.concat([frame[:1]] * 20 + [frame[:5]]))[20:] == pytest.approx(alone)


@pytest.mark.parametrize("noise", ["normal", "uniform", "lognormal"])
def test_clean_data_raises_few_alarms(noise):
    assert trynext.anomalies(getattr(np.random.default_rng(0), noise)(size=(1000, 4))).flags.mean() < 0.025


def test_a_clean_wide_table_raises_few_alarms():
    assert trynext.anomalies(np.random.default_rng(0).normal(size=(400, 80))).flags.mean() < 0.015


@pytest.mark.parametrize("share", [0.02, 0.15, 0.28])
def test_scattered_anomalies_are_flagged_however_many_they_are(share):
    rng = np.random.default_rng(3)
    points, truth = rng.normal(size=(1000, 5)), np.arange(1000) < 1000 * share
    points[truth] = rng.uniform(-8, 8, (truth.sum(), 5))
    result = trynext.anomalies(points)
    assert f1_score(truth, result.flags) > 0.8
    assert (result.predict(points) == result.flags).all()


def test_a_group_of_anomalies_does_not_hide_itself():
    points, truth = shifted(1000, 110, by=4)
    assert f1_score(truth, trynext.anomalies(points).flags) > 0.7


def test_a_second_large_cluster_is_not_flagged_whole():
    points, second = shifted(1000, 220, by=10)
    assert trynext.anomalies(points).flags[second].mean() < 0.25


def test_validation_labels_may_be_a_column():
    points, truth = shifted(100, 10, by=5)
    frame = pd.DataFrame(points, columns=list("abc")).assign(failed=truth)
    result = trynext.anomalies(frame[~truth], validation=(frame, "failed"), method="gaussian")
    assert result.model.fields.names == list("abc")
    assert (result.predict(frame) == truth).all()


def test_sigmas_replaces_the_rule(found):
    result = trynext.anomalies(people(), sigmas=1.5)
    assert (result.flags == (found.scores > 1.5)).all()
    assert "1.5 robust standard deviations" in result.rule
    assert (found.predict(people()) == found.flags).all()


def test_new_rows_with_an_unseen_category_or_an_infinity_are_flagged(found):
    new = people()[4:7].assign(plan=["basic", "gold", "basic"], height=[np.nan, np.nan, np.inf])
    assert found.predict(new).tolist() == [False, True, True]


def test_without_transforms_the_density_is_the_textbooks():
    points, _ = shifted()
    result = trynext.anomalies(points, method="gaussian", transform=False, sigmas=2)
    expected = stats.norm(points.mean(axis=0), points.std(axis=0)).pdf(points).prod(axis=1)
    assert result.density(points) == pytest.approx(expected)
    assert result.flags.any()
    assert (result.flags == (expected < result.epsilon)).all()


def test_the_forest_scores_as_scikit_learns_does():
    points = np.column_stack([shifted(600)[0], np.zeros(600), np.arange(600) % 50 == 0])
    expected = -IsolationForest(n_estimators=200, random_state=0).fit(points).score_samples(points)
    scores = IsolationTrees.of(points, 0).scores(points)
    assert np.corrcoef(scores, expected)[0, 1] > 0.97
    assert scores.mean() == pytest.approx(expected.mean(), abs=0.015)


def test_labels_choose_the_best_of_every_threshold():
    points, truth = shifted(80, 15)
    result = trynext.anomalies(np.random.default_rng(1).normal(size=(200, 3)), validation=(points, truth))
    scores = result.score_samples(points)
    assert result.best_f1 == pytest.approx(max(f1_score(truth, scores >= cut) for cut in np.sort(scores)[-40:]))
    assert result.best_f1 == pytest.approx(f1_score(truth, result.predict(points)))
    assert result.best_f1 == pytest.approx(result.comparison["best_f1"].max())


def test_a_few_labels_find_the_unlabelled_anomalies():
    points, truth = shifted(by=4)
    labels = pd.Series(np.where(truth, "fraud", "ok")).where(np.arange(300) % 3 == 0)
    result = trynext.anomalies(pd.DataFrame(points).assign(status=labels), "status")
    assert f1_score(truth[labels.isna()], result.flags[labels.isna()]) > 0.85
    assert (result.evaluation.rows, result.evaluation.anomalies) == (100, 10)
    assert result.evaluation.f1.low < result.evaluation.f1.value


def test_meaningless_labels_are_not_flattered():
    result = trynext.anomalies(np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) < 6)
    assert result.evaluation.f1.value < min(0.2, result.best_f1)


def test_one_known_anomaly_gives_no_held_out_figure():
    result = trynext.anomalies(people(100), np.arange(100) == 0)
    assert result.evaluation is None
    assert result.flags[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigmas": 2, "top": 3}, "Give one of them"),
        ({"sigmas": -1}, "above 0"),
        ({"top": 0.1}, "number of rows"),
        ({"method": "forrest"}, 'Did you mean "forest"'),
        ({"labels": "plam"}, 'Did you mean "plan"'),
        ({"labels": [0, 1]}, "2 labels for 30 rows"),
        ({"labels": [0] * 30}, "hold 1 value"),
        ({"labels": [1] * 28 + [0] * 2}, '2 rows without the label "1"'),
    ],
)
def test_bad_options_get_one_clear_message(options, message):
    with pytest.raises(InputError, match=message):
        trynext.anomalies(people(30), **options)


def test_a_lone_column_is_not_said_to_contradict_its_row_and_years_read_as_years():
    rng = np.random.default_rng(0)
    years = pd.DataFrame({"year": np.append(rng.normal(1990, 2, 85), rng.normal(1950, 2, 15)).round()})
    reasons = trynext.anomalies(years, top=15).table.reason
    assert reasons.str.fullmatch(r"year is 19\d\d, (below the usual \d+ to \d+|which is low)").all()


def test_known_anomalies_do_not_widen_the_usual_range_in_a_reason():
    points, truth = shifted(100, 30, by=20)
    highs = trynext.anomalies(points, truth, method="gaussian").table.reason.str.extract(r"usual \S+ to ([\d.]+)")[0]
    assert (highs.astype(float) < 3).all()


def test_new_rows_are_not_strange_for_coming_later(tmp_path):
    frame = pd.DataFrame(shifted(900, 0)[0]).assign(day=pd.date_range("2024-01-01", periods=900))
    frame.loc[800, 0], frame.loc[801, "day"] = 12, pd.Timestamp("1970-01-01")
    trynext.save_model(trynext.anomalies(frame[:300]).model, tmp_path / "model.skops")
    flags = trynext.load_model(tmp_path / "model.skops").predict(frame[600:])
    assert flags[200:202].all()
    assert flags.mean() < 0.03


def test_the_summary_says_how_many_flags_could_be_ordinary_tails():
    X = np.random.default_rng(0).standard_t(2, size=(1_000, 4))
    result = trynext.anomalies(X)
    mild = int((result.flags & (result.scores <= 3)).sum())
    assert mild > 0
    assert f"Ordinary long tails may explain {mild} that score up to 3" in " ".join(str(result).split())
    assert "long tails" not in " ".join(str(trynext.anomalies(X, sigmas=3)).split())
