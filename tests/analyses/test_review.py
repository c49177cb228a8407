import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from sklearn import metrics

import trynext
from tests.predictions import predicted_rows
from trynext import InputError, review, tally
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.cli.app import run


def analysis(y, predictions, **options):
    return ErrorAnalysis(predicted_rows(y, predictions, **options))


def noisy(rows=2000, spoiled=0.15):
    """True labels, the given ones, and a fair model's probabilities."""
    random = np.random.default_rng(0)
    chance = random.beta(0.4, 0.4, rows)
    true = (random.random(rows) < chance).astype(int)
    return true, np.where(random.random(rows) < spoiled, 1 - true, true), chance


def test_the_sample_is_seeded_and_holds_right_rows_too():
    _, given, chance = noisy()
    given = np.where(np.arange(len(given)) < 50, np.nan, given)
    errors = analysis(given, chance, X=pd.DataFrame({"row": np.arange(len(given))}))
    table = review(errors).table
    assert (table["given"] == given[table["row"]]).all()
    assert (table["predicted"] == (chance > 0.5)[table["row"]]).all()
    assert (table["row (data)"] == table["row"]).all()
    assert (table["row"].nunique(), (table["given"] != table["predicted"]).sum()) == (100, 70)
    assert table.equals(review(errors).table)
    assert not table.equals(review(errors, random_state=1).table)


def test_the_corrected_score_is_unbiased():
    true, given, chance = noisy(600)
    errors, truth = analysis(given, chance, scoring="accuracy"), np.mean(true == (chance > 0.5))
    tables = (review(errors, random_state=seed).table for seed in range(30))
    found = [tally(errors, table.assign(correct_label=true[table["row"]])) for table in tables]
    scores = [each.corrected_score for each in found]
    assert np.mean([each.value for each in scores]) == pytest.approx(truth, abs=0.012)
    assert 23 <= sum(each.low <= truth <= each.high for each in scores) <= 30
    assert max(each.high - each.low for each in scores) < 0.2
    first = found[0].corrections
    assert (found[0].apply(given) != given).sum() == len(first)
    assert (first["correct_label"] == true[first["row"]]).all()


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "roc_auc", "neg_log_loss", "r2", "neg_mean_absolute_error"])
def test_a_review_of_every_row_gives_scikit_learns_scores(scoring):
    true, given, chance = noisy(120)
    weights, by_class = 1 + np.arange(120) % 3, scoring not in ("r2", "neg_mean_absolute_error")
    task = "classification" if by_class else "regression"
    errors = analysis(given, chance, scoring=scoring, sample_weight=weights, task=task)
    score = {
        "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5, sample_weight=weights),
        "f1": lambda y, p: metrics.f1_score(y, p > 0.5, sample_weight=weights),
        "roc_auc": lambda y, p: metrics.roc_auc_score(y, p, sample_weight=weights),
        "neg_log_loss": lambda y, p: -metrics.log_loss(y, p, sample_weight=weights),
        "r2": lambda y, p: metrics.r2_score(y, p, sample_weight=weights),
        "neg_mean_absolute_error": lambda y, p: -metrics.mean_absolute_error(y, p, sample_weight=weights),
    }[scoring]
    table = review(errors, n=1000).table.sort_values("row", ignore_index=True)
    odd = table["mistake"] & (table["row"] % 2 == 1)
    counted = tally(errors, table.assign(correct_label=true, tags=np.where(odd, "odd", "")))
    assert [*vars(counted.corrected_score).values()] == pytest.approx([score(true, chance)] * 3)
    assert counted.tags["ceiling"][0] == pytest.approx(score(given, np.where(odd, given, chance)))
    assert counted.tags["share"][0] == pytest.approx(weights[odd].sum() / weights[table["mistake"]].sum())


