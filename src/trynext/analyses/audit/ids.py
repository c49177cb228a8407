"""Columns that only name the rows."""

from trynext.analyses.audit.case import Case, Evidence
from trynext.analyses.audit.names import names_time
from trynext.analyses.finding import Finding
from trynext.display.words import listing


def check(case: Case) -> Evidence:
    clock = case.problem.roles.get("time")
    columns = [
        name for name in case.open_columns if case.kinds[name] == "id" and name != clock and not names_time(name)
    ]
    if not columns or len(case.problem.columns) == 1:
        return Evidence(remark="None.")
    names, verb = listing(f'"{name}"' for name in columns), "has" if len(columns) == 1 else "each have"
    summary = (
        f"{names} {verb} a different value in nearly all {case.problem.rows:,} rows. "
        "What a model learns from an id does not carry over to new rows."
    )
    return Evidence(Finding("id_column", summary, columns), way_out=f"Drop {listing(columns)}.")
