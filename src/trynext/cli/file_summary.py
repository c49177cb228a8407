"""The part of a report that says how a file was read."""

import pandas as pd

from trynext.display import blocks
from trynext.display.words import count
from trynext.io.formats.dialect import SEPARATORS
from trynext.io.table import LoadedTable

# More lines than this would swamp a page, so the whole list goes in a file beside it.
MOST_LINES_LISTED = 500

_KINDS = {"boolean": "true or false", "code": "code, kept as text", "verbatim": "text, as written"}


def summary_section(table: LoadedTable, listed_in: str | None) -> blocks.Section:
    """`listed_in` names the file that holds the lines set aside, if they are too many to list."""
    separator = SEPARATORS.get(table.layout.separator or "")
    summary = f"{count(len(table.frame), 'row')} and {count(table.frame.shape[1], 'column')}"
    summary += f", separated by {separator}s." if separator else "."
    parts: list[blocks.Block] = [blocks.Text(summary if table.set_aside else f"{summary} No line was set aside.")]
    parts += [blocks.Text(text, "warn") for text in table.warnings()]
    parts += [blocks.Text(note.text) for note in table.notes if not note.column and not note.warning]
    parts.append(blocks.Table(_columns(table), "How each column was read", limit=len(table.layout.columns)))
    if table.set_aside:
        caption = f"{count(len(table.set_aside), 'line')} set aside" + (f", all in {listed_in}" if listed_in else "")
        parts.append(blocks.Table(lines_set_aside(table), caption, limit=MOST_LINES_LISTED))
    return blocks.Section(f"How {table.name} was read", parts, report_only=True, folded=not table.warnings())


def lines_set_aside(table: LoadedTable) -> pd.DataFrame:
    """One row for each line, or for each run of empty ones."""
    runs: list[list] = []
    for row in table.set_aside:
        if runs and row.reason == runs[-1][2] == "empty" and row.line == runs[-1][1] + 1:
            runs[-1][1] = row.line
        else:
            runs.append([row.line, row.line, row.reason, row.text])
    rows = [(f"{first} to {last}" if last > first else str(first), why, text) for first, last, why, text in runs]
    return pd.DataFrame(rows, columns=["line", "why", "text"])


def _columns(table: LoadedTable) -> pd.DataFrame:
    notes: dict[str, list[str]] = {}
    for note in table.notes:
        notes.setdefault(note.column, []).append(note.text)
    columns = table.layout.columns
    return pd.DataFrame(
        {
            "column": table.layout.names,
            "read as": ["category" if each.categories else _KINDS.get(each.kind, each.kind) for each in columns],
            "gaps": table.frame.isna().sum().to_numpy(),
            "notes": [" ".join(notes.get(each.name, ())) for each in columns],
        }
    )
