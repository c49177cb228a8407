"""Two checks that read the columns and leave the score alone: for ids, and for placeholders such as -999."""

from typing import Any

import numpy as np

from trynext.analyses.audit.case import Case, CheckResult, floats_of
from trynext.analyses.finding import Finding
from trynext.data.column_names import names_time
from trynext.data.placeholders import placeholder_number, placeholder_word
from trynext.data.schema import ColumnSchema, Kind
from trynext.display.words import count, listing
from trynext.keywords import keyword
from trynext.models.columns import Columns
from trynext.pipelines.parts import split


def check_ids(case: Case) -> CheckResult:
    time = case.problem.roles.get("time")
    ids = [name for name in case.open_columns if case.kinds[name] == Kind.ID and name != time and not names_time(name)]
    if not ids or len(case.problem.columns) == 1:
        return CheckResult(remark="None.")
    names, verb = listing(f'"{name}"' for name in ids), "has" if len(ids) == 1 else "each have"
    summary = (
        f"{names} {verb} a different value in nearly all {case.problem.rows:,} rows. "
        "What a model learns from an id does not carry over to new rows."
    )
    read = _read_by_model(case, ids)
    advice = [f"Drop {listing(read)}."] if read else []
    if ignored := [name for name in ids if name not in read]:
        advice.append(f"This model already leaves out {listing(ignored)}.")
    return CheckResult(Finding("id_column", summary, ids), way_out=" ".join(advice))


def _read_by_model(case: Case, names: list[Any]) -> list[Any]:
    """Those of the columns that reach the model. A first step of `Columns`, as in a named model, leaves out some."""
    steps, _ = split(case.estimator)
    if not (steps and isinstance(steps[0][1], Columns)):
        return names
    unignored = (name for name in names if name not in steps[0][1].ignore)
    return [name for name in unignored if not ColumnSchema(case.frame[name]).left_out_of_prediction]


def check_placeholders(case: Case) -> CheckResult:
    if case.given.frame is None:
        return CheckResult()
    words, numbers = [], []
    for name in case.open_columns:
        column = case.frame[name]
        if name in case.numeric:
            if (value := placeholder_number(floats_of(column))) is not None:
                numbers.append(f'{value:.10g} {_rows(floats_of(column) == value)} in "{name}"')
        elif case.kinds[name] == Kind.CATEGORY and (word := placeholder_word(column)):
            words.append(f'"{word}" {_rows(column.dropna().astype(str) == word)} in "{name}"')
    unknown = ~case.has_target
    target = [f"{case.given.target.values[unknown][0]:g} {_rows(unknown)} in the target"] if unknown.any() else []
    if not (found := target + words + numbers):
        return CheckResult(remark="None.")
    remark = (
        f"These may stand for missing values: {listing(found, 8)}. "
        f"If so, name them with {keyword('missing')} when the table is read."
    )
    if target:
        real = case.problem.at(np.flatnonzero(case.has_target))
        return CheckResult(doubt=remark, alternative=("Without the rows that have that target", real))
    # A model treats a word as one more category, which is harmless, but takes a number for a measurement.
    return CheckResult(doubt=remark) if numbers else CheckResult(remark=remark)


def _rows(matches: Any) -> str:
    return f"({count(int(matches.sum()), 'row')})"
