import json
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import trynext
from trynext import InputError
from trynext.cli.app import run
from trynext.tasks.map_reduce.curves import FoldCurve
from trynext.tasks.map_reduce.partitions import SHARES, Plan
from trynext.tasks.map_reduce.verdict import judge

SPREADS = np.array([1.0, 30.0, 0.05, 2.0])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows=1_500, classes=0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    z = X @ rng.normal(size=(4, classes or 1)) + rng.gumbel(size=(rows, classes or 1))
    y = np.array(["u", "v", "w"])[z.argmax(axis=1)] if classes else z[:, 0] + 1e4
    return pd.DataFrame(X * SPREADS + [0, 100, 0, -5], columns=list("abcd")).assign(y=y)


def fitted(frame, partitions=3, **options):
    return trynext.map_reduce(dd.from_pandas(frame, npartitions=partitions), "y", n_jobs=1, **options)


def exact(classes, alpha):
    return LogisticRegression(C=1 / alpha, solver="newton-cholesky", tol=1e-12) if classes else Ridge(alpha)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_coefficients_are_scikit_learns(classes, scale, monkeypatch):
    # Otherwise so few rows would be fetched, and the final fit made without passes.
    monkeypatch.setattr("trynext.tasks.map_reduce.logistic.SAMPLE_CELLS", 8_000)
    rows = table(classes=classes)
    X, result = rows.drop(columns="y"), fitted(rows, 2, alphas=20, scale=scale, cv=2)
    reference = make_pipeline(StandardScaler(with_mean=False, with_std=scale), exact(classes, 20)).fit(X, rows.y)
    coef = reference[-1].coef_ / (reference[0].scale_ if scale else 1)
    np.testing.assert_allclose(result.coef, coef, rtol=0, atol=1e-8)
    np.testing.assert_allclose(result.intercept, reference[-1].intercept_, rtol=0, atol=1e-6)
    method = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(result.model, method)(X), getattr(reference, method)(X), atol=1e-7)


@pytest.mark.parametrize(("classes", "scoring"), [(0, "r2"), (2, "neg_log_loss")])
def test_the_curves_are_scikit_learns_on_the_same_folds(classes, scoring):
    rows, alphas = table(classes=classes), [0.1, 30, 3_000]
    X, result = rows.drop(columns="y"), fitted(rows, 1, alphas=alphas, cv=3)
    folds, depths = np.divmod(Plan("y", [], [], 3, 0).batch(rows, (0, 0), 1).cells, len(SHARES))
    splits = list(PredefinedSplit(folds).split())

    def scores(alpha, depth):
        cv = [(train[depths[train] >= depth], test) for train, test in splits]
        found = cross_validate(exact(classes, alpha), X, rows.y, cv=cv, scoring=scoring, return_train_score=True)
        return found["train_score"].mean(), found["test_score"].mean()

    by_alpha, by_rows = result.validation_curve, result.learning_curve
    np.testing.assert_allclose(by_alpha[["train", "test"]], [scores(alpha, 0) for alpha in alphas], atol=1e-6)
    assert result.alpha == by_alpha.alpha[by_alpha.test.idxmax()]
    expected = [scores(result.alpha, depth) for depth in reversed(range(len(by_rows)))]
    np.testing.assert_allclose(by_rows[["train", "test"]], expected, atol=1e-6)
    assert by_rows.rows.tolist()[-2:] == pytest.approx([500, 1_000], rel=0.1)


def test_ridge_reads_each_partition_once():
    rows, reads = table(), []

    def read(start):
        reads.append(start)
        return rows[start : start + 500]

    result = trynext.map_reduce(dd.from_map(read, [0, 500, 1_000], meta=rows[:0]), "y", n_jobs=1)
    assert sorted(reads) == [0, 500, 1_000]
    assert result.passes == 1
    assert len(result.validation_curve) > 5
    assert len(result.learning_curve) > 2


