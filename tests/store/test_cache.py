"""A stale answer is the worst fault here, so most of these change one thing and expect a new fit."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import invalidate_caches

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import trynext
from trynext.cli import app
from trynext.codegen.loading import load_object
from trynext.engine.jobs import Job
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.store import environment
from trynext.store.cache import Cache, Entry
from trynext.store.place import Store

VALUES, y = make_classification(90, 4, random_state=0)
X = pd.DataFrame(VALUES, columns=list("abcd"))


@pytest.fixture
def fits(monkeypatch):
    """The fits that were really made."""
    made, real = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job, preparer: made.extend(job.trials) or real(job, preparer))
    return made


def outcome(model=None, X=X, y=y, trial=(), **options):
    estimator, problem = set_up(model or GaussianNB(), X, y, **{"store": True, "n_jobs": 1, "cv": 2, **options})
    return next(iter(run(problem, [Trial(estimator, **dict(trial))]).values()))


def test_a_repeated_diagnosis_fits_only_the_model_to_explain_and_says_the_same(fits):
    first = trynext.diagnose("linear", X, y, store=True, n_jobs=1, cv=2).to_dict()
    assert len(fits) > 30
    fits.clear()
    assert trynext.diagnose("linear", X, y, store=True, n_jobs=1, cv=2).to_dict() == first
    # The cache holds no fitted models, and the explanation needs one for each fold.
    assert [trial.keep for trial in fits] == [True, True]


def test_a_cached_fit_is_exact_with_its_warnings():
    made, cached = (outcome(LogisticRegression(max_iter=1), trial={"train": 20}) for _ in range(2))
    assert made.stopped_early
    for one, other in zip(made.fits.values(), cached.fits.values(), strict=True):
        assert (one.warnings, one.fit_seconds) == (other.warnings, other.fit_seconds)
        for a, b in ((one.test, other.test), (one.train, other.train)):
            np.testing.assert_equal(*([c.rows, c.score, c.noise, vars(c.prediction)] for c in (a, b)))
            assert a.prediction.values.dtype == b.prediction.values.dtype


def test_python_callers_opt_in(store_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trynext.validation_curve("tree", X, y, param_name="max_depth", param_range=[1], n_jobs=1)
    assert not [*store_folder.iterdir(), *tmp_path.iterdir()]


@pytest.mark.parametrize(
    "change",
    [
        {"X": X.assign(a=np.where(X.index == 45, np.nextafter(X["a"], 9), X["a"]))},
        {"X": X.rename(columns={"a": "z"})},
        {"X": X.astype("float32")},
        {"X": X[::-1]},
        {"y": np.where(X.index == 45, 1 - y, y)},
        {"cv": 3},
        {"random_state": 1},
        {"scoring": "accuracy"},
        {"positive": 0},
        {"sample_weight": 1 + y},
        {"params": {"sample_weight": 1 + y}},
        {"groups": np.arange(90) // 3},
        {"model": GaussianNB(var_smoothing=0.1)},
        {"trial": {"rows": 30}},
        {"trial": {"without": ("a",)}},
        {"trial": {"train": True}},
        {"trial": {"keep": True}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_to_the_problem_or_the_trial_misses(change, fits):
    outcome()
    outcome(X=X.copy())
    assert len(fits) == 2
    assert outcome(**change).ok
    assert len(fits) >= 4


@pytest.mark.parametrize("change", ["upgrade", "running version", "trynext", "configuration"])
def test_a_change_to_the_libraries_misses(change, fits, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    (installed := tmp_path / "helper-1.0.dist-info").mkdir()
    outcome()
    outcome()
    if change == "upgrade":
        installed.rename(tmp_path / "helper-1.1.dist-info")
    if change == "running version":
        monkeypatch.setattr(sklearn, "__version__", "1.7.99")
    if change == "trynext":
        monkeypatch.setattr(environment, "_source_digest", lambda: "edited")
    with sklearn.config_context(transform_output="pandas" if change == "configuration" else "default"):
        outcome()
    assert len(fits) == 4


MODEL = """
from sklearn.naive_bayes import GaussianNB
{imports}

class Mine(GaussianNB):
    def fit(self, X, y):
        {line}
        return super().fit(X[list("abcd")[:width]].reindex(columns=list("abcd"), fill_value=0), y)

