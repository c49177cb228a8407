import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import trynext
from benchmarks.planted import FAULTS
from trynext.analyses.audit import checks
from trynext.analyses.audit.formulas import _forward_selection
from trynext.analyses.audit.reference_models import out_of_fold
from trynext.cli.app import run
from trynext.engine.run import run as engine_run
from trynext.engine.run import session

ROWS = 600
random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(ROWS, 5)), columns=list("abcde"))
NOISE = random.normal(size=ROWS)
AMOUNT = X.a + X.b - X.c + NOISE
LEFT = (AMOUNT > 0.5).astype(int)


def audit(X, y, model="linear", **options):
    return trynext.audit(model, X, y, n_jobs=1, **options)


def found(result):
    return {finding.kind: list(finding.columns) for finding in result.findings}


@pytest.mark.parametrize("y", [AMOUNT, LEFT], ids=["number", "classes"])
@pytest.mark.parametrize(("kind", "plant"), FAULTS, ids=lambda each: getattr(each, "__name__", each))
def test_a_planted_fault_is_named_and_nothing_else(kind, plant, y):
    assert list(found(audit(*plant(X, y, np.random.default_rng(1))))) == [kind]


@pytest.mark.parametrize(
    "column",
    [
        np.where(LEFT & (X.d > -0.3), 1 + X.e.abs(), 0),
        np.where(LEFT, [f"reason {row % 45}" for row in range(ROWS)], "active"),
        pd.Series(pd.date_range("2024-01-01", periods=ROWS)).where(LEFT == 1),
    ],
    ids=["a refund for some", "many reasons", "a date of leaving"],
)
def test_a_column_that_is_blank_until_the_outcome_is_a_leak(column):
    assert found(audit(X.assign(later=column), LEFT)) == {"leak": ["later"]}


NOTES = pd.Series([f"called about order {row} on a {'Monday' if row % 2 else 'Friday'}" for row in range(ROWS)])
STATUS = LEFT.map({0: "not_fraud", 1: "fraud"})


@pytest.mark.parametrize(
    ("ending", "y"),
    [
        (LEFT.map({0: ", not fraud", 1: ", FRAUD"}), STATUS),
        (LEFT.map({0: "", 1: "; churned"}), LEFT.rename("is_churn")),
    ],
    ids=["the class", "the target"],
)
def test_a_note_that_names_the_outcome_is_a_leak(ending, y):
    assert found(audit(X.assign(note=NOTES + ending.where(X.d < 2.2, "")), y)) == {"leak": ["note"]}


def test_a_measure_with_a_long_tail_is_not_taken_for_individuals():
    rng = np.random.default_rng(0)
    height, length = np.ceil(rng.lognormal(1.5, 0.6, (2, 1500)))
    blocks = pd.DataFrame({"height": height, "length": length, "size": height * length})
    assert "group_leak" not in found(audit(blocks, (height * length % 3 == 0) ^ (rng.random(1500) < 0.1)))


def test_two_scores_that_print_alike_are_not_given_as_a_change():
    twice = np.tile(np.arange(200), 2)
    [finding] = audit(X.iloc[twice], (X @ [2, 3, 4, 5, 6] + NOISE / 100).iloc[twice], LinearRegression()).findings
    assert "leaves the score at 1.000" in finding.summary


def test_the_drift_check_reads_columns_that_hold_pandas_own_gaps():
    gappy = X.assign(flag=(X.d > 0).astype("boolean").mask(X.e > 1), n=X.d.mul(9).round().astype("Int64").mask(X.e > 1))
    assert found(audit(gappy[:400], LEFT[:400], test=gappy[400:])) == {}
    moved = gappy[400:].assign(n=gappy.n.astype("Float64") + 9)
    assert found(audit(gappy[:400], LEFT[:400], test=moved)) == {"drift": ["n"]}