@pytest.mark.parametrize("classes", [0, 2])
def test_partitions_with_their_own_categories_and_gaps_add_up_to_the_whole(classes):
    rows = table(1_000, classes).sort_values("b", ignore_index=True)
    rows["kind"] = np.repeat(["p", "q", None, "r", "p"], 200)
    rows["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.index % 90, unit="D")
    rows["same"] = 0.1
    rows.loc[:150, "b"] = rows.loc[::7, "a"] = rows.loc[3, "same"] = np.nan
    rows.loc[900:, "y"] = None
    result = fitted(rows, 3 if classes else 10, alphas=1, cv=2)
    kept = rows[:900]
    numbers = kept[["a", "b", "c", "d", "same"]].assign(when=(kept.when - pd.Timestamp(0)).dt.days)
    flags = pd.get_dummies(kept.kind.fillna("missing")).add_prefix("kind is ")
    X = pd.concat([numbers.fillna(numbers.mean()), numbers.isna().add_suffix(" is missing"), flags], axis=1)
    X = X[result.features].astype(float)
    assert (result.rows, result.unlabelled, X.shape[1]) == (900, 100, 13)
    np.testing.assert_allclose(result.coef, exact(classes, 1).fit(X - X.mean(), kept.y).coef_, atol=1e-7)


def test_files_are_read_in_batches_whatever_their_row_groups_and_types(monkeypatch):
    monkeypatch.setattr("trynext.tasks.map_reduce.files.BATCH_CELLS", 2_100)
    monkeypatch.setattr("trynext.tasks.map_reduce.files.PARTITION_ROWS", 400)
    rows = table().assign(flag=lambda frame: frame.a > 1, count=np.arange(1_500) % 7)
    Path("rows").mkdir()
    rows[:1_000].sample(frac=1, random_state=0).to_parquet("rows/a.parquet", row_group_size=200)
    rows[1_000:].astype({"count": float}).iloc[:, ::-1].to_parquet("rows/b.parquet")
    rows[:0].to_parquet("rows/c.parquet")
    Path("rows/_SUCCESS").touch()
    result = trynext.map_reduce("rows", "y", alphas=1, n_jobs=1)
    assert (result.rows, result.partitions) == (1_500, 4)
    np.testing.assert_allclose(result.coef, Ridge(1).fit(rows.drop(columns="y"), rows.y).coef_, atol=1e-9)
    rows.drop(columns="c").to_parquet("rows/d.parquet")
    with pytest.raises(InputError, match=r'd\.parquet lacks "c"'):
        trynext.map_reduce("rows", "y")


def test_verdicts_name_what_was_planted():
    rng = np.random.default_rng(0)
    rows = table(3_000)
    wide = pd.DataFrame(rng.normal(size=(200, 70))).add_prefix("x")
    cases = {
        "healthy": rows,
        "high_bias": rows.assign(y=rows.y + 2 * rows.a**2),
        "no_signal": rows.assign(y=rng.normal(size=len(rows))),
        "high_variance": wide.assign(y=wide.sum(axis=1) + 2 * rng.normal(size=200)),
    }
    assert [fitted(frame, 1).verdict for frame in cases.values()] == list(cases)
    assert fitted(rows.assign(y=rows.a * rows.d.sub(-5) > 0), 1, alphas=1, cv=2).verdict == "high_bias"
    assert fitted(rows.assign(y=rows.a + rows.b), 1).verdict == "healthy"


def test_separable_classes_and_a_class_of_one_row_still_give_a_score():
    rows = table(400).assign(y=lambda frame: np.where(frame.index == 0, 2, frame.a > 0))
    result = fitted(rows, 1, alphas=[1e-3, 1, 1e3], cv=2)
    assert result.classes.tolist() == [0, 1, 2]
    assert result.model.score(rows, rows.y) > 0.97
    assert np.isfinite(result.validation_curve.test).all()


def test_the_command_on_a_real_cluster_gives_the_local_result_and_a_model_that_predicts(dask_cluster, capsys):
    rows = table(600).assign(year=[2023, 2024] * 300, price=[Decimal(n) / 4 for n in range(600)])
    rows.to_parquet("rows", partition_cols=["year"], index=False)
    options = ["--target", "Y", "--alpha", "5", "--json"]
    assert run(["map-reduce", "rows", *options, "--scheduler", dask_cluster.address]) == 0
    local = trynext.map_reduce("rows", "y", alphas=5, n_jobs=1)
    assert json.loads(capsys.readouterr().out) == local.to_dict()
    assert local.features == [*"abcd", "price", "year is 2023", "year is 2024"]
    assert "Score by rows" in Path("trynext-out/report.html").read_text(encoding="utf-8")
    rows.drop(columns="y").to_csv("new.csv", index=False)
    assert run(["predict", "trynext-out/model.skops", "new.csv"]) == 0
    predicted = pd.read_csv("trynext-out/predictions.csv")
    np.testing.assert_allclose(predicted["prediction"], local.model.predict(rows), rtol=1e-12)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.rename(columns={"y": "yy"}), {}, 'Did you mean "yy"'),
        (lambda rows: rows[:30], {}, "folds need 100"),
        (lambda rows: rows.assign(y=1), {}, "only one value"),
        (lambda rows: rows.assign(shop=(rows.index % 550).astype(str)), {}, '"shop" has too many different values'),
        (lambda rows: rows.assign(y=rows.index.astype(str)), {}, "too many to be classes"),
        (lambda rows: rows.assign(y=["u", "v"] * 300), {"task": "regression"}, "does not hold numbers"),
        (lambda rows: rows.assign(copy=rows.a), {"alphas": 0}, "no single best fit"),
        (lambda rows: rows, {"alphas": [-1]}, "not negative"),
        (lambda rows: rows, {"cv": 1}, "from 2 to 20"),
    ],
)
def test_bad_input_is_one_clear_message(change, options, message):
    with pytest.raises(InputError, match=message):
        fitted(change(table(600)), **options)


