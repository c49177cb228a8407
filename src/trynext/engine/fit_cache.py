"""The disk cache of fits: which may be cached, under what key, and in what form."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn import get_config

from trynext.engine.jobs import Job
from trynext.engine.trial import Fit, FitWarning, Scored, Trial, WarningKind
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.store.cache import Cache, Entry
from trynext.store.environment import installation
from trynext.store.fingerprint import Uncacheable, fingerprint
from trynext.store.place import Store

# Every other field is part of the key, also any that is added later.
_WITHOUT_EFFECT = ("compute", "token", "notes", "encoders", "vectors")
_SIDES = ("test", "train")


class FitCache:
    """One session's use of the cache.

    A fit that runs the user's code is never kept, since that code may depend on anything. Nor is a failure, whose cause
    may pass, or a fitted model.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._cache = store, Cache(store.folder)
        self._problems: dict[int, str | None] = {}
        self._keys: dict[tuple[int, Trial], str | None] = {}

    def load(self, problem: Problem, wanted: Iterable[tuple[Trial, Iterable[int]]]) -> dict[tuple[Trial, int], Fit]:
        """The fits that the cache has. Call this before a run: it takes the keys that `save` uses."""
        places = [(trial, fold) for trial, folds in wanted for fold in folds]
        self._keys |= {(problem.token, trial): self._key(problem, trial) for trial in dict(places)}
        names = {f"{key}/{fold}": (trial, fold) for trial, fold in places if (key := self._keys[problem.token, trial])}
        found = {names[name]: entry for name, entry in self._cache.get(list(names)).items()}
        self._store.reused += len(found)
        return {(trial, fold): _fit(entry, problem.folds[fold].test) for (trial, fold), entry in found.items()}

    def save(self, problem: Problem, job: Job, fits: Sequence[Fit]) -> None:
        entries = {
            f"{key}/{job.fold}": _entry(fit, problem.folds[job.fold].test)
            for trial, fit in zip(job.trials, fits, strict=True)
            if not fit.error and (key := self._keys[problem.token, trial])
        }
        if entries:
            self._cache.put(entries)

    def _key(self, problem: Problem, trial: Trial) -> str | None:
        if problem.token not in self._problems:
            given = {field.name: getattr(problem, field.name) for field in fields(problem)}
            given = {name: value for name, value in given.items() if name not in _WITHOUT_EFFECT}
            self._problems[problem.token] = self._fingerprint([installation(), get_config(), given])
        if trial.keep or self._problems[problem.token] is None:
            return None
        given = {field.name: getattr(trial, field.name) for field in fields(trial) if field.name != "folds"}
        return self._fingerprint([self._problems[problem.token], given])

    def _fingerprint(self, value: Any) -> str | None:
        try:
            return fingerprint(value)
        except Uncacheable as reason:
            self._store.doubt = self._store.doubt or str(reason)
            return None

    def close(self) -> None:
        self._cache.close()


def _entry(fit: Fit, test_rows: np.ndarray) -> Entry:
    facts: dict[str, Any] = {"seconds": [fit.fit_seconds, fit.predict_seconds], "warnings": fit.warnings}
    arrays: dict[str, Any] = {}
    for side in _SIDES:
        if (scored := getattr(fit, side)) is not None:
            facts[side] = scored.score
            parts = {"rows": None if np.array_equal(scored.rows, test_rows) else scored.rows, "noise": scored.noise}
            parts |= vars(scored.prediction) if scored.prediction else {}
            arrays |= {f"{side}.{name}": part for name, part in parts.items() if part is not None}
    return Entry(facts, arrays)


def _fit(entry: Entry, test_rows: np.ndarray) -> Fit:
    def scored(side: str) -> Scored | None:
        if side not in entry.facts:
            return None
        parts = {name.partition(".")[2]: part for name, part in entry.arrays.items() if name.startswith(side)}
        rows, noise = parts.pop("rows", test_rows), parts.pop("noise", None)
        return Scored(rows, entry.facts[side], Prediction(**parts) if parts else None, noise)

    fitting, predicting = entry.facts["seconds"]
    warnings = tuple(FitWarning(WarningKind(kind), text) for kind, text in entry.facts["warnings"])
    return Fit(scored("test"), scored("train"), fitting, predicting, warnings)
