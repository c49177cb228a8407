import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss, make_scorer, roc_auc_score
from sklearn.naive_bayes import GaussianNB

import trynext
from trynext import InputError
from trynext.cli.app import run
from trynext.cli.live import view
from trynext.tasks.stream import checkpoint, sgd

WEIGHTS = np.array([2.0, -1.5, 1.0])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows, seed=0, classes=True, weights=WEIGHTS, cut=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    y = (X @ weights + rng.logistic(size=rows) > cut).astype(int) if classes else X @ weights + rng.normal(size=rows)
    return pd.DataFrame({"a": X[:, 0] * 1e4 + 1e7, "b": X[:, 1] / 1e3, "c": X[:, 2], "y": y})


def in_frames(frame, rows=1_000):
    return (frame.iloc[start : start + rows] for start in range(0, len(frame), rows))


def last(source, *arguments, **options):
    return deque(trynext.stream(source, "y", *arguments, **options), 1)[0]


def standard(frame):
    return (frame[["a", "b", "c"]] - [1e7, 0, 0]) / [1e4, 1e-3, 1]


@pytest.mark.parametrize("batch_size", [None, 1])
def test_one_pass_on_unscaled_columns_is_about_as_good_as_the_exact_fit(batch_size):
    train, test = table(4_000), table(3_000, seed=1)
    exact = LogisticRegression().fit(standard(train), train.y)
    record = last(in_frames(train), batch_size=batch_size)
    assert (record.rows, record.verdict, record.scoring) == (4_000, "converging", "roc_auc")
    best = log_loss(test.y, exact.predict_proba(standard(test)))
    assert log_loss(test.y, record.model.predict_proba(test)) < 1.02 * best
    assert record.score == pytest.approx(roc_auc_score(test.y, exact.decision_function(standard(test))), abs=0.02)


@pytest.mark.parametrize("model", [None, SGDRegressor()])
def test_a_quantity_is_learned_whatever_its_offset_and_unit(model):
    train, test = (table(5_000, seed, classes=False).eval("y = y * 1e5 + 1e9") for seed in (0, 1))
    best = LinearRegression().fit(standard(train), train.y).score(standard(test), test.y)
    assert last(pl.from_dict(train.to_dict("list")), model).model.score(test, test.y) > best - 0.005


@pytest.mark.parametrize("column", ["c", "y"])
def test_one_wild_value_does_no_lasting_harm(column):
    rows = table(20_000, classes=False)
    spoiled = rows.copy()
    spoiled.loc[5_000, column] = 1e9
    record = last(spoiled)
    assert record.model.score(rows, rows.y) > last(rows).model.score(rows, rows.y) - 0.005
    assert len(record.warnings) == (column == "y")


class Memorizer(RegressorMixin, BaseEstimator):
    def partial_fit(self, X, y):
        self.latest_ = y
        return self

    def predict(self, X):
        return np.resize(self.latest_, len(X))


def test_rows_are_scored_before_they_are_learned():
    noise = table(3_000, classes=False, weights=np.zeros(3))
    assert last(noise, Memorizer()).score < -0.5
    record = last(noise.assign(id=[f"row{n}" for n in range(len(noise))]))
    assert record.verdict == "no_signal"
    assert record.score < 0.01


def test_after_many_passes_the_score_is_on_rows_held_back():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"id": [f"row{n}" for n in range(1_500)], "y": rng.integers(2, size=1_500)})
    records = list(trynext.stream(noise, "y", passes=4))
    assert max(record.score for record in records if record.epoch.repeated) > 0.9
    assert records[-1].score == pytest.approx(0.5, abs=0.1)
    assert records[-1].verdict != "converging"


def test_each_record_keeps_its_own_model_and_the_users_is_untouched():
    rows, mine = table(300), SGDClassifier(loss="log_loss")
    records = trynext.stream(rows, "y", mine)
    early = next(records).model
    then = early.predict_proba(rows)
    assert not np.allclose(deque(records, 1)[0].model.predict_proba(rows), then)
    np.testing.assert_array_equal(early.predict_proba(rows), then)
    assert not hasattr(mine, "coef_")


