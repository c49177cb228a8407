"""Models that misbehave, in a module that worker processes can import."""

import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info


class Hazard(ClassifierMixin, BaseEstimator):
    """Naive Bayes, after it has done what `does` says. Each fit leaves a file with its process ids in `marks`."""

    def __init__(self, does="nothing", marks=None):
        self.does = does
        self.marks = marks

    def fit(self, X, y):
        self.process_, self.began_ = os.getpid(), time.time()
        self.threads_ = max(pool["num_threads"] for pool in threadpool_info())
        self.jobs_ = effective_n_jobs(4)
        processes = [os.getpid()]
        if self.does == "hang":
            processes.append(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"]).pid)
        if self.marks:
            (Path(self.marks) / "-".join(map(str, [*processes, uuid.uuid4().hex]))).touch()
        match self.does:
            case "hang":
                time.sleep(600)
            case "nap":
                time.sleep(0.1)
            case "wait":
                until(Path(self.marks).with_name("go").exists)
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "allocate":
                bytearray(2**60)
        self.model_ = GaussianNB().fit(X, y)
        self.classes_, self.ended_ = self.model_.classes_, time.time()
        return self

    def predict(self, X):
        return self.model_.predict(X)


def marked(folder):
    """The processes that fits have run in or started."""
    return {int(pid) for path in Path(folder).iterdir() for pid in path.name.split("-")[:-1]}


def time_runs_out_once_marked(folder, monkeypatch):
    """A real deadline could pass before a loaded machine had started the fit."""
    monkeypatch.setattr(
        "trynext.engine.backends.job_queue.JobQueue.seconds_left", property(lambda _: 0 if marked(folder) else 100)
    )


def until(condition, seconds=180):
    """Wait for something that a loaded machine may be slow to do."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def gone(pids):
    import psutil

    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, pids))
