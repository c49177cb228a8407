"""Packs problems and jobs for workers, and unpacks their fits."""

import io
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
from sklearn import get_config

from trynext.engine.backends.workers import ONE_THREAD, PackedProblem, Unsendable
from trynext.engine.fitting import describe
from trynext.engine.jobs import Job
from trynext.engine.trial import Fit
from trynext.keywords import current_speller
from trynext.problem.problem import Problem

_loading = threading.Lock()


def pack_problem(problem: Problem, same_machine: bool) -> PackedProblem:
    """Arrays are passed by reference, not copied. Call this in the user's thread, which has scikit-learn's settings."""
    place = (sys.path, Path.cwd(), os.environ | ONE_THREAD) if same_machine else None
    arrays: list[pickle.PickleBuffer] = []
    rest = pickled(problem, buffer_callback=arrays.append)
    surroundings = pickled((get_config(), current_speller(), place))
    return PackedProblem(uuid.uuid4().hex, [surroundings, rest, *(array.raw() for array in arrays)])


def pickled(value: Any, **options: Any) -> bytes:
    with _sending():
        return cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL, **options)


def unpack_fits(reply: bytes, job: Job) -> list[Fit]:
    with _sending(), _classes_unchanged(job):
        return pickle.loads(reply)


@contextmanager
def _classes_unchanged(job: Job) -> Iterator[None]:
    """When a fitted model comes back, cloudpickle gives a notebook's class the worker's copies of its methods.

    Those would no longer see the notebook's variables change, so the class gets its own methods back.
    """
    classes = []

    class Finder(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type):
                classes.append(value)
            return super().reducer_override(value)

    if any(trial.keep for trial in job.trials):
        Finder(io.BytesIO()).dump(job)
    with _loading:
        before = [(cls, name, value) for cls in classes for name, value in vars(cls).items()]
        try:
            yield
        finally:
            for cls, name, value in before:
                if vars(cls).get(name) is not value:
                    setattr(cls, name, value)


@contextmanager
def _sending() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Unsendable(describe(error)) from error
