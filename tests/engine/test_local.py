"""Each worker that a test uses up costs a fresh interpreter, so one test often makes several points."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

import trynext
from tests.engine.hazards import Hazard, gone, marked, time_runs_out_once_marked, until
from trynext.engine.backends import job_queue, workers
from trynext.engine.backends.serialization import pack_problem, pickled
from trynext.engine.backends.timeouts import worst_seconds
from trynext.engine.backends.workers import Worker, WorkerLost
from trynext.engine.jobs import plan
from trynext.engine.run import run, session
from trynext.engine.trial import Trial
from trynext.models.powers import Powers
from trynext.problem.problem import Problem

X, y = make_classification(150, 5, random_state=0)


def problem_of(**options):
    return Problem.of(X, y, **{"cv": 3, "scoring": "accuracy", "n_jobs": 2, **options})


def test_workers_give_the_scores_of_one_process_and_of_scikit_learn():
    models = [RandomForestClassifier(5, random_state=0, n_jobs=-1), *(LogisticRegression(C=C) for C in (0.01, 1))]
    trials = [Trial(make_pipeline(StandardScaler(), model), train=True) for model in models]
    # A time limit sends every fit to a worker.
    here, away = (run(problem_of(**options), trials) for options in ({"n_jobs": 1}, {"fit_timeout": 600}))
    folds = [(fold.train, fold.test) for fold in problem_of().folds]
    for trial in trials:
        assert np.array_equal(here[trial].prediction.probabilities, away[trial].prediction.probabilities)
        assert np.array_equal(here[trial].train_scores, away[trial].train_scores)
        assert away[trial].scores == pytest.approx(cross_val_score(trial.estimator, X, y, cv=folds))


def test_no_more_fits_run_at_once_than_n_jobs_and_each_on_one_thread():
    trial = Trial(Hazard("nap"), keep=True)
    models = [fit.fitted for fit in run(problem_of(cv=8), [trial])[trial].fits.values()]
    assert max(sum(other.began_ <= each.began_ < other.ended_ for other in models) for each in models) <= 2
    assert {(model.threads_, model.jobs_) for model in models} == {(1, 1)}
    assert gone(model.process_ for model in models)


def test_a_model_that_hangs_crashes_or_lacks_memory_fails_alone_and_the_diagnosis_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(job_queue, "TIMEOUT_FACTOR", 0)
    monkeypatch.setattr(job_queue, "MIN_TIMEOUT_SECONDS", 5)
    ideas = {does: Hazard(does, str(tmp_path)) for does in ("hang", "crash", "allocate")}
    diagnosis = trynext.diagnose("bayes", X[:60, :3], y[:60], candidates=ideas, cv=2, n_jobs=2)
    reasons = " ".join(each.reason for each in diagnosis.failed)
    assert all(words in reasons for words in ("stopped after 5 s", "fit_timeout=", "lack of memory", "MemoryError"))
    assert len(diagnosis.tried) > 5
    assert "lack of memory" in diagnosis.save_html(tmp_path.with_suffix(".html")).read_text()
    until(lambda: gone(marked(tmp_path)))


def test_a_deadline_ends_a_fit_that_would_not_and_keeps_what_has_finished(tmp_path, monkeypatch):
    time_runs_out_once_marked(tmp_path, monkeypatch)
    quick, slow, problem = Trial(GaussianNB()), Trial(Hazard("hang", str(tmp_path))), problem_of(n_jobs=1)
    with session(problem, 100) as current:
        outcomes = run(problem, [quick, slow])
        assert current.out_of_time
    assert outcomes[quick].ok
    assert outcomes[slow].skipped
    until(lambda: gone(marked(tmp_path)))


def test_an_inner_deadline_skips_trials_that_a_later_run_may_still_make():
    trial, problem = Trial(GaussianNB()), problem_of(n_jobs=1)
    with session(problem):
        with session(problem, 0):
            assert run(problem, [trial])[trial].skipped
        assert run(problem, [trial])[trial].ok


SCRIPT = """
import os, signal, sys
from sklearn.naive_bayes import GaussianNB
from sklearn.datasets import load_iris
import trynext
from tests.engine.hazards import Hazard
from trynext.cli.app import run
from trynext.engine.run import run as fit
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial

# A shell starts background jobs with Ctrl-C ignored, and children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fork = None
print("started")
SHIFT = 0

class Shifted(GaussianNB):
    def fit(self, X, y):
        self.process_ = os.getpid()
        return super().fit(X, y)

    def shift(self):
        return SHIFT

X, y = load_iris(return_X_y=True, as_frame=True)
model, problem = set_up(Shifted(), X, y, n_jobs=1, fit_timeout=600)
(outcome,) = fit(problem, [Trial(model, keep=True)]).values()
SHIFT = 1
print(outcome.score > 0.9, outcome.fits[0].fitted.process_ != os.getpid(), Shifted().shift(), flush=True)

X.assign(y=y).to_csv("iris.csv", index=False)
with open("mine.py", "w") as file:
    file.write(f"from tests.engine.hazards import Hazard\\nmodel = Hazard('hang', {sys.argv[1]!r})")