model = Mine()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files and gives the score of their model, imported anew as a new run would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("cached_model", "cached_helper"):
            sys.modules.pop(name, None)
        invalidate_caches()

    def score(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        forget()
        return outcome(load_object("cached_model.py:model").value, **options).score

    yield score
    forget()


@pytest.mark.parametrize(
    ("imports", "line", "file", "text"),
    [
        ("from cached_helper import WIDTH", "width = WIDTH", "cached_helper.py", "WIDTH = {}"),
        ("import numpy as np", "width = int(np.loadtxt('w'))", "w", "{}"),
        ("import polars as pl\nW = pl.scan_csv('w')", "width = W.collect().item()", "w", "width\n{}"),
    ],
    ids=["a constant", "read in fit", "read lazily"],
)
def test_the_users_code_is_never_answered_from_the_cache(imports, line, file, text, project, fits):
    first = project({"cached_model.py": MODEL.format(imports=imports, line=line), file: text.format(4)})
    assert project({}) == first
    assert len(fits) == 4
    assert project({file: text.format(1)}) == project({}, store=False) != first


def test_library_estimators_from_the_users_file_are_cached_by_their_settings(project, fits):
    text = "from sklearn.naive_bayes import GaussianNB\nmodel = GaussianNB(var_smoothing={})"
    assert project({"cached_model.py": text.format(1)}) == project({})
    assert len(fits) == 2
    project({"cached_model.py": text.format(2)})
    assert len(fits) == 4


def test_the_users_scorer_is_never_cached_and_the_reason_is_given(fits, store_folder):
    def share_right(truth, predicted):
        return np.mean(truth == predicted)

    store = Store(store_folder)
    for _ in range(2):
        assert outcome(scoring=sklearn.metrics.make_scorer(share_right), store=store).ok
    assert len(fits) == 4
    assert "share_right" in store.doubt


def test_a_failure_is_not_kept(fits):
    assert not outcome(GaussianNB(priors=[1.0])).ok
    assert not outcome(GaussianNB(priors=[1.0])).ok
    assert len(fits) == 4


KILLED = """
import os, signal, sys
from trynext.cli.app import run
from trynext.engine.jobs import Job

real, made = Job.run, []
def dying(job, preparer):
    made.append(job)
    return os.kill(os.getpid(), signal.SIGKILL) if len(made) == 4 else real(job, preparer)

Job.run = dying
run(sys.argv[1:])
"""


def test_a_run_that_was_killed_resumes(tmp_path, fits, capsys, monkeypatch):
    # This process stands in for a new one, even if the source was edited after it started.
    monkeypatch.setattr(environment, "_edited_since_import", str)
    X.assign(y=y, word=np.where(y, "p", "q")[::-1]).to_csv(tmp_path / "a.csv", index=False)
    command = f"validation-curve {tmp_path}/a.csv --target y --model bayes --jobs 1 --json --out {tmp_path}".split()
    command += ["--param", "var_smoothing", "--values", "0.1,1"]
    assert subprocess.run([sys.executable, "-c", KILLED, *command], check=False).returncode == -signal.SIGKILL
    assert app.run(command) == 0
    resumed = capsys.readouterr()
    assert "Taken from the cache: 3 fits." in resumed.err
    assert len(fits) == 7
    assert app.run([*command, "--no-cache"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(resumed.out)
    assert len(fits) == 17


def test_the_file_stays_under_its_cap_and_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setenv("TRYNEXT_CACHE_MB", "0.5")
    entry = Entry({}, {"numbers": np.arange(5_000.0)})
    with closing(Cache(tmp_path)) as cache:
        for number in range(40):
            cache.put({str(number): entry})
            assert cache.get(["0"])
            assert (tmp_path / "cache.sqlite").stat().st_size <= 500_000
        assert list(cache.get(["0", "1", "35", "39"])) == ["0", "35", "39"]


def test_the_cache_holds_only_json_and_the_numbers_that_it_describes(store_folder):
    outcome(trial={"train": True})
    with closing(sqlite3.connect(store_folder / "cache.sqlite")) as connection:
        rows = connection.execute("SELECT header, numbers FROM entries").fetchall()
    assert len(rows) == 2
    for header, numbers in rows:
        layouts = [(np.dtype(stored), shape) for _, stored, shape, _ in json.loads(header)["arrays"].values()]
        assert {dtype.kind for dtype, _ in layouts} <= set("uif")
        assert sum(dtype.itemsize * np.prod(shape) for dtype, shape in layouts) == len(numbers)


def test_a_garbled_entry_is_fitted_again(store_folder, fits):
    first = outcome()
    with closing(sqlite3.connect(store_folder / "cache.sqlite")) as connection, connection:
        connection.execute("UPDATE entries SET numbers = zeroblob(length(numbers)) WHERE rowid = 1")
    assert np.array_equal(outcome().prediction.probabilities, first.prediction.probabilities)
    assert len(fits) == 3


@pytest.mark.parametrize("blocked", ["cache.sqlite", "."])
def test_a_store_that_cannot_be_used_costs_a_warning_and_no_file(blocked, tmp_path, caplog):
    (path := tmp_path / "store" / blocked).parent.mkdir(exist_ok=True)
    path.write_text("the user's own" * 100)
    assert trynext.audit("bayes", X, y, store=Store(tmp_path / "store"), n_jobs=1).score.value > 0.7
    assert caplog.text.count("Going on without the cache") == 1
    assert path.read_text() == "the user's own" * 100