PROXIES = X.assign(b=X.a + X.b, c=X.a + X.c)
PLACES = random.integers(60, size=ROWS)
FEW_VALUES = pd.DataFrame(random.integers(3, size=(ROWS, 4)))
CLEAN = {
    "one strong column": (X, 5 * X.a + 0.3 * X.b + 0.5 * NOISE),
    "a strong cause with proxies": (PROXIES, 5 * X.a + NOISE),
    "a strong cause of classes": (PROXIES, (X.a + 0.25 * NOISE > 0).astype(int)),
    "an ordinary category": (X.assign(zip=10_000 + PLACES), AMOUNT + 2 * NOISE[PLACES]),
    "rows equal by chance": (FEW_VALUES, (FEW_VALUES[0] + NOISE > 1).astype(int)),
    "a date with no drift": (X.assign(date=pd.date_range("2024-01-01", periods=ROWS)), AMOUNT),
    "texts that often name their topic": (X.assign(note=NOTES.mask((LEFT == 1) & (X.d > 0), NOTES + " fraud")), STATUS),
    "classes far apart": (X.assign(e=X.e + 7 * (X.index % 2)), X.index % 2),
    "iris": load_iris(return_X_y=True),
    "wine": load_wine(return_X_y=True),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_table_raises_no_alarm(name):
    result = audit(*CLEAN[name])
    assert (result.findings, result.verdict, result.honest_score) == ([], None, result.score)


def test_both_scores_are_scikit_learns_also_for_a_pipeline_that_names_the_leak():
    leaky, folds = X.assign(refund=LEFT + 0.05 * NOISE[::-1]), KFold(4)

    def naming(columns):
        return make_pipeline(make_column_transformer((StandardScaler(), columns)), LogisticRegression())

    result = audit(leaky, LEFT, naming(["a", "b", "refund"]), cv=folds)
    expected = [
        cross_val_score(naming(columns), leaky, LEFT, cv=folds, scoring="roc_auc").mean()
        for columns in (["a", "b", "refund"], ["a", "b"])
    ]
    assert (result.verdict, result.dropped) == ("leak", ["refund"])
    assert [result.score.value, result.honest_score.value] == pytest.approx(expected, abs=1e-4)


def test_parts_that_add_up_to_the_target_are_both_named():
    part = np.round(20 * NOISE[::-1])
    result = audit(X.assign(casual=part, registered=np.round(10 * AMOUNT) - part), np.round(10 * AMOUNT))
    assert sorted(found(result)["leak"]) == ["casual", "registered"]
    assert "gives the target exactly" in result.findings[0].summary


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, pl.from_pandas], ids=["array", "sparse", "polars"])
def test_a_leak_is_closed_in_any_kind_of_table(convert):
    result = audit(convert(X.assign(copy=2 * AMOUNT)), AMOUNT, LinearRegression())
    assert result.dropped in ([5], ["copy"])
    assert result.honest_score.value == pytest.approx(audit(X, AMOUNT).score.value, abs=0.01)


def test_copies_are_listed_and_kept_on_one_side():
    twice = np.tile(np.arange(200), 2)
    result = audit(X.iloc[twice], NOISE[twice], KNeighborsRegressor(1))
    assert (result.verdict, result.findings[0].rows) == ("duplicates", list(range(200, 400)))
    assert result.honest_score.value < 0 < result.score.value


def test_people_are_a_leak_until_they_are_declared():
    people, y = X.assign(patient=PLACES), AMOUNT + 3 * NOISE[PLACES]
    assert audit(people, y, "tree").verdict == "group_leak"
    assert not audit(people, y, "tree", groups="patient").findings


def test_a_drift_in_time_is_a_leak_until_the_time_is_declared_and_lags_are_none():
    walk = pd.Series(NOISE.cumsum())
    dated = X.assign(date=pd.date_range("2024-01-01", periods=ROWS))
    assert audit(dated, walk, "tree").verdict == "time_leak"
    assert not audit(dated.assign(yesterday=walk.shift(fill_value=0)), walk, time="date").findings


def test_ids_are_a_finding_but_no_verdict():
    result = audit(X.assign(row_id=np.arange(ROWS), code=[f"c{row}" for row in range(ROWS)]), AMOUNT)
    assert (found(result), result.verdict) == ({"id_column": ["row_id", "code"]}, None)


def test_keep_overrules_a_column_or_a_kind_and_refuses_a_typo():
    assert not audit(X.assign(known=AMOUNT), AMOUNT, keep=["known"]).findings
    assert not audit(pd.concat([X, X]), pd.concat([AMOUNT, AMOUNT]), keep=["duplicates"]).findings
    with pytest.raises(trynext.InputError, match='Did you mean "duplicates"'):
        audit(X, AMOUNT, keep=["duplicate"])


