"""What a search says as it goes, and what it gives after Ctrl-C. The signals are real."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neural_network import MLPRegressor

import trynext
from tests.engine.hazards import gone, marked, until
from trynext.advice.diagnose import run as diagnosing
from trynext.advice.improve import loop
from trynext.advice.search import rounds
from trynext.cli.advising import answer
from trynext.display.blocks import Page, Text
from trynext.display.charts import Chart, Line
from trynext.display.html import document
from trynext.engine import rendering
from trynext.engine.backends import workers
from trynext.store import log

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 2)), columns=["a", "b"])
STRAIGHT, CURVED = (signal_ + RNG.normal(0, 0.3, len(X)) for signal_ in (X.a, X.a**2))
QUICK = {"cv": 3, "n_jobs": 1}
# A shell starts background jobs with Ctrl-C ignored, and children inherit that.
COMMAND = """
import signal
from trynext.cli.app import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


class PressesCtrlC(Ridge):
    """Its fit would take ten minutes."""

    def fit(self, X, y):
        signal.raise_signal(signal.SIGINT)
        time.sleep(600)


class PressesTwice(PressesCtrlC):
    def fit(self, X, y):
        try:
            super().fit(X, y)
        finally:
            signal.raise_signal(signal.SIGINT)


class PressesInAnEpoch(MLPRegressor):
    def _backprop(self, *arguments):
        signal.raise_signal(signal.SIGINT)


class SwallowsCtrlC(Ridge):
    def fit(self, X, y):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return super().fit(X, y)


def press_before(monkeypatch, module, name):
    function = getattr(module, name)

    def press_and_call(*arguments, **keywords):
        monkeypatch.setattr(module, name, function)
        signal.raise_signal(signal.SIGINT)
        return function(*arguments, **keywords)

    monkeypatch.setattr(module, name, press_and_call)


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_search_that_is_cut_short_gives_its_score_but_never_healthy(capsys):
    whole = trynext.diagnose("linear", X, STRAIGHT, **QUICK)
    with pytest.raises(KeyboardInterrupt) as stop:
        trynext.diagnose("linear", X, STRAIGHT, candidates={"slow": PressesCtrlC()}, **QUICK)
    cut = stop.value.result
    assert (whole.verdict, cut.verdict) == ("healthy", "inconclusive")
    assert cut.score == whole.score
    assert cut.out_of_time
    assert ("slow", "skipped after Ctrl-C") in [(each.title, each.reason) for each in cut.skipped]
    assert not cut.failed
    assert "Ctrl-C" in cut.summary
    assert "budget" not in str(cut)
    assert str(cut) in stop.value.__notes__[0]
    # Python says nothing to a log.
    assert capsys.readouterr() == ("", "")


def test_ctrl_c_after_the_search_keeps_its_steps_and_names_no_cause(monkeypatch):
    press_before(monkeypatch, diagnosing, "analyze")
    with pytest.raises(KeyboardInterrupt) as stop:
        trynext.diagnose("linear", X, CURVED, **QUICK)
    cut = stop.value.result
    assert (cut.verdict, cut.error_budget) == ("inconclusive", None)
    assert not {"high_bias", "high_variance", "no_signal"} & {each.kind for each in cut.findings}
    assert r2_score(CURVED, cut.steps[0].estimator.fit(X, CURVED).predict(X)) > 0.8
    assert "Ctrl-C" in str(cut)


@pytest.mark.parametrize(("model", "candidates"), [(PressesCtrlC(), None), ("linear", {"slow": PressesTwice()})])
def test_ctrl_c_before_the_score_or_a_second_one_quits_at_once(model, candidates):
    with pytest.raises(KeyboardInterrupt) as stop:
        trynext.diagnose(model, X, STRAIGHT, candidates=candidates, **QUICK)
    assert not hasattr(stop.value, "result")


def test_ctrl_c_lets_the_audit_finish_and_the_run_is_not_logged(monkeypatch, tmp_path):
    # Ridge gains nothing from copies of rows, which only a second score can show.
    copied = pd.concat([X, X]), pd.concat([STRAIGHT, STRAIGHT])
    whole = trynext.audit("linear", *copied, store=tmp_path / "whole", **QUICK)
    press_before(monkeypatch, rounds, "examine")
    with pytest.raises(KeyboardInterrupt) as stop:
        trynext.diagnose("linear", *copied, store=tmp_path / "cut", **QUICK)
    cut = stop.value.result
    assert (whole.verdict, [each.kind for each in whole.findings]) == (None, ["duplicates"])
    assert (cut.verdict, cut.honest_score) == ("inconclusive", whole.honest_score)
    assert [log.numbers(tmp_path / name) for name in ("whole", "cut")] == [[1], []]


