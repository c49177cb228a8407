"""Finds evaluated rows that are copies of rows in an earlier split, and the score without them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trynext.advice.evaluate.inputs import Inputs
from trynext.advice.evaluate.ladder import MATERIAL
from trynext.analyses.audit.case import Case
from trynext.analyses.audit.duplicates import MIN_SHARE, copies_across
from trynext.analyses.errors.slice_features import kinds_of
from trynext.analyses.finding import Finding
from trynext.data.schema import Kind
from trynext.display.words import count, percent
from trynext.problem.dataset import MIN_ROWS, Dataset
from trynext.problem.folds import Fold
from trynext.problem.problem import Problem

# Near copies take a search for each row's neighbors, which is too slow beyond this many rows.
_MOST_ROWS_FOR_NEAR = 100_000


@dataclass(frozen=True)
class Copies:
    """`inflate` is whether the copies hide a material share of the error."""

    finding: Finding
    inflate: bool


def find_copies(inputs: Inputs) -> list[Copies]:
    """Copies of training rows among the dev and the test rows, and of dev rows among the test rows."""
    pairs = [("train", "dev"), ("train", "test"), ("train", "train-dev"), ("dev", "test")]
    pairs = [pair for pair in pairs if set(pair) <= inputs.splits.keys()]
    if not pairs or not (data := inputs.data).columns:
        return []
    rows = {name: np.searchsorted(data.positions, each.positions) for name, each in inputs.splits.items()}
    folds = tuple(Fold(rows[earlier], rows[later]) for earlier, later in pairs)
    problem = Problem(**{name: getattr(data, name) for name in Dataset.__annotations__}, folds=folds)
    kinds: dict[Any, Kind] = {name: kind for name, kind in kinds_of(data).items() if kind != Kind.CONSTANT}
    case = Case(None, problem, problem, pd.DataFrame() if data.frame is None else data.frame, kinds, frozenset(), None)
    noun, sets, copied = copies_across(case, near=data.rows <= _MOST_ROWS_FOR_NEAR)
    found, text = [], data.metric.text
    for (earlier, later), fold in zip(pairs, folds, strict=True):
        seen = np.isin(sets[fold.test], sets[fold.train]) & copied[fold.test]
        if seen.mean() < MIN_SHARE:
            continue
        predicted = inputs.splits[later]
        summary = f"{count(int(seen.sum()), f'{later} row')} ({percent(seen.mean())}) are a {noun} of a {earlier} row."
        inflate = (~seen).sum() < MIN_ROWS
        if not inflate:
            score, honest = predicted.measurement.value, predicted.at(np.flatnonzero(~seen)).measurement.value
            summary += f" Without them the {later} score is {text(honest)}, not {text(score)}."
            error = abs((data.metric.best or 0) - honest)
            inflate = score - honest >= MATERIAL * error
        summary += " Remove the copies, or make them only after splitting."
        finding = Finding("duplicates", summary, rows=predicted.positions[seen].tolist())
        found.append(Copies(finding, bool(inflate and earlier == "train")))
    return found