sys.exit(run("learning-curve iris.csv --target y --model mine.py:model --jobs 1 --fit-timeout 600".split()))
"""


def test_a_script_with_no_main_guard_runs_once_and_ctrl_c_leaves_nothing(tmp_path, pytestconfig, monkeypatch):

    (marks := tmp_path / "marks").mkdir()
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
    command = [sys.executable, "script.py", marks]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as script:
        try:
            until(lambda: marked(marks) or script.poll() is not None)
            script.send_signal(signal.SIGINT)
            assert script.communicate(timeout=60) == ("started\nTrue True 1\n", "Stopped.\n")
        finally:
            script.kill()
    assert script.returncode == 130
    assert not (tmp_path / "trynext-out").exists()
    until(lambda: gone(marked(marks)))


def test_a_model_that_cannot_be_sent_is_fitted_here_with_a_warning(caplog):
    lock = threading.Lock()

    class Locked(GaussianNB):
        def fit(self, X, y):
            with lock:
                return super().fit(X, y)

    trial = Trial(Locked())
    assert run(problem_of(n_jobs=1, fit_timeout=600), [trial])[trial].score > 0.8
    assert caplog.text.count("no worker could take them") == 1


@pytest.mark.parametrize(
    ("model", "bounded"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), True),
        (SVC(), True),
        (SVC(kernel="linear"), False),
        (make_pipeline(PolynomialFeatures(9), LogisticRegression()), False),
        (make_pipeline(RFE(SVC()), GaussianNB()), False),
        (Hazard(), False),
    ],
)
def test_only_models_that_are_bound_to_end_may_run_in_the_users_process(model, bounded):
    problem = problem_of()
    (worst,) = worst_seconds(problem, plan(problem, [(Trial(model), [0])])).values()
    assert np.isfinite(worst) == bounded


def test_jobs_that_build_many_columns_on_a_large_table_take_turns():
    problem = Problem.of(np.zeros((100_000, 30)), np.arange(100_000.0), cv=2)
    heavy, light = Trial(make_pipeline(Powers(), LinearRegression())), Trial(LinearRegression())
    queue = job_queue.JobQueue(problem, plan(problem, [(heavy, [0, 1]), (light, [0])]))
    first, second = (queue.take(queue.sendable, at_once=2) for _ in range(2))
    assert (first.trials, second.trials) == ((heavy,), (light,))
    queue.finish(second, [])
    assert queue.take(queue.sendable, at_once=2) is None
    queue.finish(first, [])
    assert queue.take(queue.sendable, at_once=2).trials == (heavy,)


def test_a_trial_that_may_hang_leaves_the_other_core_to_other_trials():
    risky, safe, problem, failed = Trial(Hazard()), Trial(GaussianNB()), problem_of(), []
    jobs = plan(problem, [(risky, [0, 1, 2]), (safe, [0])])
    queue = job_queue.JobQueue(problem, jobs)
    queue.await_by(None, lambda job, _: failed.append(job))
    assert [queue.take(queue.sendable) for _ in range(3)] == [jobs[0], jobs[3], jobs[1]]
    queue.lose(jobs[0], WorkerLost("it crashed"))
    assert set(failed) == set(jobs[:3])


def test_trials_that_shared_a_lost_fit_are_tried_alone():
    trials, problem, failed = [Trial(SVC(C=C)) for C in (1, 10, 1e12)], problem_of(), []
    jobs = plan(problem, [(trial, [0, 1]) for trial in trials])
    queue = job_queue.JobQueue(problem, jobs)
    queue.await_by(None, lambda job, _: failed.append((job.trials, job.fold)))
    queue.lose(queue.take(queue.sendable), WorkerLost("it crashed"))
    alone = {(job.trials, job.fold): job for job in iter(lambda: queue.take(queue.sendable), None)}
    assert set(alone) == {((trial,), fold) for trial in trials for fold in (0, 1)}
    queue.lose(alone[(trials[2],), 0], WorkerLost("it crashed"))
    assert sorted(failed) == [((trials[2],), 0), ((trials[2],), 1)]


def test_an_error_while_feeding_a_worker_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(Worker, "needs_replacing", property(lambda _: bytearray(2**60)))
    with pytest.raises(MemoryError):
        run(problem_of(n_jobs=1, fit_timeout=600), [Trial(GaussianNB())])


def test_calls_from_two_threads_take_turns_to_fit_and_leave_standard_output_alone():
    trial, before = Trial(Hazard("nap"), folds=(0,), keep=True), sys.stdout
    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(lambda problem: run(problem, [trial])[trial], [problem_of(n_jobs=1) for _ in range(2)])
    first, second = sorted((each.fits[0].fitted for each in outcomes), key=lambda model: model.began_)
    assert first.ended_ <= second.began_
    assert sys.stdout is before


def test_the_data_is_not_copied_to_be_sent():
    parts = pack_problem(problem_of(), same_machine=True).parts
    assert any(np.shares_memory(np.frombuffer(part, np.uint8), X) for part in parts)


@pytest.mark.parametrize("options", [{"fit_timeout": 0}, {"n_jobs": 0}, {"store": 3}])
def test_a_senseless_option_is_refused(options):
    with pytest.raises(trynext.InputError):
        run(problem_of(**options), [Trial(GaussianNB())])


def test_a_worker_that_ran_out_of_memory_is_replaced(tmp_path):
    greedy, modest = Trial(Hazard("allocate", str(tmp_path)), folds=(0,)), Trial(Hazard(), folds=(0,), keep=True)
    outcomes = run(problem_of(n_jobs=1, fit_timeout=600), [greedy, modest])
    assert "ran out of memory" in outcomes[greedy].error
    assert outcomes[modest].fits[0].fitted.process_ not in marked(tmp_path)


def test_a_busy_worker_ends_when_its_pipe_closes_as_it_does_on_any_system_when_the_parent_dies(tmp_path):
    problem, worker = problem_of(), workers.acquire()
    (job,) = plan(problem, [(Trial(Hazard("hang", str(tmp_path))), [0])])
    with ThreadPoolExecutor(1) as pool:
        try:
            answer = pool.submit(worker.run, pack_problem(problem, same_machine=True), pickled(job), None)
            until(lambda: marked(tmp_path))
            worker._process.stdin.close()
            until(lambda: gone(marked(tmp_path)))
            assert isinstance(answer.exception(), WorkerLost)
        finally:
            worker.kill()