def test_a_test_file_with_no_labels_gets_the_drift_check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(d=X.d.mask(X.d > 1.5, -999), amount=AMOUNT)[:400].to_csv("train.csv", index=False)

    def findings(test):
        test.assign(d=test.d.mask(test.d > 1.5, -999)).to_csv("test.csv", index=False)
        assert run(["audit", "train.csv", "--target", "amount", "--test", "test.csv", "--jobs", "1", "--json"]) == 0
        return [(each["kind"], each["columns"]) for each in json.loads(capsys.readouterr().out)["findings"]]

    assert findings(X[400:]) == []
    assert findings(X[400:].assign(b=X.b + 1)) == [("drift", ["b"])]
    assert "These may stand for missing values: -999" in (tmp_path / "trynext-out/report.html").read_text("utf-8")


@pytest.mark.parametrize("cuts", [[0], [-1, 0.5]], ids=["up or down", "grades"])
def test_classes_that_were_cut_from_a_column_are_a_leak_though_nothing_else_predicts_them(cuts):
    assert found(audit(X.round(2), np.digitize(X.e, cuts))) == {"leak": ["e"]}


def test_a_column_that_decides_one_side_of_a_diagnosis_is_a_cause():
    rng = np.random.default_rng(0)
    tests = pd.DataFrame(rng.normal(size=(2_000, 5)), columns=list("abcde"))
    hormone = tests.a + 0.4 * tests.b + 1.5 * rng.normal(size=2_000)
    result = audit(tests.assign(hormone=np.exp(hormone)), (hormone > 2.5) & (tests.a + tests.c > -1))
    assert found(result) == {}
    assert '"hormone" alone' in result.evidence["Leaking columns"].doubt


def test_how_long_patients_were_followed_is_not_the_time_of_their_rows():
    days = np.round(300 * np.exp(-(AMOUNT + X.d) / 3))
    assert "time_leak" not in found(audit(X.assign(time=days), LEFT))
    assert "time_leak" in found(audit(X.assign(time=days + 1.7e9), LEFT))


def test_the_hour_of_the_day_is_a_cycle_even_with_fractions():
    hour = np.random.default_rng(1).uniform(0, 24, ROWS)
    busy = 5 * np.sin(hour / 3) + NOISE
    assert "time_leak" not in found(audit(X.assign(hour=hour), busy))
    assert "time_leak" in found(audit(X.assign(hour=100 * hour), busy))


def test_individuals_that_are_followed_as_they_grow_are_groups_under_any_name():
    chick, time = np.divmod(np.arange(ROWS), 12)
    chicks = pd.DataFrame({"chick": chick, "time": time, "feed": X.a})
    assert found(audit(chicks, 2 * time + NOISE[chick] + X.a))["group_leak"] == ["chick"]


def test_a_sorted_duration_is_a_doubt_and_an_even_clock_is_a_leak():
    days = np.sort(np.random.default_rng(1).integers(4, 300, ROWS))
    result = audit(X.assign(time=days), AMOUNT - days / 40)
    assert found(result) == {}
    assert "With folds in that order the score is" in result.doubts[0]
    assert "time_leak" in found(audit(X.assign(time=np.arange(ROWS)), AMOUNT - days / 40))


@pytest.mark.parametrize("share", [0.03, 0.15])
def test_an_outage_is_named_and_is_no_leak_group_or_copy(share):
    down = np.random.default_rng(1).random(ROWS) < share
    readings, y = (X * 60 + 900).round(), AMOUNT.mask(down, -200)
    readings.loc[down] = -200
    result = audit(readings, y, LinearRegression())
    assert found(result) == {}
    assert f"-200 ({down.sum()} rows) in the target" in result.doubts[0]
    real = float(result.doubts[0].partition("the score is ")[2].partition(",")[0])
    assert real == pytest.approx(cross_val_score(LinearRegression(), readings[~down], y[~down]).mean(), abs=0.02)


def test_a_measure_of_size_is_kept_with_the_score_without_it():
    rng = np.random.default_rng(1)
    students = rng.lognormal(6, 1.2, ROWS)
    schools = X.assign(computers=students * rng.lognormal(-2, 0.5, ROWS))
    teachers = pd.Series(students / rng.normal(20, 2, ROWS))
    result = audit(schools.assign(students=students), teachers, LinearRegression())
    assert found(result) == {}
    without = audit(schools, teachers, LinearRegression()).score.value
    assert f"Without it the score is {without:.3f}" in result.doubts[0]


def test_whole_minutes_of_travel_are_not_individuals():
    rng = np.random.default_rng(1)
    minutes = rng.integers(60, 500, ROWS)
    trips = X.assign(travel=minutes, cost=minutes * rng.lognormal(0, 0.3, ROWS))
    assert found(audit(trips, AMOUNT + 3 * rng.normal(size=500)[minutes])) == {}