def test_a_scorer_gives_what_the_named_score_gives():
    rows = table(1_000).replace({"y": {0: "stays", 1: "leaves"}})
    scorer = make_scorer(log_loss, response_method="predict_proba", greater_is_better=False)
    named = last(rows, scoring="log_loss", window=300)
    assert last(rows, scoring=scorer, window=300).score == pytest.approx(named.score)
    assert (named.window, named.cost) == (300, pytest.approx(-named.score))


@pytest.mark.parametrize("model", [None, SGDClassifier(), GaussianNB(var_smoothing=0.01)])
def test_late_classes_words_categories_and_columns_are_learned_and_the_old_ones_kept(model):
    rng = np.random.default_rng(0)
    labels = np.concatenate([rng.choice(["cat", "dog"], 600), rng.choice(["ant", "cat", "dog"], 1_400)])
    fillers = rng.integers(50, size=(2_000, 2))
    rows = pd.DataFrame(
        {
            "text": [f"Look, w{a} {label.upper()}! w{b}" for label, (a, b) in zip(labels, fillers, strict=True)],
            "home": np.where(labels == "ant", "hill", "house"),
            "late": np.where(np.arange(2_000) < 600, None, labels),
            "when": pd.date_range("2024-01-01", periods=2_000, freq="h"),
            "y": labels,
        }
    )
    record = last(in_frames(rows, 200), model)
    assert record.model.classes_.tolist() == ["ant", "cat", "dog"]
    assert record.model.score(rows, labels) > 0.97
    assert record.scoring == "accuracy"


def test_words_alone_are_enough_even_when_they_must_share_weights(monkeypatch):
    monkeypatch.setattr(sgd, "ROOM", 300)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3_000)
    texts = [
        f"{['bad', 'good'][n]} w{a} w{b}" for n, (a, b) in zip(y, rng.integers(5_000, size=(3_000, 2)), strict=True)
    ]
    model = last(pd.DataFrame({"text": texts, "y": y})).model
    assert len(model.learned_.weights) == 301
    assert model.predict(pd.DataFrame({"text": ["so very GOOD.", "bad, never seen", None]}))[:2].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("before", "after", "column"),
    [
        ({}, lambda: table(12_000, 1, weights=WEIGHTS[::-1]), None),
        ({"classes": False}, lambda: table(12_000, 1, classes=False, weights=WEIGHTS * 1.3), None),
        ({"cut": 7}, lambda: table(12_000, 1, weights=-WEIGHTS, cut=7), None),
        ({}, lambda: table(12_000, 1).eval("c = c + 2"), "c"),
    ],
)
def test_an_abrupt_change_is_reported_once_and_soon_and_the_model_adapts(before, after, column):
    new = after()
    records = list(trynext.stream(pd.concat([table(50_000, **before), new]), "y"))
    (alarm,) = (record for record in records if record.drift)
    assert 50_000 < alarm.rows <= 60_000
    assert abs(alarm.changes[0].since - 50_000) < 2_000
    assert alarm.changes[0].column == column
    assert records[-1].score > last(new).score - 0.03


@pytest.mark.parametrize("options", [{}, {"classes": False}, {"cut": 7}])
def test_a_steady_stream_with_a_row_counter_raises_no_alarm(options):
    rows = table(200_000, **options)
    record = last(rows.assign(number=rows.index, y=rows.y + rows.index / 1e4 * (rows.y.dtype.kind == "f")))
    assert (record.changes, record.verdict) == ((), "converging")
    assert len(record.history) < 500


def test_too_high_a_rate_is_noisy_or_diverging_and_the_advice_works():
    rows = table(3_000)
    noisy = last(rows, trynext.model("descent", learning_rate=20))
    better = float(noisy.advice.removeprefix("A learning rate of ").partition(",")[0])
    assert noisy.verdict == "noisy"
    assert last(rows, learning_rate=better).cost < 0.8 * noisy.cost
    wild = last(table(3_000, classes=False), learning_rate=50)
    assert (wild.verdict, wild.rows < 3_000) == ("diverging", True)
    json.dumps(wild.to_dict(), allow_nan=False)


@pytest.mark.parametrize("classes", [True, False])
def test_a_file_sorted_by_its_target_is_noticed_and_shuffled(classes):
    rows = table(4_000, classes=classes)
    rows.sort_values("y").to_csv("sorted.csv", index=False)
    assert last("sorted.csv", shuffle=False).verdict == "sorted"
    record = last("sorted.csv")
    assert (record.sorted, record.shuffled, record.rows) == (True, True, 4_000)
    assert record.model.score(rows, rows.y) > last(rows).model.score(rows, rows.y) - 0.01


