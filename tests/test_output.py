"""Files appear whole or not at all, and never in the place of the user's."""

import errno
import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trynext import InputError
from trynext.cli.app import run
from trynext.io.export import write_table
from trynext.output import MANIFEST, RUNS, Folder


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name not in (MANIFEST, RUNS)}


@pytest.fixture
def curve(tmp_path):
    """A quick command that writes a report in `out`."""
    x = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame({"x": x[:, 0], "y": x.sum(axis=1)}).to_csv(tmp_path / "rows.csv", index=False)
    return ["learning-curve", str(tmp_path / "rows.csv"), "--target=y", "--jobs=1", f"--out={tmp_path / 'out'}"]


def test_its_own_file_is_replaced_until_the_user_edits_it(tmp_path):
    Folder(tmp_path).write_text("step_1.py", "first")
    Folder(tmp_path).write_text("step_1.py", "second")
    assert contents(tmp_path) == {"step_1.py": "second"}
    (tmp_path / "step_1.py").write_text("mine")
    Folder(tmp_path).write_text("step_1.py", "third")
    Folder(tmp_path).write_text("step_1.py", "fourth")
    assert contents(tmp_path) == {"step_1.py": "mine", "step_1-2.py": "fourth"}
    Folder(tmp_path).remove("step_*.py")
    assert contents(tmp_path) == {"step_1.py": "mine"}


@pytest.mark.parametrize("manifest", [None, "not json", "[]"])
def test_a_file_that_it_did_not_write_is_kept(tmp_path, manifest):
    (tmp_path / "report.html").write_text("mine")
    if manifest:
        (tmp_path / MANIFEST).write_text(manifest)
    assert Folder(tmp_path).write_text("report.html", "new").name == "report-2.html"
    assert contents(tmp_path) == {"report.html": "mine", "report-2.html": "new"}


def test_a_file_that_the_user_saves_during_a_long_write_is_kept(tmp_path):
    with Folder(tmp_path).writing("rows.csv") as scratch:
        scratch.write_text("new")
        (tmp_path / "rows.csv").write_text("mine")
    assert contents(tmp_path) == {"rows.csv": "mine", "rows-2.csv": "new"}


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)]
)
def test_a_write_that_stops_halfway_leaves_the_earlier_file(tmp_path, name, fault, seen):
    def chunks():
        yield pd.DataFrame({"a": [1, 2]})
        raise fault

    folder = Folder(tmp_path)
    folder.write_text(name, "earlier")
    with pytest.raises(seen) as caught, folder.writing(name) as scratch:
        write_table(chunks(), scratch)
    assert contents(tmp_path) == {name: "earlier"}
    assert ".part" not in str(caught.value)


def test_a_full_disk_loses_no_answer(curve, tmp_path, monkeypatch, capsys):
    def full(path, text, **options):
        path.write_bytes(text[:100].encode())
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_text", full)
    assert run([*curve, "--json"]) == 2
    printed = capsys.readouterr()
    assert json.loads(printed.out)["sizes"]
    assert "report.html: No space left" in printed.err
    assert not list((tmp_path / "out").iterdir())


def test_an_unusable_folder_is_refused_before_the_file_is_read(curve, tmp_path, monkeypatch, capsys):
    (tmp_path / "rows.csv").unlink()
    with monkeypatch.context() as patch:
        # Permissions do not bind root, which CI may run as.
        patch.setattr(os, "access", lambda path, mode: False)
        assert run(curve) == 2
    assert "is read-only" in capsys.readouterr().err
    (tmp_path / "out").write_text("mine")
    assert run(curve) == 2
    assert "is a file, not a folder" in capsys.readouterr().err


def finish_run(folder, files, **options):
    with Folder(folder).new_run("test", **options) as new:
        for name, text in files.items():
            new.add(name).write_text(text)
    return new


def kept(folder):
    return [contents(each) for each in sorted(folder.glob("runs/2*"))]


def test_the_top_has_the_latest_files_and_each_run_is_kept_whole(tmp_path):
    runs = [{"model.skops": "trained", "step_1.py": "one", "step_2.py": "two"}, {"model.skops": "centers"}]
    for files in runs:
        finish_run(tmp_path, files)
    assert contents(tmp_path) == runs[0] | runs[1]
    last = finish_run(tmp_path, {"step_1.py": "new"}, supersedes="step_*.py")
    assert last.paths == {"step_1.py": tmp_path / "step_1.py"}
    assert last.replaced[tmp_path / "step_1.py"].read_text() == "one"
    assert contents(tmp_path) == {"model.skops": "centers", "step_1.py": "new"}
    assert kept(tmp_path) == [*runs, {"step_1.py": "new"}]


def test_files_that_no_run_folder_holds_are_kept_before_they_are_replaced(tmp_path):
    earlier = {"model.skops": "trained", "step_2.py": "two"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    digests = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in earlier.items()}
    (tmp_path / MANIFEST).write_text(json.dumps({"version": 1, "files": digests}))
    finish_run(tmp_path, {"model.skops": "centers"}, supersedes="step_*.py")
    assert contents(tmp_path) == {"model.skops": "centers"}
    assert {path.name: path.read_text() for path in tmp_path.glob("runs/*_earlier/*")} == earlier


def test_editing_a_file_at_the_top_leaves_the_kept_copy(tmp_path):
    finish_run(tmp_path, {"step_1.py": "first"})
    (tmp_path / "step_1.py").write_text("mine")
    finish_run(tmp_path, {"step_1.py": "second"}, supersedes="step_*.py")
    assert contents(tmp_path) == {"step_1.py": "mine", "step_1-2.py": "second"}
    assert kept(tmp_path) == [{"step_1.py": "first"}, {"step_1.py": "second"}]


RACER = """
import sys
from trynext.output import Folder

sys.stdin.read()
for turn in range(10):
    with Folder(sys.argv[1]).new_run("race", supersedes="step_*") as run:
        for number in range(2 + int(sys.argv[2])):
            run.add(f"step_{number}").write_text(f"{sys.argv[2]} {turn}")
"""


def test_runs_at_the_same_time_do_not_mix(tmp_path):
    racers = [subprocess.Popen([sys.executable, "-c", RACER, tmp_path, each], stdin=subprocess.PIPE) for each in "012"]
    for racer in racers:
        racer.stdin.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    runs = kept(tmp_path)
    assert sorted(text for files in runs for text in set(files.values())) == [
        f"{racer} {turn}" for racer in range(3) for turn in range(10)
    ]
    assert contents(tmp_path) in runs


STOPPED = """
import signal, sys
from trynext.output import Folder, atomic

signal.signal(signal.SIGTERM, signal.SIG_DFL)
Folder(sys.argv[1]).write_text("rows.csv", "earlier")
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
with Folder(sys.argv[1]).new_run("test") as run, Folder(sys.argv[1]).writing("rows.csv") as single:
    with atomic(run.add("rows.csv")) as scratch:
        scratch.write_text("half")
        single.write_text("half")
        signal.raise_signal(signal.SIGTERM)
"""


def test_sigterm_leaves_no_part_of_a_file(tmp_path):
    assert subprocess.run([sys.executable, "-c", STOPPED, tmp_path], check=False).returncode == -signal.SIGTERM
    assert {path.name for path in tmp_path.rglob("*")} == {MANIFEST, "rows.csv"}
    assert contents(tmp_path) == {"rows.csv": "earlier"}