def test_what_is_not_a_folder_of_whole_parquet_files_is_refused():
    Path("empty").mkdir()
    Path("broken").mkdir()
    table(200).to_parquet("broken/a.parquet")
    Path("broken/b.parquet").write_bytes(b"PAR1")
    Path("rows.csv").write_text("a,y\n1,2\n")
    for source, message in [
        ("nowhere", "no folder"),
        ("empty", "as Parquet files"),
        ("rows.csv", "trynext stream"),
        ("broken", "b.parquet"),
        (table(200), "not a DataFrame"),
    ]:
        with pytest.raises(InputError, match=message):
            trynext.map_reduce(source, "y")


def test_separable_classes_do_not_let_a_fold_keep_what_its_own_rows_taught():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 8))).add_prefix("x")
    rows, alphas = X.assign(y=X.x0 + X.x1 > 0), [1e-6, 0.01, 1]
    folds = PredefinedSplit(Plan("y", [], [], 3, 0).batch(rows, (0, 0), 1).cells // len(SHARES))
    expected = [cross_val_score(exact(2, each), X, rows.y, cv=folds, scoring="neg_log_loss").mean() for each in alphas]
    np.testing.assert_allclose(fitted(rows, 1, alphas=alphas, cv=3).validation_curve.test, expected, rtol=0.02)


def test_a_good_score_with_a_wide_interval_is_not_called_no_signal():
    def verdict(test):
        return judge(FoldCurve("rows", np.array([200]), np.full((1, 5), 0.55), np.array([test]), 1.0), 0.0, None)[0]

    assert verdict([0.5, 0.45, 0.4, 0.5, -0.25]) != "no_signal"
    assert verdict([0.1, -0.1, 0.05, 0.1, -0.05]) == "no_signal"


def dated(rows, days=120):
    day = np.arange(len(rows)) * days // len(rows)
    return rows.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")).sample(frac=1, random_state=0)


@pytest.mark.parametrize(("classes", "scoring"), [(0, "r2"), (2, "neg_log_loss")])
def test_dated_rows_are_scored_as_by_scikit_learns_time_series_split(classes, scoring):
    rows = table(1_200, classes)
    result = fitted(dated(rows), alphas=3, cv=3, drop="day")
    expected = cross_val_score(exact(classes, 3), rows[list("abcd")], rows.y, cv=TimeSeriesSplit(3), scoring=scoring)
    assert result.score.value == pytest.approx(expected.mean(), abs=1e-5)
    assert (result.time, result.verdict) == ("day", "healthy")


def test_a_rule_that_changes_is_a_mismatch_that_random_folds_hide():
    rows = table(3_000)
    rows = dated(rows.assign(y=rows.y + np.linspace(0, 8, len(rows)) * rows.a))
    in_time, shuffled = fitted(rows), fitted(rows, time=False)
    assert (in_time.verdict, shuffled.time) == ("data_mismatch", None)
    assert 'in time, by "day"' in " ".join(str(in_time).split())


def test_a_steady_trend_is_neither_a_mismatch_nor_a_lack_of_signal():
    rows = table(3_000)
    trend = np.linspace(0, 4, len(rows)) + np.random.default_rng(1).normal(size=len(rows))
    assert fitted(dated(rows.assign(y=trend))).verdict == "healthy"


def test_folders_named_by_date_order_the_rows(capsys):
    rows = dated(table(600), days=6)
    rows.assign(date=rows.pop("day").dt.strftime("%Y-%m-%d")).to_parquet("sales", partition_cols=["date"])
    for flags, time in (([], "date"), (["--no-time"], None)):
        run(["map-reduce", "sales", "--target", "y", "--jobs", "1", "--json", *flags])
        assert json.loads(capsys.readouterr().out)["time"] == time


def test_a_date_that_most_rows_lack_does_not_order_them():
    rows = dated(table(600))
    result = fitted(rows.assign(day=rows.day.where(rows.a > 0)))
    assert result.time is None
    assert "the folds are random" in result.warnings[0]
    with pytest.raises(InputError, match="three windows"):
        fitted(rows.assign(day=1), time="day")


def test_a_line_that_no_richer_model_was_tried_against_is_not_called_healthy():
    rows = table(150)
    assert fitted(rows.assign(y=rows.y + rows.a**2 + 3 * rows.d), 1).verdict == "inconclusive"


@pytest.mark.parametrize(("appears", "time"), [(500, "day"), (880, None)])
def test_folds_in_time_start_once_every_class_has_appeared(appears, time):
    rows = table(900, classes=2)
    rows.loc[(rows.index >= appears) & (rows.index % 4 == 0), "y"] = "late"
    result = fitted(dated(rows), 1, alphas=10, cv=2, drop="day")
    assert result.time == time
    assert result.score.value > -2


@pytest.mark.parametrize("kind", ["late", "rare"])
def test_a_late_or_rare_class_is_called_neither_no_signal_nor_healthy(kind):
    rng = np.random.default_rng(1 if kind == "rare" else 0)
    X = rng.normal(size=(4_000, 3))
    day = np.sort(rng.integers(0, 400, len(X)))
    if kind == "late":
        y = np.where((day > 240) & (rng.random(len(X)) < 0.3), 2, rng.random(len(X)) < expit(2 * X[:, 0]))
    else:
        y = rng.random(len(X)) < expit(2 * X[:, 0] - 7.1)
    rows = pd.DataFrame(X, columns=list("abc")).assign(y=y.astype(int), day=pd.to_datetime(day, unit="D"))
    result = fitted(rows, 1)
    assert result.time == "day"
    assert result.verdict in ("inconclusive", "data_mismatch")


def test_in_time_the_baseline_is_a_dummy_that_learned_from_earlier_rows():
    rows = table(1_200)
    rows["y"] = np.where(np.random.default_rng(1).random(len(rows)) < np.linspace(0.45, 0.55, len(rows)), "u", "v")
    # In order of time, so that each partition lacks some windows.
    result = fitted(dated(rows).sort_index(), 3, alphas=100, cv=3, drop="day")
    dummy = cross_val_score(DummyClassifier(), rows, rows.y, cv=TimeSeriesSplit(3), scoring="neg_log_loss")
    assert result.verdict == "no_signal"
    assert f"not clearly better than {-dummy.mean():.3f} " in result.summary