def test_a_shuffle_mixes_rows_from_all_down_a_source_that_it_cannot_hold(monkeypatch):
    monkeypatch.setattr("trynext.tasks.stream.spool.GROUP_BYTES", 2**16)
    rows = table(20_000)
    record = last(in_frames(rows.sort_values("y")), shuffle=True, scoring="accuracy")
    assert record.rows == 20_000
    assert record.score == pytest.approx(last(rows, scoring="accuracy").score, abs=0.02)


def test_the_command_names_bad_rows_and_its_model_predicts(capsys):
    rows = table(600).assign(kind=["u", "v", "w"] * 200)
    lines = rows.to_csv(index=False).splitlines()
    lines[100], lines[300] = "1,2,3,4,5,6,7", "1,2,3,,u"
    Path("rows.csv").write_text("\n".join(lines))
    assert run(["stream", "rows.csv", "--target", "Y", "--json"]) == 0
    out, err = capsys.readouterr()
    result = json.loads(out)
    assert (result["rows"], result["malformed"], result["unlabelled"]) == (598, 1, 1)
    assert "Line 101 has 7 fields, not 5" in err
    assert pd.read_csv("trynext-out/malformed.csv").line.tolist() == [101]
    assert "Cost while learning" in Path("trynext-out/report.html").read_text(encoding="utf-8")
    rows.drop(columns="y").to_csv("new.csv", index=False)
    assert run(["predict", "trynext-out/model.skops", "new.csv"]) == 0
    expected = last("rows.csv").model.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(pd.read_csv("trynext-out/predictions.csv")["probability_1"], expected)


def test_parquet_json_lines_and_frames_give_the_same_model():
    rows = table(500).round(6)
    rows.to_parquet("rows.parquet")
    rows.to_json("rows.jsonl", orient="records", lines=True)
    expected = last(rows)
    for file in ("rows.parquet", "rows.jsonl"):
        np.testing.assert_allclose(last(file).model.predict_proba(rows), expected.model.predict_proba(rows), atol=1e-6)
    assert view(expected).startswith("500 rows · log loss 0.")


def test_frames_that_change_their_columns_are_named():
    rows = table(300)
    odd = rows.drop(columns="b").assign(extra=1, c=["oops", *rows.c[1:]])
    warnings = " ".join(last([rows, odd]).warnings)
    assert all(words in warnings for words in ('"extra": The first', '"b": Some frames lack', '"c": 1 value could'))


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot wait on a pipe")
def test_a_pipe_is_followed_while_it_stays_open():
    text, seen = table(400).to_csv(index=False).encode().splitlines(keepends=True), threading.Event()
    reader, writer = os.pipe()
    os.write(writer, b"".join(text[:301]))

    def finish():
        seen.wait(30)
        with os.fdopen(writer, "wb") as pipe:
            pipe.writelines(text[301:])

    threading.Thread(target=finish).start()
    counts = []
    with os.fdopen(reader, "rb") as pipe:
        for record in trynext.stream(pipe, "y"):
            counts.append(record.rows)
            if record.rows == 300:
                seen.set()
    assert seen.is_set()
    assert counts[-1] == 400