@pytest.mark.parametrize("call", [trynext.audit, trynext.diagnose])
@pytest.mark.parametrize("model", [PressesInAnEpoch(), SwallowsCtrlC()])
def test_a_model_cannot_pass_off_an_interrupted_fit_as_finished(call, model):
    with pytest.raises(KeyboardInterrupt) as stop:
        call(model, X, STRAIGHT, **QUICK)
    assert not hasattr(stop.value, "result")


def test_a_programs_own_handler_is_left_alone():
    signal.signal(signal.SIGINT, lambda *_: 1 / 0)
    with pytest.raises(trynext.InputError, match="ZeroDivisionError"):
        trynext.diagnose(PressesCtrlC(), X, STRAIGHT, **QUICK)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def test_improve_shows_its_lead_on_a_terminal_and_after_ctrl_c_fits_the_step_that_it_had(monkeypatch, capsys):
    press_before(monkeypatch, loop.CauseAnalysis, "of")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with pytest.raises(KeyboardInterrupt) as stop:
        trynext.improve("linear", X, CURVED, 600, keep_model=True, **QUICK)
    result, said = stop.value.result, capsys.readouterr().err
    assert r2_score(CURVED, result.estimator.predict(X)) > 0.8
    assert (result.interrupted, result.finished) == (True, False)
    assert ([step.verdict for step in result.path], result.unanswered) == ([None], None)
    assert "Ctrl-C" in str(result)
    assert "budget" not in str(result)
    assert said.index("Score") < said.index("Audit") < said.rindex("(provisional)") < said.index("Stopping")


def test_improve_gives_nothing_after_ctrl_c_if_it_has_no_step(monkeypatch):
    press_before(monkeypatch, loop, "explore")
    with pytest.raises(KeyboardInterrupt) as stop:
        trynext.improve("linear", X, CURVED, 600, **QUICK)
    assert not hasattr(stop.value, "result")


def test_the_command_answers_early_and_after_ctrl_c_writes_its_report_and_leaves_no_process(tmp_path, pytestconfig):
    (marks := tmp_path / "marks").mkdir()
    y = (STRAIGHT > 0).astype(int)
    X.assign(y=y, refund=y + RNG.normal(0, 0.01, len(y))).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "ideas.py").write_text(
        f"from tests.engine import hazards\nslow = hazards.Hazard('hang', {str(marks)!r})"
    )
    words = "diagnose rows.csv --target y --scoring accuracy --try ideas.py --folds 3 --jobs 2 --json"
    line = [sys.executable, "-c", COMMAND, *words.split()]
    surroundings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(pytestconfig.rootpath)}}
    with (
        (said := tmp_path / "said").open("w") as stderr,
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=stderr, **surroundings) as command,
    ):
        try:
            until(lambda: marked(marks) or command.poll() is not None)
            early = said.read_text()
            command.send_signal(signal.SIGINT)
            result = json.loads(command.communicate(timeout=120)[0])
        finally:
            command.kill()
    assert command.returncode == 130
    assert f"{result['score']['value']:.3f}" in early.splitlines()[0]
    assert 'Audit: "refund"' in early
    assert "\x1b" not in said.read_text()
    assert (result["verdict"], result["out_of_time"]) == ("leak", True)
    assert "Ctrl-C" in (tmp_path / "trynext-out" / "report.html").read_text(encoding="utf-8")
    until(lambda: gone(marked(marks)))


def test_ctrl_c_while_a_whole_result_is_written_does_not_lose_it():
    written = []

    def write(result):
        signal.raise_signal(signal.SIGINT)
        written.append(result)

    with pytest.raises(KeyboardInterrupt):
        answer(lambda: "whole", write)
    assert written == ["whole"]


def test_a_worker_makes_the_same_report_and_one_that_has_ended_is_done_without(monkeypatch):
    page = Page("<b>", "", [Text("é"), Chart("Cost", "It falls.", [Line([1, 2, 3], [3, 1, 0], "cost")])])
    monkeypatch.setattr(workers, "_idle", [worker := workers.Worker(draws=True)])
    try:
        worker.started.wait()
        with monkeypatch.context() as here:
            here.setattr("trynext.display.html.document", None)
            made_there = rendering.rendered(page)
    finally:
        worker.kill()
    assert made_there == document(page) == rendering.rendered(page)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_leaves_its_parents_workers_alone():
    script = """
import os
from trynext.engine.backends import workers
workers.warm_for(2, drawing=True)
if not os.fork():
    os._exit(workers.idle_count())
print(os.waitstatus_to_exitcode(os.wait()[1]), workers.idle_count())
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True)
    assert ended.stdout == "0 1\n"
