"""Fixtures that tests in any folder share."""

import json
import os
import subprocess
import sys
import time

import pytest

# Tests run side by side, where a thread that spins while it waits takes the core from another test.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# An idle cluster should leave the cores to other tests.
_QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class DaskCluster:
    """A real scheduler and real workers of one thread each, as separate processes on loopback."""

    def __init__(self, folder):
        self.folder, self.processes, self.workers, self.address = folder, [], {}, None

    def start(self, workers):
        file = self.folder / "scheduler.json"
        scheduler = self._spawn("dask_scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]
        self.add_workers(workers)

    def add_workers(self, count):
        """Start more workers and wait for them. `workers` maps the address of each living one to its process."""
        from distributed import Client

        options = "--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--local-directory", self.folder
        for _ in range(count):
            self._spawn("dask_worker", self.address, *options)
        living = {process.pid: process for process in self.processes[1:] if process.poll() is None}
        with Client(self.address, set_as_default=False) as client:
            # The scheduler may still count a worker that has just been killed.
            deadline = time.monotonic() + 120
            while set((pids := client.run(os.getpid, on_error="ignore")).values()) != set(living):
                assert time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(0.1)
            self.workers = {address: living[pid] for address, pid in pids.items()}

    def _spawn(self, program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *map(str, arguments), *_LOOPBACK]
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=os.environ | _QUIET, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    """Two workers; `.address` is the scheduler's. A test that kills a worker puts one back with `add_workers`."""
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    try:
        cluster.start(workers=2)
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(autouse=True)
def store_folder(tmp_path_factory, monkeypatch):
    """Each test has its own log and cache, so that no command is answered from another test's run."""
    folder = tmp_path_factory.mktemp("store")
    monkeypatch.setenv("TRYNEXT_STORE", str(folder))
    return folder


@pytest.fixture(autouse=True)
def default_width(monkeypatch):
    """Summaries wrap at COLUMNS, which a shell may export, and which readline sets to 80 for parallel test runs."""
    monkeypatch.delenv("COLUMNS", raising=False)