def test_a_tags_share_and_ceiling_are_those_of_all_the_mistakes():
    _, given, chance = noisy(8000)
    errors = analysis(given, (chance > 0.5).astype(int))
    table = review(errors, n=400).table
    table["tags"] = np.where(table["row"] % 4 == 0, " Dark; any,dark", "any")
    counted = tally(errors, table)
    every, dark = counted.tags.itertuples()
    assert (every.tag, every.share, every.ceiling, dark.tag) == ("any", 1, pytest.approx(1), "dark")
    assert dark.low < 0.25 < dark.high < dark.low + 0.1
    assert dark.ceiling == pytest.approx(counted.score + dark.share * (1 - counted.score))
    assert counted.corrected_score.low < counted.corrected_score.value == errors.score.value


def test_a_right_row_of_a_rare_class_stands_only_for_its_own_kind():
    y = np.repeat([1, 1, 0, 0], [40, 60, 100, 2800])
    predictions = np.repeat([1, 0, 1, 0], [40, 60, 100, 2800])
    errors = analysis(y, predictions, scoring="precision")
    table = review(errors).table
    hits = table.index[table["row"] < 40]
    assert len(hits) >= 3
    table.loc[hits[0], "correct_label"] = 0
    assert tally(errors, table).corrected_score.value == pytest.approx(40 * (1 - 1 / len(hits)) / 140)


def test_mistakes_alone_give_no_corrected_score_and_unread_rows_do_not_count():
    _, given, chance = noisy()
    errors = analysis(given, chance)
    table = review(errors, right=0).table
    table.loc[:9, "reviewed"], table.loc[:4, "tags"], table.loc[0, "correct_label"] = "x", "dark", table["predicted"][0]
    counted = tally(errors, table)
    assert (counted.corrected_score, counted.reviewed, counted.tags["share"][0]) == (None, 10, 0.5)
    assert "no corrected score" in str(counted)


@pytest.mark.parametrize("classes", [["007", "010", "=A1"], ["NA", "None", "café"], [False, True], [-1, 1]])
@pytest.mark.parametrize("saved_as", ["back.csv", "back.xlsx"])
def test_a_trip_through_a_spreadsheet_changes_nothing(classes, saved_as, tmp_path):
    codes = np.random.default_rng(0).integers(len(classes), size=(2, 60))
    errors = analysis(*np.array(classes)[codes], X=pd.DataFrame({"text": ['=SUM(1);"a",\nb'] * 60}))
    sample = review(errors, n=20)
    sample.table.loc[::2, "tags"] = "-dark; none"
    sample.table.loc[::3, "correct_label"] = sample.table["predicted"]
    with sample.save_csv(tmp_path / "review.csv").open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert not [cell for line in lines for cell in line if cell.startswith(("=", "-d"))]
    retyped = {"007": 7, "010": 10, "True": "TRUE", "False": "FALSE", "1": 1, "-1": -1}
    lines = [header, *([retyped.get(cell, cell) for cell in line] for line in sorted(lines)), [""] * len(header)]
    if saved_as.endswith("csv"):
        with (tmp_path / saved_as).open("w", encoding="cp1252", newline="") as file:
            csv.writer(file, delimiter=";").writerows(lines)
    else:
        with xlsxwriter.Workbook(tmp_path / saved_as) as book:
            sheet = book.add_worksheet()
            for place, line in enumerate(lines):
                sheet.write_row(place, 0, line)
    back, direct = tally(errors, tmp_path / saved_as), tally(errors, sample.table)
    assert len(direct.corrections)
    pd.testing.assert_frame_equal(back.corrections, direct.corrections)
    pd.testing.assert_frame_equal(back.tags, direct.tags)
    assert back.corrected_score == direct.corrected_score


