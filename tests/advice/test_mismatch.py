"""Changes are planted in rows whose rule is known, and must be named, costed and cured."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

import trynext
from trynext.advice.evaluate.fixes.correcting import CorrectingModel
from trynext.errors import InputError
from trynext.models import Columns

ROWS = 900


def rows(seed, size=ROWS):
    rng = np.random.default_rng(seed)
    level = rng.normal(size=size)
    X = pd.DataFrame(
        {
            "income": np.exp(3 + level / 3),
            "spend": level + rng.normal(size=size),
            "age": rng.normal(40, 10, size),
            "plan": rng.choice(["basic", "plus", "pro"], size, p=[0.5, 0.3, 0.2]),
            "noise": rng.normal(size=size),
        }
    )
    return X, pd.Series(2 * level + (X["age"] - 40) / 7 + 2 * (X["plan"] == "pro") + rng.logistic(size=size) > 0.4)


TRAINING, (X, y), (LATER, TRUTH) = rows(0), rows(1), rows(2)
MODEL = make_pipeline(Columns(), LogisticRegression()).fit(*TRAINING)


def mismatch(*later, model=MODEL, earlier=(X, y), **options):
    return trynext.evaluate(model, *earlier, later=later if len(later) > 1 else later[0], **options).mismatch


def auc(frame, truth=TRUTH):
    return roc_auc_score(truth, MODEL.predict_proba(frame)[:, 1])


def chosen(odds, seed=3):
    """Later rows, kept by a chance that depends on their columns or their class."""
    pool, truth = rows(seed, 6 * ROWS)
    chance = np.asarray(odds(pool, truth), dtype=float)
    kept = np.random.default_rng(seed).choice(len(pool), ROWS, replace=False, p=chance / chance.sum())
    return pool.iloc[kept].reset_index(drop=True), truth.iloc[kept].reset_index(drop=True)


def test_unchanged_rows_raise_no_alarm():
    found = mismatch(LATER, TRUTH)
    assert (found.cause, found.columns, list(found.steps)) == ("none", [], [])
    assert found.drop.value == pytest.approx(auc(X, y) - auc(LATER))


def test_a_column_that_the_model_ignores_is_not_blamed_for_moving():
    found = mismatch(LATER.assign(noise=LATER["noise"] + 2), TRUTH)
    assert (found.cause, found.columns) == ("none", [])
    assert list(found.column_table["column"]) == ["noise"]


def test_other_units_are_named_costed_and_undone():
    broken = LATER.assign(income=LATER["income"] * 1000, noise=LATER["noise"] + 3)
    found = mismatch(broken, TRUTH)
    assert (found.cause, found.columns) == ("broken_column", ["income"])
    assert '"income" is 1,000 times larger' in found.summary
    assert found.parts["broken_column"].value == pytest.approx(auc(LATER) - auc(broken), abs=0.01)
    step = found.steps[0]
    assert roc_auc_score(TRUTH, step.apply(MODEL.predict_proba(broken), broken)[:, 1]) == pytest.approx(
        auc(LATER), abs=0.01
    )
    exec(step.code, module := {})
    assert np.allclose(module["repair"](broken)["income"], LATER["income"])
    assert json.loads(json.dumps(found.to_dict()))["steps"][0]["kind"] == "repair_column"


@pytest.mark.parametrize(
    ("column", "cells", "words"),
    [
        ("income", np.nan, "is blank"),
        ("income", 20.0, "is stuck"),
        ("income", LATER["income"].to_numpy()[::-1], "wrong rows"),
        ("age", LATER["age"].to_numpy()[::-1], "wrong rows"),
        ("age", LATER["age"] * 1.8 + 32, "plus 32"),
        ("income", LATER["income"] * np.resize([1, 1, 100], ROWS), "100 times larger in 33% of the rows"),
        ("plan", LATER["plan"].str.upper(), "new codes"),
        ("plan", LATER["plan"].map({"basic": "P7", "plus": "P2", "pro": "P5"}), "new codes"),
    ],
    ids=["blank", "frozen", "joined", "joined, with no partner", "fahrenheit", "some rows", "respelled", "recoded"],
)
def test_each_way_to_break_a_column_is_found_from_predictions_alone(column, cells, words):
    broken = LATER.assign(**{column: cells})
    found = mismatch(broken, TRUTH, MODEL.predict_proba(broken), model=MODEL.predict_proba(X))
    assert (found.causes, found.columns) == (["broken_column"], [column])
    assert words in found.summary
    if words not in ("is blank", "is stuck", "wrong rows"):
        pd.testing.assert_frame_equal(found.repair(broken), LATER, check_dtype=False)


def test_a_function_is_not_asked_about_repaired_rows():
    asked = []

    def model(batch):
        asked.append(len(batch))
        return MODEL.predict_proba(batch)[:, 1]

    found = mismatch(LATER.assign(income=LATER["income"] * 1000), TRUTH, model=model)
    assert sum(asked) == 2 * ROWS
    assert found.columns == ["income"]
    assert "mismatch.repair(X)" in repr(found)


def test_harder_rows_have_the_score_that_is_expected_without_labels():
    harder, truth = chosen(lambda pool, _: np.exp(-np.abs(MODEL.decision_function(pool))))
    found, real = mismatch(harder, scoring="accuracy"), accuracy_score(truth, MODEL.predict(harder))
    assert (found.cause, found.drop, found.parts) == ("covariate_shift", None, {})
    assert abs(found.expected_score.value - real) < 0.3 * (found.earlier_score.value - real)
    assert "cannot be seen without labels" in found.summary
    assert 20 <= len(set(found.to_label)) == len(found.to_label) < ROWS


def test_from_predictions_alone_the_summary_still_gives_the_repair():
    broken = LATER.assign(income=LATER["income"] * 1000)
    found = mismatch(broken, TRUTH, MODEL.predict_proba(broken)[:, 1], model=MODEL.predict_proba(X)[:, 1])
    assert 'Mend that first: divide "income" by 1,000' in found.summary


def test_the_new_codes_of_another_region_are_no_broken_column():
    towns = np.random.default_rng(3).integers(6, size=ROWS)
    earlier = X.assign(town=[f"south {each}" for each in towns])
    later = LATER.assign(town=[f"{'north' if each > 1 else 'south'} {each}" for each in towns])
    model = make_pipeline(Columns(), LogisticRegression()).fit(earlier, y)
    found = mismatch(later.assign(age=85 + 10 * later["noise"] ** 2), model=model, earlier=(earlier, y))
    assert (found.causes, list(found.broken)) == (["covariate_shift"], [])


def test_an_unusual_factor_is_read_exactly_from_rounded_values():
    earlier, later = (frame.assign(age=frame["age"].round()) for frame in (X, LATER))
    found = mismatch(later.assign(age=later["age"] * 37.5), TRUTH, earlier=(earlier, y))
    assert found.causes == ["broken_column"]
    assert np.allclose(found.repair(later.assign(age=later["age"] * 37.5))["age"], later["age"], rtol=1e-9)


def test_other_units_are_seen_in_rows_of_another_kind():
    later, truth = chosen(lambda pool, _: pool["income"] ** 4)
    found = mismatch(later.assign(income=later["income"] * 1000), truth)
    assert (found.cause, found.columns[0]) == ("broken_column", "income")
    assert "1,000 times larger" in found.summary


def test_a_real_move_of_a_column_is_not_taken_for_other_units():
    found = mismatch(*chosen(lambda pool, _: np.exp(pool["age"] / 10)))
    assert (found.causes, found.columns[0]) == (["covariate_shift"], "age")


def test_rows_that_truly_have_one_value_are_not_a_frozen_column():
    found = mismatch(*chosen(lambda pool, _: (pool["plan"] == "basic") + 1e-9))
    assert set(found.causes) <= {"covariate_shift"}
    assert list(found.column_table["column"]) == ["plan"]


@pytest.mark.parametrize("labelled", [True, False])
def test_another_mix_of_classes_is_cured_by_new_priors(labelled):
    later, truth = chosen(lambda _, truth: 1 + 5 * truth)
    found, own = mismatch(later, truth if labelled else None, scoring="log_loss"), MODEL.predict_proba(later)
    assert found.causes == ["label_shift"]
    assert found.class_shares["after"][1] == pytest.approx(truth.mean(), abs=0.05)
    assert found.steps[0].kind == "adjust_priors"
    assert log_loss(truth, found.steps[0].apply(own, later)) < 0.85 * log_loss(truth, own)


def test_a_new_rule_and_a_broken_column_both_appear_and_their_parts_add_up():
    truth = TRUTH ^ (LATER["plan"] == "plus")
    broken = LATER.assign(income=LATER["income"] / 100)
    found = mismatch(broken, truth)
    assert set(found.causes) == {"concept_shift", "broken_column"}
    assert found.slice.rule == "plan is plus"
    assert sum(map(float, found.parts.values())) == pytest.approx(auc(X, y) - auc(broken, truth))
    assert found.parts["broken_column"].value == pytest.approx(auc(LATER, truth) - auc(broken, truth), abs=1e-3)


def test_a_few_labels_show_a_new_rule_and_narrow_the_interval_under_the_old_one():
    few = np.arange(ROWS) < 120
    assert mismatch(LATER, (~TRUTH).where(few)).cause == "concept_shift"
    helped = mismatch(LATER, TRUTH.where(few), scoring="log_loss").later_score
    alone = mismatch(LATER[few], TRUTH[few], scoring="log_loss").later_score
    assert helped.high - helped.low < alone.high - alone.low
    assert helped.low < -log_loss(TRUTH, MODEL.predict_proba(LATER)) < helped.high


@pytest.mark.parametrize("truth", [~TRUTH, TRUTH.to_numpy()[::-1]], ids=["reversed", "shuffled"])
def test_a_rule_that_changed_everywhere_is_given_no_slice(truth):
    found = mismatch(LATER, truth)
    assert (found.cause, found.slice) == ("concept_shift", None)


def test_what_was_not_measured_is_not_said_as_if_it_were():
    few = mismatch(LATER.assign(income=LATER["income"] * 1000), TRUTH.where(np.arange(ROWS) < 30))
    assert "The first cure should give" in few.summary
    assert "unless the rows truly have that value" in mismatch(LATER[LATER["plan"] == "basic"]).summary
    assert "only a large change would show" in mismatch(LATER[:30]).summary
    assert "all of one class, so they have no such score" in mismatch(LATER[TRUTH], TRUTH[TRUTH]).summary


def numbers(seed, slope):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(ROWS, 4))
    return table, table @ [slope, 1, 1, 0] + rng.normal(size=ROWS)


def test_copies_are_fitted_only_with_training_rows_and_the_model_is_left_alone():
    (old, old_y), new, unseen = numbers(0, 2), numbers(1, -2), numbers(2, -2)
    model = LinearRegression().fit(old[:400], old_y[:400])
    slopes, split = model.coef_.copy(), np.repeat(["train", "dev"], [400, ROWS - 400])
    found = mismatch(*new, model=model, earlier=(old, old_y), split=split)
    assert (found.causes, found.columns[0]) == (["concept_shift"], 0)
    refit = next(step for step in found.steps if step.kind == "refit_on_new_rows")
    assert np.allclose(refit.estimator.coef_, LinearRegression().fit(*new).coef_)
    assert r2_score(unseen[1], found.steps[0].apply(model.predict(unseen[0]), unseen[0])) > 0.8
    assert found.labels_needed < ROWS / 4
    assert (model.coef_ == slopes).all()
    assert not any(step.estimator for step in mismatch(*new, model=model, earlier=(old, old_y)).steps)


def test_the_change_is_dated_and_the_periods_show_it(tmp_path):
    days = pd.date_range("2024-01-01", periods=2 * ROWS // 10).repeat(10)
    earlier, later = X.assign(day=days[:ROWS]), LATER.assign(day=days[ROWS:])
    later.loc[later["day"] >= "2024-05-03", "income"] *= 1000
    model = make_pipeline(Columns(ignore=["day"]), LogisticRegression()).fit(
        earlier[["day"]].join(TRAINING[0])[list(earlier)], TRAINING[1]
    )
    found = mismatch(later, TRUTH, model=model, earlier=(earlier, y), time="day")
    assert found.since == pd.Timestamp("2024-05-03")
    assert "1,000 times larger since 3 May 2024" in found.summary
    first = found.periods.iloc[0]
    assert first["score"] == pytest.approx(auc(X[: first["rows"]], y[: first["rows"]]))
    assert "The score by period" in found.save_html(tmp_path / "page.html").read_text(encoding="utf-8")


def test_other_people_from_the_same_population_raise_no_alarm():
    def people(seed):
        rng = np.random.default_rng(seed)
        person = np.arange(ROWS) // 30
        traits = rng.normal(size=(30, 4))[person]
        frame = (
            pd.DataFrame(traits[:, :3] + rng.normal(size=(ROWS, 3)) / 4)
            .add_prefix("x")
            .assign(person=person + 100 * seed)
        )
        return frame, frame["x0"] * 2 + traits[:, 3] + rng.normal(size=ROWS) / 2

    model = make_pipeline(make_column_transformer(("passthrough", ["x0"])), LinearRegression()).fit(*people(0))
    causes = [
        mismatch(*people(seed + 1), model=model, earlier=people(seed), groups="person").cause for seed in (1, 3, 5)
    ]
    assert causes == ["none"] * 3


def test_rows_that_trained_the_model_are_not_taken_for_a_new_rule():
    forest = make_pipeline(Columns(), RandomForestClassifier(30, random_state=0)).fit(X, y)
    found = mismatch(LATER, TRUTH, model=forest)
    assert (found.cause, found.memorized) == ("none", True)


def test_rows_unlike_any_before_are_shown_apart():
    def curved(table):
        return np.sin(table[:, 0]) + table[:, 1] + np.random.default_rng(0).normal(size=ROWS) / 5

    old, new = (np.random.default_rng(seed).uniform(-1, 1, (ROWS, 2)) for seed in (1, 2))
    new[:300, 0] += 3
    found = mismatch(new, curved(new), model=LinearRegression().fit(old, curved(old)), earlier=(old, curved(old)))
    assert found.causes == ["covariate_shift"]
    assert len(set(found.unseen_rows) ^ set(range(300))) < 30
    assert found.parts["unseen_rows"].value > 0.9 * found.drop.value


@pytest.mark.parametrize("kind", [pl.DataFrame, np.array, sparse.csr_matrix])
def test_every_kind_of_table_can_be_compared(kind):
    (old, old_y), (new, new_y) = numbers(0, 2), numbers(1, 2)
    new[:, 0] *= 1000
    found = mismatch(kind(new), new_y, model=LinearRegression().fit(kind(old), old_y), earlier=(kind(old), old_y))
    assert found.clear_drop
    if kind is not sparse.csr_matrix:
        assert found.steps[0].score.value > 0.8


def test_later_rows_that_cannot_be_compared_are_refused_by_name():
    with pytest.raises(InputError, match="at least 20 rows"):
        mismatch(LATER[:5], TRUTH[:5])
    with pytest.raises(InputError, match="how its labels are written"):
        mismatch(LATER, TRUTH.map({True: "good", False: "bad"}))


@pytest.mark.parametrize("labelled", [True, False])
def test_a_diagnosis_says_what_differs_in_its_test_rows(labelled):
    broken = LATER.assign(income=LATER["income"] * 1000)[:200]
    test = (broken, TRUTH[:200]) if labelled else broken
    diagnosis = trynext.diagnose("linear", X[:200], y[:200], test=test, keep_model=True, cv=2, n_jobs=1)
    assert (diagnosis.mismatch.cause, diagnosis.mismatch.columns) == ("broken_column", ["income"])
    assert ("1,000 times larger" in diagnosis.summary) == labelled
    assert "1,000 times larger" in repr(diagnosis)


def test_a_gap_from_train_dev_to_dev_is_explained_without_cures():
    both = pd.concat([X, LATER.assign(income=LATER["income"] * 1000)], ignore_index=True)
    split = np.repeat(["train-dev", "dev"], ROWS)
    evaluation = trynext.evaluate(MODEL, both, np.concatenate([y, TRUTH]), split=split)
    found = evaluation.mismatch
    assert (evaluation.verdict, found.columns, list(found.steps)) == ("data_mismatch", ["income"], [])
    assert found.drop.value == pytest.approx(auc(X, y) - auc(both[ROWS:]))
    assert '"income" is 1,000 times larger' in evaluation.summary


@pytest.mark.parametrize("form", ["column", "values", "no labels", "no exposure"])
def test_a_diagnosis_compares_test_rows_by_their_rates(form):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.uniform(1, 5, 200), "years": np.repeat([1.0, 3.0], [120, 80])})
    claims = rng.poisson(4 * table["size"] * table["years"])
    old, new, exposure = table[:120], table[120:], "years"
    test = {"column": (new, claims[120:]), "no labels": new, "no exposure": new[["size"]]}.get(form)
    if form == "values":
        old, exposure, test = old[["size"]], old["years"], (new[["size"]], claims[120:], None, new["years"])
    options = {"exposure": exposure, "test": test, "keep_model": True, "cv": 2, "n_jobs": 1}
    found = trynext.diagnose(LinearRegression(), old, claims[:120], **options).mismatch
    if form == "no exposure":
        assert found is None
    else:
        assert not {"broken_column", "covariate_shift"} & set(found.causes)
        assert form == "no labels" or np.allclose(found.later.truth, claims[120:] / 3)


def test_a_new_rule_among_many_classes_is_cured_without_a_tree_for_each(monkeypatch):
    rng = np.random.default_rng(0)
    centers, y = 4 * rng.normal(size=(32, 4)), np.arange(1920) % 32
    X = pd.DataFrame(centers[y] + rng.normal(size=(1920, 4))).add_prefix("x")
    model, later = NearestCentroid().fit(X[:640], y[:640]), (X[1280:], (y[1280:] + 1) % 32)
    monkeypatch.delattr(CorrectingModel, "with_trees")
    mismatch = trynext.evaluate(model, X[640:1280], y[640:1280], later=later, n_jobs=1).mismatch
    assert mismatch.later_score.value < 0.1
    assert mismatch.steps[0].score.value > 0.7
