"""The sentiment example, on generated sentences in which only the order of two words tells praise from blame."""

import numpy as np
import pytest

import trynext
from examples.commands import run
from examples.sentiment import reviews
from examples.sentiment.commands import app


def sentences(opinion, rows, seed):
    rng = np.random.default_rng(seed)
    return [f"{opinion} {' '.join(f'w{word}' for word in rng.integers(30, size=4))}" for _ in range(rows)]


def test_the_advice_leads_from_chance_to_the_goal_without_the_locked_rows(tmp_path, capsys, monkeypatch):
    written = {"pos": sentences("good not bad", 70, 0), "neg": sentences("bad not good", 70, 1)}
    for ending, lines in written.items():
        (tmp_path / f"rt-polarity.{ending}").write_text("\n".join(lines))
    seen, diagnose = set(), trynext.diagnose
    monkeypatch.setattr(
        trynext, "diagnose", lambda model, X, y, **more: seen.update(X) or diagnose(model, X, y, **more)
    )
    assert run(app, [str(tmp_path), "--out", str(tmp_path / "out"), "--folds", "3", "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    assert "The goal of 80.0% is met" in printed
    assert "100.0%  The last model" in printed
    assert "100.0%  The first model" not in printed
    assert len(seen) == 126
    model = trynext.load_model(tmp_path / "out" / "sentiment.skops")
    assert model.predict(["good not bad w1", "bad not good w1"]).tolist() == ["positive", "negative"]


def test_a_table_is_read_without_its_empty_rows(tmp_path):
    (tmp_path / "a.csv").write_text('review,liked\n"fine, really",good\n,bad\ndull film,bad\n')
    assert reviews.read(tmp_path / "a.csv", "review", "liked") == (["fine, really", "dull film"], ["good", "bad"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "cornell.edu"),
        (["."], "rt-polarity.pos"),
        (["a.csv"], "--target"),
        (["a.csv", "--target", "liked"], "at least 20"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("text,liked\nfine film,good\ndull film,bad\n")
    assert run(app, arguments) == 2
    assert message in capsys.readouterr().err