@pytest.mark.parametrize("declared", [True, False])
def test_new_individuals_are_drift_only_if_they_differ(declared):
    person = np.repeat(np.arange(60), 10)
    people = X.iloc[person].reset_index(drop=True).assign(visit=NOISE, patient=person)
    options = {"groups": "patient"} if declared else {}
    train, test = people[:300], people[300:]
    assert "drift" not in found(audit(train, AMOUNT[:300], test=test, **options))
    assert found(audit(train, AMOUNT[:300], test=test.assign(visit=test.visit + 1), **options))["drift"] == ["visit"]


def test_the_columns_that_carry_the_signal_are_named_and_noise_has_none():
    result = audit(X, AMOUNT)
    assert sorted(result.strongest_columns) == ["a", "b", "c"]
    assert "Most of the signal" in str(result)
    assert "Counting every row alike" in str(audit(X, AMOUNT, sample_weight=np.linspace(1, 2, len(X))))
    assert audit(X, NOISE).strongest_columns == []


@pytest.mark.parametrize("role", ["y", "groups", "sample_weight", "time"])
def test_values_whose_index_is_in_another_order_are_refused(role):
    moved = {"y": AMOUNT, role: pd.Series(PLACES + 1).sort_values()}
    with pytest.raises(trynext.InputError, match=f"index of {role}"):
        audit(X, **moved)


def test_indexes_that_agree_or_are_unrelated_pair_rows_by_position():
    order = X.sort_values("e").index
    assert (
        audit(X.loc[order], AMOUNT.loc[order]).score == audit(X.loc[order], AMOUNT[order].set_axis(-1 - X.index)).score
    )


def test_rows_with_more_than_one_dimension_are_refused():
    with pytest.raises(trynext.InputError, match="reshape"):
        audit(np.stack([X, X], axis=2), AMOUNT)


def test_only_the_factor_that_was_divided_out_of_the_target_is_dropped():
    area = np.round(1500 + 200 * X.a)
    price = np.round(100 * area + 30_000 * AMOUNT + 100_000)
    assert audit(X.assign(area=area, rate=(price / area).round(2)), price).dropped == ["rate"]


def test_cells_that_only_the_users_model_can_read_do_not_stop_the_audit():
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a"])), LinearRegression())
    assert "a" in audit(X.assign(tags=[[row % 7] for row in range(ROWS)]), AMOUNT, model).strongest_columns


def test_only_an_id_that_reaches_the_model_is_to_be_dropped():
    ids = X.assign(row_id=np.arange(ROWS), code=[f"c{row}" for row in range(ROWS)])
    assert audit(ids, AMOUNT).ways_out["id_column"] == "Drop row_id. This model already leaves out code."
    own = make_pipeline(make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["code"])), LinearRegression())
    assert audit(ids, AMOUNT, own).ways_out["id_column"] == "Drop row_id and code."


def test_a_size_with_a_steady_rate_is_a_doubt_if_other_columns_predict_the_rate():
    pupils = np.exp(6 + X.a + 0.3 * NOISE)
    noise = np.random.default_rng(2).normal(size=ROWS)
    staffed = audit(X.assign(pupils=pupils), pupils / 20 * np.exp(0.04 * X.b + 0.04 * noise))
    assert (staffed.dropped, len(staffed.doubts)) == ([], 1)
    copied = audit(X.assign(copy=pupils * np.exp(0.056 * noise)), pupils)
    assert copied.dropped == ["copy"]


def test_a_formula_of_columns_with_gaps_is_found_beside_a_strong_column():
    rng = np.random.default_rng(0)
    area, price = rng.lognormal(7, 0.3, 400).round(), rng.lognormal(12, 0.5, 400).round()
    rows = pd.DataFrame({"asked": price * rng.lognormal(0, 0.1, 400), "area": area, "rate": price / area})
    rows.loc[::5, ["area", "rate"]] = np.nan
    assert "rate" in found(audit(rows.assign(noise=rng.normal(size=400)), price))["leak"]


def test_a_column_known_only_where_the_target_is_constant_does_not_hide_a_formula():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        terms = rng.normal(size=(400, 6))
        terms[:200, 1] = -terms[:200, 0]
        target = terms[:, 0] + terms[:, 1]
        terms[200:, 5] = terms[::5, 0] = np.nan
        assert sorted(next(_forward_selection(terms, target))) == [0, 1]