KILLED = """
import sys, time, trynext
for record in trynext.stream("rows.parquet", "y", checkpoint="state.skops", checkpoint_seconds=0):
    if record.rows > 70_000:
        print(flush=True)
        time.sleep(600)
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_after_sigkill_it_resumes_and_ends_with_the_same_model():
    rows = table(90_000).assign(kind=lambda frame: (frame.index // 7_000).astype(str) + "th")
    rows.to_parquet("rows.parquet")
    with subprocess.Popen([sys.executable, "-c", KILLED], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
    resumed, unbroken = last("rows.parquet", checkpoint="state.skops"), last("rows.parquet")
    assert 0 < resumed.resumed_at < 90_000
    assert resumed.to_dict() == unbroken.to_dict() | {"resumed_at": resumed.resumed_at}
    expected = unbroken.model.predict_proba(rows)
    np.testing.assert_array_equal(resumed.model.predict_proba(rows), expected)
    np.testing.assert_array_equal(trynext.load_model("state.skops").predict_proba(rows), expected)


@pytest.mark.parametrize(("model", "passes"), [(SGDClassifier(), 1), (None, 3)])
def test_a_run_that_was_left_resumes_to_the_same_model(model, passes):
    rows, options = table(900), {"passes": passes, "checkpoint": "state.skops", "checkpoint_seconds": 600}
    next(record for record in trynext.stream(in_frames(rows, 450), "y", model, **options) if record.rows > 800)
    resumed, unbroken = last(in_frames(rows, 450), model, **options), last(in_frames(rows, 450), model, passes=passes)
    assert resumed.resumed_at
    assert resumed.to_dict() == unbroken.to_dict() | {"resumed_at": resumed.resumed_at}


def test_a_checkpoint_goes_on_with_new_rows_and_refuses_what_does_not_belong(monkeypatch):
    rows = table(200)
    last(rows, checkpoint="state.skops")
    kept = Path("state.skops").read_bytes()
    for source, options, message in [
        (table(200, seed=1), {}, "other rows"),
        (rows[:100], {}, "no longer starts with them"),
        (rows.assign(c=[*rows.c[:-1], 0]), {}, "no longer starts with them"),
        (rows, {"batch_size": 3}, "another batch_size"),
    ]:
        with pytest.raises(InputError, match=message):
            last(source, checkpoint="state.skops", **options)
    assert Path("state.skops").read_bytes() == kept
    assert last(iter([table(100, seed=1)]), checkpoint="state.skops").rows == 300
    monkeypatch.setattr(checkpoint, "VERSION", 2)
    with pytest.raises(InputError, match="checkpoint format 1"):
        last(rows, checkpoint="state.skops")
    Path("notes.txt").write_text("mine")
    with pytest.raises(InputError, match="cannot be loaded as a checkpoint"):
        last(rows, checkpoint="notes.txt")
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (table(100).rename(columns={"y": "yy"}), {}, 'Did you mean "yy"'),
        (table(10), {}, "too few rows"),
        (table(100).assign(y="same"), {}, "only one value"),
        (table(100)[["y"]], {}, "no column to learn"),
        ([], {}, "no rows"),
        ([{"y": 1}], {}, "Cannot learn from a dict"),
        (table(100), {"model": "forest"}, "no partial_fit"),
        (table(100), {"model": LogisticRegression()}, "no partial_fit"),
        (table(100), {"model": SGDClassifier(alpha=-1)}, "SGDClassifier failed after 0 rows"),
        (table(100), {"model": SGDClassifier(), "scoring": "log_loss"}, "needs predict_proba"),
        (table(100), {"passes": 0}, "passes must be"),
        (table(100), {"scoring": "acuracy"}, 'Did you mean "accuracy"'),
        (table(100), {"positive": "maybe"}, "not among the labels"),
    ],
)
def test_bad_input_is_one_clear_message(source, options, message):
    with pytest.raises(InputError, match=message):
        last(source, **options)


def test_cases_followed_by_a_block_of_zeros_are_taken_for_sorted():
    rows = table(3_000, classes=False).eval("y = y.clip(lower=2) - 2")
    assert not last(rows).warnings
    blocked = pd.concat([rows[rows.y > 0], rows[rows.y == 0]])
    assert last(in_frames(blocked, 500)).verdict == "sorted"
    assert last(blocked).model.score(rows, rows.y) > last(rows).model.score(rows, rows.y) - 0.03


def test_several_passes_over_dated_rows_are_scored_on_the_latest():
    rows = pd.concat([table(4_000), table(1_000, seed=1, weights=-WEIGHTS)], ignore_index=True)
    rows["day"] = pd.date_range("2024-01-01", periods=len(rows), freq="h")
    in_time, mixed = (last(rows, passes=2, learning_rate=0.01, shuffle=each) for each in (None, True))
    assert not in_time.shuffled
    assert in_time.score < 0.5 < 0.7 < mixed.score
    assert 'in order of "day"' in mixed.warnings[0]


def test_a_dated_file_whose_target_only_rises_is_not_shuffled_into_a_good_score():
    rows = table(3_000, classes=False).assign(day=pd.date_range("2024-01-01", periods=3_000, freq="h"))
    rows.assign(y=rows.y.abs().cumsum()).to_csv("meter.csv", index=False)
    record = last("meter.csv")
    assert (record.shuffled, record.verdict) == (False, "sorted")
    assert "shuffle=True would only hide that" in record.advice
