"""A few odd cells change no other value, and what is lost or in doubt is said, from the file to the prediction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snowballstemmer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import trynext
from trynext.cli.app import run
from trynext.data.convert import to_numbers
from trynext.io.layout import ColumnLayout, Layout
from trynext.io.options import ReadOptions
from trynext.io.read import read
from trynext.models import Columns, Stems
from trynext.store.migrations import BY_PATH
from trynext.store.profile import ColumnProfile
from trynext.tasks.predict.departures import departure

ROWS = 200
_rng = np.random.default_rng(0)
LEVEL, NOISE = _rng.random(ROWS), _rng.normal(size=ROWS)
HIGH = (LEVEL > 0.5).astype(int)
LAPS = pd.Series([f"{int(9 * level)}:{row % 60:02}:00" for row, level in enumerate(LEVEL)], name="lap")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predicted(capsys, rows):
    """The exit code of `predict` with model.skops, and all that it prints."""
    rows.to_csv("new.csv", index=False)
    code = run(["predict", "model.skops", "new.csv", "--to", "out.csv"])
    return code or 0, " ".join("".join(capsys.readouterr()).split())


def test_notes_among_durations_are_named_and_fail_no_fold():
    X = pd.DataFrame({"lap": LAPS.mask(LAPS.index >= 184, "DNF"), "other": NOISE})
    folds = [(np.arange(150), np.arange(150, ROWS)), (np.arange(20, ROWS), np.arange(20))]
    result = trynext.audit("linear", X, HIGH, cv=folds, n_jobs=1)
    assert result.score.value > 0.75
    assert '"lap": 16 values, such as "DNF"' in " ".join(str(result).split())


def test_durations_that_are_mostly_notes_are_refused_by_a_note():
    with pytest.raises(trynext.InputError, match='row 1 has "DNF"'):
        to_numbers(pd.Series(["1:00:00", "DNF", "DNF"]))


def test_predict_reports_unreadable_durations(capsys):
    X = pd.DataFrame({"lap": pd.to_timedelta(LAPS), "other": NOISE})
    trynext.save_model(trynext.model("linear").fit(X, LEVEL), "model.skops", columns=X)
    code, said = predicted(capsys, X.assign(lap=LAPS.mask(LAPS.index % 4 == 0, "DNF")))
    assert code == 0
    assert '"lap" is empty or unreadable in 25%' in said


def test_text_without_a_common_word_is_named():
    names = [f"{row}a {row}b {row}c" for row in range(ROWS)]
    X = pd.DataFrame({"name": names, "late": [*names[:150], *["seen often here"] * 50], "level": LEVEL})
    assert set(Columns().fit(X).sources_) == {"late", "level"}
    notes = str(trynext.audit("linear", X, HIGH, cv=2, n_jobs=1))
    assert 'Left out as text whose words are all too rare: "name".' in notes


def test_korean_words_of_one_character_are_kept():
    words, rng = ["호텔", "오늘", "음식", "가격", "우리", "직원"], np.random.default_rng(0)
    X = pd.DataFrame({"review": [" ".join([*rng.choice(words, 5), "꽝짱"[high]]) for high in HIGH]})
    assert 'review has "짱"' in Columns().fit(X).get_feature_names_out()


def test_stems_take_words_with_marks_whole_unless_saved_in_format_1():
    words, stemmer = ["लड़कियों", "किताबें"], snowballstemmer.stemmer("hindi")
    assert Stems("hindi")(" ".join(words)).split() == stemmer.stemWords(words) != words
    stored = Stems("hindi")
    vars(stored).update(BY_PATH["trynext.models.stems.Stems"].migrated(vars(stored)))
    assert stored(words[1]) == words[1]


def test_step_code_with_a_tokenizer_runs():
    rng = np.random.default_rng(0)
    texts = ["".join([*rng.choice(list("我们今天这个酒店"), 8), "差好"[high]]) for high in HIGH]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    steps = trynext.diagnose(model, texts, HIGH, cv=2, n_jobs=1, keep_model=True).steps
    code, names = next(step.code for step in steps if "Tokenizer()" in step.code), {"__name__": "step"}
    exec(code, names)
    assert names["model"].fit(texts[:150], HIGH[:150]).score(texts[150:], HIGH[150:]) > 0.9


def test_one_date_does_not_settle_the_order_of_many(column_of):
    months = [f"{month}/1/{year}" for year in range(2010, 2020) for month in range(1, 13)]
    with pytest.raises(trynext.InputError, match="date_order"):
        column_of([*months, "25/1/2020"])
    assert column_of([*months, "25/1/2020"], date_order="mdy")[1] == pd.Timestamp("2010-02-01")
    assert column_of([*months[:5], "25/1/2020"])[1] == pd.Timestamp("2010-01-02")


def test_limits_among_numbers_are_reported(table_of):
    table = table_of("dose,row\n" + "".join(f"{row if row % 4 else '<5'},{row}\n" for row in range(100)))
    assert 'mixed with words such as "<5"' in table.warnings()[0]


@pytest.mark.parametrize("label", ["North (total)", "TOTAL_north", "Sous-total", "**Total**"])
def test_subtotals_in_other_spellings(table_of, label):
    group = "".join(f"shop {row},{row}\n" for row in range(10, 20)) + f"{label},145\n"
    assert len(table_of("shop,sales\n" + 3 * group).frame) == 30


def test_periods_and_intervals_predict_the_same_from_parquet():
    X = pd.DataFrame(
        {
            "month": pd.Series(pd.period_range("2001-01", periods=ROWS, freq="M")).mask(LEVEL < 0.1),
            "quarter": pd.period_range("1960-01", periods=ROWS, freq="Q"),
            "band": pd.Series(pd.IntervalIndex.from_arrays(LEVEL, LEVEL + 1)).mask(LEVEL > 0.9),
            "bin": pd.IntervalIndex.from_arrays(HIGH, HIGH + 1),
        }
    )
    model = trynext.model("linear").fit(X, NOISE)
    X.to_parquet("rows.parquet")
    np.testing.assert_allclose(model.predict(trynext.read_table("rows.parquet")), model.predict(X))
    trained_on_counts = Layout((ColumnLayout("quarter", "number"),), True, None, {})
    assert read(Path("rows.parquet"), ReadOptions(), trained_on_counts).frame["quarter"][0] == -40


@pytest.mark.parametrize("with_layout", [False, True])
def test_a_model_of_one_season_warns_of_the_other(capsys, with_layout):
    def hours(start, zone):
        return pd.DataFrame({"at": pd.date_range(start, periods=ROWS, freq="h", tz=zone), "other": NOISE})

    hours("2024-01-01", "Europe/Paris").to_csv("winter.csv", index=False)
    table = read(Path("winter.csv"), ReadOptions())
    model = trynext.model("linear").fit(table.frame, LEVEL)
    trynext.save_model(model, "model.skops", table.layout if with_layout else None, columns=table.frame)
    assert "one hour off" in predicted(capsys, hours("2024-07-01", "Europe/Paris"))[1]
    assert "one hour off" not in predicted(capsys, hours("2024-07-01", "Asia/Tokyo"))[1]
    assert "one hour off" not in predicted(capsys, hours("2025-01-01", "Europe/Paris"))[1]


def test_the_model_of_improve_stops_on_a_blank_column(capsys):
    rows = pd.DataFrame({"level": LEVEL, "other": NOISE, "y": 10 * LEVEL + NOISE})
    rows.to_csv("rows.csv", index=False)
    run(["improve", "rows.csv", "--target", "y", "--model", "linear", "--budget", "1", "--jobs", "1", "--out", "."])
    capsys.readouterr()
    code, said = predicted(capsys, rows.assign(level=np.nan))
    assert code == 2
    assert '"level" is empty' in said


def test_the_name_of_an_index_below_two_rows_of_names(table_of):
    names = pd.MultiIndex.from_product([["price", "cost"], ["mean", "max"]])
    frame = table_of(pd.DataFrame(NOISE.reshape(-1, 4), columns=names).rename_axis("shop").to_csv()).frame
    assert frame.columns[:2].tolist() == ["shop", "price mean"]
    assert frame["shop"].tolist() == list(range(50))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(3, 1.5, 800) * (rng.random(800) < 0.12),
        lambda rng: rng.integers(50, size=800).astype(str),
    ],
    ids=["mostly zero", "many labels"],
)
def test_rows_like_the_training_rows_seldom_depart(draw):
    columns = [pd.Series(draw(np.random.default_rng(seed))) for seed in range(40)]
    found = [departure(column[600:], ColumnProfile.of(column[:600], False), 600) for column in columns]
    assert sum(each is not None for each in found) <= 1