@pytest.mark.parametrize("with_text", [False, True])
def test_test_rows_that_differ_only_in_how_two_columns_go_together_are_drift(with_text):
    rows = X.assign(b=X.a + 0.3 * X.b, **({"note": NOTES} if with_text else {}))
    train, test = rows[:400], rows[400:]
    assert "drift" not in found(audit(train, LEFT[:400], test=test))
    assert found(audit(train, LEFT[:400], test=test.assign(b=-test.b)))["drift"] == []


def drift_of(name, before, after):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: before, "other": rng.normal(size=len(before))})
    test = pd.DataFrame({name: after, "other": rng.normal(size=len(after))})
    result = trynext.audit("linear", X, rng.normal(size=len(X)), test=test, n_jobs=1)
    return next(each.summary for each in result.findings if each.kind == "drift"), result.ways_out["drift"]


def test_drift_that_leaves_the_median_alone_is_not_told_by_medians_or_blamed_on_units():
    rng = np.random.default_rng(1)
    before, after = rng.normal(12, 0.5, 1_500), rng.normal(12, 2, 1_500)
    summary, way_out = drift_of("size", before, after)
    shares, low, high = re.search(r"has (.*?)% from (\S+) to (\S+) in training", summary).groups()
    assert np.mean((before >= float(low)) & (before <= float(high))) == pytest.approx(float(shares) / 100, abs=0.01)
    assert "median" not in summary
    assert "units" not in way_out


def test_drift_that_multiplies_a_column_points_to_its_units():
    before = np.random.default_rng(1).normal(12, 2, 500)
    summary, way_out = drift_of("size", before, 100 * before)
    assert "median" in summary
    assert 'the units of "size"' in way_out


def test_a_season_that_keeps_to_the_low_end_of_a_column_is_not_blamed_on_units():
    rng = np.random.default_rng(1)
    assert "units" not in drift_of("warmth", rng.uniform(10, 40, 500), rng.uniform(10, 16, 500))[1]


def test_drifting_years_have_no_comma_whatever_the_column_is_called():
    years = np.random.default_rng(1).integers(1990, 2011, 500)
    assert f"median {np.median(years) + 8:.0f} " in drift_of("built", years, years + 8)[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_reference_trees_predict_as_scikit_learns_forest(form, outputs):
    rng = np.random.default_rng(0)
    X, y = form(rng.normal(size=(90, 4))), rng.normal(size=(90, outputs))
    train, test = np.arange(60), np.arange(60, 90)
    forest = ExtraTreesRegressor(12, min_samples_leaf=2, random_state=0).fit(X[train], y[train].squeeze())
    assert out_of_fold(X, y, [(train, test)])[1][test].squeeze() == pytest.approx(forest.predict(X[test]))


def test_keeping_a_column_that_is_named_as_a_kind_of_finding_skips_no_check():
    assert found(audit(X.assign(leak=2 * AMOUNT, bill=3 * AMOUNT), AMOUNT, keep=["leak"])) == {"leak": ["bill"]}


def test_the_largest_float_as_a_stand_in_for_missing_values_hides_no_leak():
    table = X.assign(d=X.d.where(X.e < 1.5, np.finfo(float).min), total=AMOUNT + X.d, rest=X.d)
    assert "total" in audit(table, AMOUNT, DummyRegressor()).dropped


@pytest.fixture
def no_time_for_a_second_score(monkeypatch):
    def run_without_time(problem, *arguments):
        with session(problem, 0):
            return engine_run(problem, *arguments)

    monkeypatch.setattr(checks, "run", run_without_time)


@pytest.mark.usefixtures("no_time_for_a_second_score")
def test_a_leak_whose_effect_was_not_measured_in_time_is_a_finding_but_no_verdict():
    result = trynext.diagnose("linear", X.assign(bill=3 * AMOUNT), AMOUNT, budget=3_000, n_jobs=1)
    assert (result.verdict, result.honest_score) == ("inconclusive", None)
    assert [(step.title, step.score) for step in result.steps] == [("Drop bill", None)]
    assert found(result)["leak"] == ["bill"]
    assert "the time ran out" in " ".join(str(result).split())
    assert "not measured" in str(result.audit)


@pytest.mark.usefixtures("no_time_for_a_second_score")
def test_improve_closes_a_leak_whose_effect_was_not_measured_in_time():
    result = trynext.improve("linear", X.assign(bill=3 * AMOUNT), AMOUNT, budget=3_000, n_jobs=1)
    assert result.test_score.value == pytest.approx(1 - NOISE.var() / AMOUNT.var(), abs=0.1)
    assert not result.finished
    assert "Use your model without bill" in str(result)