def test_totals_are_corrected_with_a_decimal_comma_and_a_word_is_refused(tmp_path):
    y = np.arange(1.5, 41)
    errors = analysis(y, y * 1.2, exposure=np.full(40, 2.0))
    table, path = review(errors, n=10).table, tmp_path / "back.csv"
    assert (table["given"] == y[table["row"]]).all()
    table.assign(correct_label=[7.25, *[np.nan] * 9]).to_csv(path, sep=";", decimal=",", index=False)
    assert tally(errors, path).apply(y)[table["row"][0]] == 7.25
    table.assign(correct_label=[*range(9), "?"]).to_csv(path, index=False)
    with pytest.raises(InputError, match="not a number"):
        tally(errors, path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="tags"), "lacks tags"),
        (lambda table: table.assign(row=table["row"] + 5000), "no prediction in this result"),
        (lambda table: pd.concat([table, table]), "twice"),
        (lambda table: table.assign(predicted=1 - table["predicted"]), "that it was drawn from"),
        (lambda table: table.assign(correct_label="cat"), "not one of the classes"),
        (lambda table: table.assign(reviewed="no"), "has been reviewed"),
        (lambda table: table[:0], "has been reviewed"),
        (lambda _: "review.html", "Press Export"),
    ],
)
def test_a_bad_table_is_refused(spoil, message):
    _, given, chance = noisy(200)
    errors = analysis(given, chance)
    with pytest.raises(InputError, match=message):
        tally(errors, spoil(review(errors).table))


def test_a_diagnosis_and_an_evaluation_are_reviewed_on_their_own_scored_rows():
    _, given, chance = noisy(100)
    evaluation = trynext.evaluate(chance, None, given, split=["train", "dev"] * 50)
    assert (review(evaluation).table["row"] % 2 == 1).all()
    for result in (evaluation, trynext.diagnose("bayes", chance[:, None], given, cv=2, n_jobs=1)):
        assert tally(result, review(result, n=20).table).corrected_score.value == result.errors.predicted.score.value


@pytest.mark.parametrize("column", ["prediction", "hint"])
def test_the_commands_write_a_corrected_copy(column, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    true, given, chance = noisy(200)
    names = np.array(["no", "yes"])
    data = pd.DataFrame({"code": "007", "x": chance.round(3), column: names[(chance > 0.5) * 1], "y": names[given]})
    data.to_csv("data.csv", index=False)
    options = ["--target", "y", "--jobs", "1", "--json"]
    assert run(["review", "data.csv", "--n", "40", *options]) == 0
    table = pd.read_csv("trynext-out/review.csv")
    assert (column in table) == (column == "hint")
    table.assign(correct_label=names[true[table["row"]]]).to_csv("done.csv", index=False)
    capsys.readouterr()
    assert run(["tally", "data.csv", "done.csv", "--corrected", "copy.csv", *options]) == 0
    assert json.loads(capsys.readouterr().out)["reviewed"] == 40
    data.loc[table["row"], "y"] = names[true[table["row"]]]
    pd.testing.assert_frame_equal(pd.read_csv("copy.csv", dtype={"code": str}), data)
    assert run(["tally", "data.csv", "done.csv", "--corrected", "data.csv", *options]) == 2


def test_a_review_reads_piped_predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    true, given, chance = noisy(700)
    data = pd.DataFrame({"x": chance, "prediction": true, "y": [*given[:100], *[None] * 600]})
    monkeypatch.setattr("sys.stdin", io.StringIO(data.to_csv()))
    assert run(["review", "-", "--target", "y", "--n", "20"]) == 0
    table = pd.read_csv("trynext-out/review.csv")
    assert table["predicted"].tolist() == true[table["row"]].tolist()
    assert len(pd.read_csv("trynext-out/set_aside_1.csv")) == 600


def test_a_small_correction_moves_the_score_little_and_whole_numbers_stay_whole():
    random = np.random.default_rng(0)
    answers = random.normal(400, 60, 800)
    y = (answers + random.normal(0, 80, 800)).astype(int)
    result = analysis(y, answers, task="regression")
    for seed in range(3):
        table = review(result, random_state=seed).table
        first = table.index[table["mistake"]][0]
        table.loc[first, "correct_label"] = table["given"][first] + 1
        counted = tally(result, table)
        assert counted.corrected_score.value == pytest.approx(metrics.r2_score(y, answers), abs=2e-4)
        assert counted.apply(y).dtype == y.dtype and (counted.apply(y) - y).sum() == 1
