"""Planted faults get the fix that undoes them, and two versions are paired row by row."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import (
    accuracy_score,
    explained_variance_score,
    f1_score,
    make_scorer,
    mean_poisson_deviance,
    r2_score,
    roc_auc_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.analyses.runs.settings import changed_settings
from trynext.cli import app

ROWS = 1_500
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(8 * ROWS, 3)), columns=["area", "floor", "noise"])
X["region"] = rng.choice(list("nsew"), len(X))
SIGNAL = (1.5 * X["area"] + 1.5 * X["floor"]).to_numpy()
BLIND = 1.5 * X["area"].to_numpy()
CLASS, PRICE = 1 * (rng.random(len(X)) < expit(SIGNAL)), SIGNAL + rng.normal(size=len(X))


def evaluate(predictions, y, **options):
    return trynext.evaluate(predictions[:ROWS], X[:ROWS], y[:ROWS], **options)


@pytest.mark.parametrize(
    ("given", "y", "scoring", "score", "words"),
    [
        (expit(BLIND), CLASS, "roc_auc", roc_auc_score, "misreads floor"),
        (1 * (BLIND > 0), CLASS, "accuracy", accuracy_score, "misreads floor"),
        (SIGNAL + 2, PRICE, "r2", r2_score, "too high"),
        (expit(SIGNAL - 3), CLASS, "f1", lambda y, p: f1_score(y, p > 0.5), "threshold"),
    ],
)
def test_the_first_step_names_the_fault_its_gain_holds_and_its_code_does_the_same(given, y, scoring, score, words):
    step = evaluate(given, y, scoring=scoring).steps[0]
    assert words in step.title
    assert "area" not in step.title or given.dtype == int
    fixed = step.apply(given[ROWS:], X[ROWS:])
    gain = score(y[ROWS:], fixed) - score(y[ROWS:], given[ROWS:])
    assert gain == pytest.approx(step.gain.value, abs=step.gain.high - step.gain.low)
    exec(step.code, module := {})
    fix = module["fix"].fit(given[:ROWS], X[:ROWS], y[:ROWS])
    np.testing.assert_allclose(fix(given[ROWS:], X[ROWS:]), fixed)


def test_a_sound_model_gets_no_step_and_handing_rows_over_is_counted_right():
    result = evaluate(expit(SIGNAL), CLASS)
    assert not result.steps
    assert result.ruled_out
    step = result.fixes.hand_over(0.2)
    answers = step.apply(expit(SIGNAL[:ROWS]))
    assert pd.isna(answers).mean() == pytest.approx(0.2, abs=0.002)
    assert step.score.value == pytest.approx(np.mean(pd.isna(answers) | (answers == CLASS[:ROWS])))


def test_an_overconfident_frame_is_recalibrated_in_its_own_form():
    logits = X[["area", "floor", "noise"]].to_numpy()
    y = np.array(list("cab"))[(logits + np.random.default_rng(1).gumbel(size=logits.shape)).argmax(axis=1)]
    given = pd.DataFrame(softmax(3 * logits, axis=1), columns=list("cab"))
    step = trynext.evaluate(given[:ROWS], None, y[:ROWS]).steps[0]
    assert (step.kind, step.scoring) == ("recalibrate", "log loss")
    fixed = step.apply(given[ROWS:])
    assert fixed.index.equals(given.index[ROWS:])
    assert np.abs(fixed[list("cab")].to_numpy() - softmax(logits[ROWS:], axis=1)).mean() < 0.02


def test_only_dev_rows_choose_a_fix_and_test_rows_can_veto_it():
    split = np.resize(["train", "dev", "test"], ROWS)

    def shifts(*faulty):
        given = SIGNAL[:ROWS] + 2 * np.isin(split, faulty)
        return [step for step in trynext.evaluate(given, None, PRICE[:ROWS], split=split).steps if "high" in step.title]

    assert not shifts("train", "test")
    assert not shifts("dev")
    assert shifts("dev", "test")[0].test_gain.low > 0


def test_what_only_a_group_shares_is_no_gain_for_new_groups():
    shops = np.arange(ROWS) // 75
    y = SIGNAL[:ROWS] + np.random.default_rng(2).normal(size=20)[shops]
    table = pd.DataFrame({"shop": [f"s{each}" for each in shops]})
    assert trynext.evaluate(SIGNAL[:ROWS], table, y).steps
    assert not trynext.evaluate(SIGNAL[:ROWS], table, y, groups=shops).steps


def test_a_fix_in_time_learns_only_from_earlier_rows():
    trial = trynext.evaluate(SIGNAL[:ROWS], None, PRICE[:ROWS], time=np.arange(ROWS)[::-1]).fixes.trial
    assert trial.pairs
    assert all(seen.positions.min() > held.positions.max() for seen, held in trial.pairs)


def test_versions_are_paired_by_id_and_a_slice_that_got_worse_is_found():
    old, new = 1 * (BLIND > 0), 1 * ((SIGNAL > 0) ^ ((X["region"] == "n") & (X["noise"] > 0.5)).to_numpy())
    first, second = np.arange(2_000), np.arange(2_100)[:99:-1]
    a = trynext.evaluate(old[first], None, CLASS[first], id=first)
    b = trynext.evaluate(new[second], X.iloc[second], CLASS[second], id=second)
    compared, both = trynext.compare(a, b), np.arange(100, 2_000)
    was, now = (each[both] == CLASS[both] for each in (old, new))
    assert compared.difference.value == pytest.approx(now.mean() - was.mean())
    assert (set(compared.fixed), set(compared.broken)) == (set(both[now & ~was]), set(both[was & ~now]))
    assert "region is n" in compared.worse_slices["rule"][0]
    assert trynext.compare(b, b).worse_slices.empty
    assert not trynext.compare(a, trynext.evaluate(new[second], None, CLASS[second])).comparable


def test_compare_gates_on_a_fall_a_floor_and_runs_that_cannot_be_paired(tmp_path, monkeypatch):
    monkeypatch.setenv("TRYNEXT_STORE", str(tmp_path))
    for depth, rows in ((4, 400), (1, 400), (1, 300)):
        model = DecisionTreeClassifier(max_depth=depth)
        trynext.learning_curve(model, X.iloc[:rows, :2], PRICE[:rows] > 0, train_sizes=[1.0], n_jobs=1, store=True)
    assert trynext.compare(1, 2).changes == ["DecisionTreeClassifier: max_depth went from 4 to 1."]
    codes = {"1 2": 0, "1 2 --max-drop 0.01": 1, "2 1 --max-drop 0": 0, "1 2 --at-least 0.99": 1, "2 3": 0}
    codes |= {"1 2 --at-least 0.5": 0, "2 3 --max-drop 1": 1, "2 3 --at-least 0": 1, "1 2 --max-drop=-1": 2}
    assert {line: app.run(["compare", *line.split()]) for line in codes} == codes


def test_only_changed_settings_are_shown():
    assert changed_settings(
        "A(f=<function g>, k=1) → M(x=1)", "A(f=<function g>) → B() → M(x=1) on 50 training rows"
    ) == [
        "A: k went from 1 to its default.",
        "Steps added: B().",
        "The training rows went from all to 50.",
    ]


@pytest.mark.parametrize("seed", range(2))
def test_no_column_is_blamed_for_overconfidence_about_a_rare_class(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(ROWS, 6)), columns=list("abcdef"))
    logits = 2 * rows["a"].to_numpy() - 5
    result = trynext.evaluate(expit(2.5 * logits), rows, rng.random(ROWS) < expit(logits), scoring="log_loss")
    assert result.steps[0].kind == "recalibrate"
    assert "correcting_model" not in [step.kind for step in result.steps]


def test_a_slice_with_reversed_predictions_is_blamed_on_its_own_column():
    steps = evaluate(np.where(X["noise"] > 0.8, -SIGNAL, SIGNAL), PRICE).steps
    [step] = [each for each in steps if each.kind == "correcting_model"]
    assert step.title.endswith("misreads noise")


def test_an_ignored_column_is_blamed_though_it_goes_with_the_predictions():
    rows = X.assign(size=X["area"] + 0.5 * X["floor"])[:ROWS]
    y = 3 * rows["size"] + 2 * (PRICE - SIGNAL)[:ROWS]
    steps = trynext.evaluate(rows["area"], rows.assign(floor=rows["floor"] + 0.5 * rows["noise"]), y).steps
    [step] = [each for each in steps if each.kind == "correcting_model"]
    assert step.title.partition(" (or ")[0].endswith("misreads size")


@pytest.mark.parametrize("kind", ["blend_versions", "hand_over"])
def test_a_fix_that_uses_the_other_version_gains_on_new_rows_and_its_code_does_the_same(kind):
    own, other, y = expit(BLIND), expit(SIGNAL - BLIND), CLASS
    # The other version's rows are in another order, and its first hundred are missing.
    order = np.arange(ROWS)[:99:-1]
    old = trynext.evaluate(other[order], None, y[order], id=order, scoring="accuracy")
    new = trynext.evaluate(own[:ROWS], None, y[:ROWS], id=np.arange(ROWS), against=old, scoring="accuracy")
    [step] = [each for each in new.steps if each.kind == kind]
    fixed = step.apply(own[ROWS:], second=other[ROWS:])
    gain = accuracy_score(y[ROWS:], fixed > 0.5) - accuracy_score(y[ROWS:], own[ROWS:] > 0.5)
    assert gain == pytest.approx(step.gain.value, abs=step.gain.high - step.gain.low)
    exec(step.code, module := {})
    np.testing.assert_allclose(module["fix"](own[ROWS:], second=other[ROWS:]), fixed)
    with pytest.raises(trynext.InputError, match="second="):
        step.apply(own[ROWS:])


def same_from_its_code(step, given, X, y, **exposure):
    exec(step.code, module := {})
    fix = module["fix"].fit(given[:ROWS], X[:ROWS], y[:ROWS], **{name: each[:ROWS] for name, each in exposure.items()})
    later = {name: each[ROWS:] for name, each in exposure.items()}
    fixed = step.apply(given[ROWS:], X[ROWS:], **later)
    np.testing.assert_allclose(fix(given[ROWS:], X[ROWS:], **later), fixed)
    return fixed


def test_a_reversed_slice_is_mended_from_where_it_starts():
    given = np.where(X["noise"] > 0.8, -SIGNAL, SIGNAL)
    step = evaluate(given, PRICE).steps[0]
    assert step.fixer.correction.cuts[0] == ("noise", pytest.approx(0.8, abs=0.03))
    fixed = same_from_its_code(step, given, X, PRICE)
    assert r2_score(PRICE[ROWS:], fixed) > r2_score(PRICE[ROWS:], SIGNAL[ROWS:]) - 0.04


def test_a_word_that_the_model_misreads_is_named_and_mended():
    negated = X["noise"].to_numpy() > 0.8
    filler = np.random.default_rng(1).choice([f"note{each}" for each in "abcdefghijklmnop"], (len(X), 6))
    texts = pd.DataFrame(
        {"text": [" ".join(words) + " Not." * int(has) for words, has in zip(filler, negated, strict=True)]}
    )
    given = expit(np.where(negated, -SIGNAL, SIGNAL))
    step = trynext.evaluate(given[:ROWS], texts[:ROWS], CLASS[:ROWS]).steps[0]
    assert step.title.endswith('misreads "not" in text')
    fixed = same_from_its_code(step, given, texts, CLASS)
    assert roc_auc_score(CLASS[ROWS:], fixed) > roc_auc_score(CLASS[ROWS:], SIGNAL[ROWS:]) - 0.005


def test_a_column_and_its_near_copy_are_named_as_alternatives():
    twins = X.assign(storey=X["floor"] + 0.05 * X["noise"])
    title = trynext.evaluate(BLIND[:ROWS], twins[:ROWS], PRICE[:ROWS]).steps[0].title
    assert all(words in title for words in ("floor", "storey", "would explain nearly as much"))


@pytest.mark.parametrize("as_column", [True, False])
def test_a_fix_under_exposure_takes_totals_and_gives_totals(as_column):
    years = np.random.default_rng(1).uniform(0.2, 5, len(X))
    best, given = years * np.exp(SIGNAL / 3), years * np.exp(BLIND / 3)
    claims = np.random.default_rng(2).poisson(best)
    table, passed = (X.assign(years=years), {}) if as_column else (X, {"exposure": years})
    exposure = "years" if as_column else years[:ROWS]
    step = trynext.evaluate(given[:ROWS], table[:ROWS], claims[:ROWS], exposure=exposure, scoring="poisson").steps[0]
    assert step.title.endswith("misreads floor")
    fixed = same_from_its_code(step, given, table, claims, **passed)
    before, after, least = (mean_poisson_deviance(claims[ROWS:], each) for each in (given[ROWS:], fixed, best[ROWS:]))
    assert before - after > 0.95 * (before - least)
    assert (before - after) / years[ROWS:].mean() == pytest.approx(step.gain.value, abs=step.gain.high - step.gain.low)
    with pytest.raises(trynext.InputError, match=r"years|exposure"):
        step.apply(given, X)


def test_a_lone_column_of_probabilities_keeps_its_name_and_so_its_class():
    # The probabilities rise with "stay", so only their name shows that they are wrong.
    given, y = pd.DataFrame({"p_leave": expit(SIGNAL[:ROWS])}), np.where(CLASS[:ROWS], "stay", "leave")
    result = trynext.evaluate(lambda batch: given.loc[batch.index], X[:ROWS], y)
    assert result.score.value == pytest.approx(roc_auc_score(y == "leave", given["p_leave"]))
    assert list(result.steps[0].apply(given, X[:ROWS])) == ["p_leave"]


def test_a_cure_under_exposure_gives_totals_though_the_later_rows_have_no_labels():
    table = X[["area", "floor"]].assign(years=np.random.default_rng(1).uniform(1, 5, len(X)))[:1200]
    claims = np.random.default_rng(2).poisson(table["years"] * np.exp(SIGNAL[:1200] / 3))
    table["area"] = np.exp(table["area"] / 4) + 2
    model = make_pipeline(StandardScaler(), PoissonRegressor(alpha=0.01)).fit(table, claims)
    later = table[600:].assign(area=table["area"] / 1000)
    [cure, *_] = trynext.evaluate(model, table[:600], claims[:600], exposure="years", later=later).mismatch.steps
    np.testing.assert_allclose(cure.apply(model.predict(later), later), model.predict(table[600:]))


@pytest.mark.parametrize("whole", [1, 100])
def test_a_label_with_its_confidence_is_read_and_written_as_such(whole):
    def answers(p):
        return pd.DataFrame({"prediction": np.where(p > 0.5, "yes", "no"), "sure": whole * np.maximum(p, 1 - p)})

    y = np.where(CLASS, "yes", "no")
    result = evaluate(answers(expit(3 * SIGNAL)), y)
    assert result.score.value == pytest.approx(roc_auc_score(CLASS[:ROWS], SIGNAL[:ROWS]))
    [step] = result.steps
    fixed = step.apply(answers(expit(3 * SIGNAL)))
    np.testing.assert_allclose(fixed["sure"], answers(expit(SIGNAL))["sure"], atol=0.05 * whole)
    assert (fixed["prediction"] == answers(expit(SIGNAL))["prediction"]).mean() > 0.97


def test_a_probability_beside_labels_from_a_high_threshold_is_no_confidence():
    given = pd.DataFrame({"prediction": 1 * (SIGNAL > 1), "p": expit(SIGNAL + 3)})
    assert evaluate(given, CLASS).score.value == pytest.approx(roc_auc_score(CLASS[:ROWS], SIGNAL[:ROWS]))
    with pytest.raises(trynext.InputError, match="only one probability"):
        evaluate(given, CLASS + (SIGNAL > 2), task="classification")


def test_trees_on_a_category_of_many_levels_predict_as_their_code_does():
    shop = np.arange(len(X)) % 60
    table = X.assign(shop=[f"s{each}" for each in shop])
    y = PRICE + np.sin(shop) * np.where(X["floor"] > 0, 6, -2)
    step = trynext.evaluate(BLIND[:ROWS], table[:ROWS], y[:ROWS]).steps[0]
    assert "trees=True" in step.code
    exec(step.code, module := {})
    fix = module["fix"].fit(BLIND[:ROWS], table[:ROWS], y[:ROWS])
    np.testing.assert_allclose(fix(BLIND[ROWS:], table[ROWS:]), step.apply(BLIND[ROWS:], table[ROWS:]))


@pytest.mark.parametrize("scoring", ["neg_mean_squared_log_error", "d2_poisson", make_scorer(explained_variance_score)])
def test_the_code_of_a_fix_of_amounts_does_the_same_under_any_score(scoring):
    given, y = np.exp(BLIND / 2), np.exp(PRICE / 2)
    steps = trynext.evaluate(given[:300], X[:300], y[:300], scoring=scoring).steps
    [step] = (each for each in steps if each.kind == "correcting_model")
    exec(step.code, module := {})
    fix = module["fix"]
    if callable(scoring):
        fix.scoring = scoring
    fix.fit(given[:300], X[:300], y[:300])
    np.testing.assert_allclose(fix(given[300:], X[300:]), step.apply(given[300:], X[300:]))
