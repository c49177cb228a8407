"""Against a real scheduler and real workers."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import trynext
from tests.engine.hazards import Hazard, gone, marked, time_runs_out_once_marked, until
from trynext.cli import app
from trynext.engine.backends import dask
from trynext.engine.run import run, session
from trynext.engine.trial import Failure, Trial
from trynext.problem.problem import Problem

X, y = make_classification(300, 6, random_state=0)


@pytest.fixture
def client(dask_cluster):
    with Client(dask_cluster.address, set_as_default=False) as client:
        yield client


def test_a_command_gives_the_local_result(dask_cluster, tmp_path, capsys, caplog):
    pd.DataFrame(X).assign(y=y, word=np.where(X[:, 0] > 0, "up", "down")).to_csv(tmp_path / "a.csv", index=False)
    command = ["validation-curve", str(tmp_path / "a.csv"), "--target", "y", "--param", "C", "--values", "0.01,1,9"]
    results = []
    for where in (["--jobs", "1"], ["--scheduler", dask_cluster.address]):
        assert app.run([*command, *where, "--no-cache", "--json", "--out", str(tmp_path / "out")]) == 0
        results.append(json.loads(capsys.readouterr().out))
    assert results[0] == results[1]
    assert "no worker could take them" not in caplog.text


def test_the_data_goes_to_each_worker_once_and_is_freed(client, request):
    # Dask's memory manager drops spare copies on a timer.
    client.amm.stop()
    request.addfinalizer(client.amm.start)

    def transfers():
        fetched = client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log))
        uploaded = [event for _, event in client.get_events("all") if event["action"] == "scatter"]
        return np.array([len(uploaded), sum(fetched.values())])

    problem, before = Problem.of(X, y, client=client), transfers()
    with session(problem):
        for depth in (1, 2, 3):
            run(problem, [Trial(DecisionTreeClassifier(max_depth=depth, random_state=0))])
        assert all(any(key.startswith("trynext-data") for key in keys) for keys in client.has_what().values())
    # One worker is sent the data by this process, and the other fetches it from that one.
    assert list(transfers() - before) == [1, 1]
    until(lambda: not any(client.has_what().values()))


def test_a_killed_worker_costs_only_time(dask_cluster, client, tmp_path):
    """The workers cannot import `Hazard`, as another machine could not import a file of the user's."""
    (marks := tmp_path / "marks").mkdir()
    trial = Trial(Hazard("wait", str(marks)), keep=True)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, Problem.of(X, y, client=client), [trial])
        try:
            until(lambda: len(marked(marks)) == 2)
            # The one that holds the uploaded data is the worst to lose.
            holder = next(who for key, who in client.who_has().items() if key.startswith("trynext-data"))[0]
            dask_cluster.workers[holder].kill()
            dask_cluster.workers[holder].wait()
            dask_cluster.add_workers(1)
        finally:
            (tmp_path / "go").touch()
        outcome = running.result(timeout=120)[trial]
    (local,) = run(Problem.of(X, y, n_jobs=1), [Trial(GaussianNB())]).values()
    assert np.array_equal(outcome.prediction.values, local.prediction.values)
    assert len(list(marks.iterdir())) == len(outcome.fits) + 1
    until(lambda: gone(marked(marks)))


def test_a_fit_that_dask_gives_up_on_fails_its_trial_and_says_why(dask_cluster, client, tmp_path, request):
    def allow(failures, dask_scheduler):
        before, dask_scheduler.allowed_failures = dask_scheduler.allowed_failures, failures
        return before

    request.addfinalizer(partial(client.run_on_scheduler, allow, client.run_on_scheduler(allow, 0)))
    (marks := tmp_path / "marks").mkdir()
    problem, lost, later = Problem.of(X, y, client=client), Trial(Hazard("wait", str(marks))), Trial(GaussianNB())

    def both():
        with session(problem):
            return run(problem, [lost])[lost], run(problem, [later])[later]

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(both)
        try:
            until(lambda: len(marked(marks)) == 2)
            victim = dask_cluster.workers[next(iter(client.nthreads()))]
            victim.kill()
            victim.wait()
            dask_cluster.add_workers(1)
        finally:
            (tmp_path / "go").touch()
        failed, sound = running.result(timeout=120)
    assert failed.failure is Failure.CRASHED
    assert "Dask worker" in failed.error
    (local,) = run(Problem.of(X, y, n_jobs=1), [later]).values()
    assert np.array_equal(sound.prediction.probabilities, local.prediction.probabilities)


def test_a_model_that_hangs_fails_and_its_dask_worker_lives(dask_cluster, client):
    trial = Trial(Hazard("hang"), folds=(0,))
    assert "stopped after 0.5 s" in run(Problem.of(X, y, client=client, fit_timeout=0.5), [trial])[trial].error
    assert set(client.nthreads()) == set(dask_cluster.workers)


def test_a_model_that_crashes_fails_alone(client):
    crashing, sound = Trial(Hazard("crash"), folds=(0,)), Trial(GaussianNB())
    outcomes = run(Problem.of(X, y, client=client), [crashing, sound])
    assert outcomes[crashing].failure is Failure.CRASHED
    assert outcomes[sound].ok


def test_data_that_every_worker_has_lost_is_uploaded_again(dask_cluster, client):
    problem, first, second = Problem.of(X, y, client=client), Trial(GaussianNB(), folds=(0,)), Trial(GaussianNB())
    with session(problem):
        run(problem, [first])
        holders = next(who for key, who in client.who_has().items() if key.startswith("trynext-data"))
        for holder in holders:
            dask_cluster.workers[holder].kill()
            dask_cluster.workers[holder].wait()
        dask_cluster.add_workers(len(holders))
        assert run(problem, [second])[second].ok


def test_a_deadline_stops_the_fit_on_the_worker(client, tmp_path, monkeypatch):
    time_runs_out_once_marked(tmp_path, monkeypatch)
    trial, problem = Trial(Hazard("hang", str(tmp_path)), folds=(0,)), Problem.of(X, y, client=client)
    with session(problem, 100):
        assert run(problem, [trial])[trial].skipped
        until(lambda: gone(marked(tmp_path)))


def test_a_worker_with_other_libraries_is_refused(client, monkeypatch):

    def versions(libraries):
        import sys

        return {"scikit-learn": "1.9" if "pytest" in sys.modules else "1.7"}

    monkeypatch.setattr(dask, "versions", versions)
    with pytest.raises(trynext.InputError, match=r"has scikit-learn 1\.7 \(here 1\.9\)"):
        trynext.learning_curve("tree", X, y, client=client)
