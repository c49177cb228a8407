"""Reads a filled-in review: a frame, or a file that may have been through a spreadsheet."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.review.strata import Strata
from trynext.display.words import listing
from trynext.errors import InputError, did_you_mean
from trynext.io.options import ReadOptions
from trynext.io.read import read
from trynext.problem.target import places_in

NEEDED = ("row", "tags", "correct_label")
NOT_REVIEWED = ("", "no", "n", "false", "0", "0.0")
# A spreadsheet may round numbers to whole ones, or by this share of their size or spread.
ROUNDED_BY = 0.01
_ANOTHER_RESULT = "Tally it with the data, model and options that it was drawn from."
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


@dataclass(frozen=True)
class Sheet:
    """The reviewed rows: their places among the predicted rows, their tags, and their targets once corrected.

    `marked` says whether the reviewer marked which rows were read. If not, all count as read.
    """

    at: np.ndarray
    tags: list[list[str]]
    truth: np.ndarray
    marked: bool
    unread: int


def split_tags(cell: Any) -> list[str]:
    """The tags in a list, or in a text with semicolons or commas between them. Case and spacing do not count."""
    text = ";".join(map(_text, cell)) if pd.api.types.is_list_like(cell) else _text(cell)
    return list(dict.fromkeys(filter(None, (" ".join(tag.lower().split()) for tag in re.split("[;,]", text)))))


def read_sheet(strata: Strata, source: pd.DataFrame | str | Path) -> Sheet:
    table = source if isinstance(source, pd.DataFrame) else _read_file(source, strata)
    _require_columns(table)
    table = table[(table[list(NEEDED)].map(_text) != "").any(axis=1)].reset_index(drop=True)
    at = _places(strata, table["row"])
    _check_same_result(strata, table, at)
    tags, filled = [split_tags(cell) for cell in table["tags"]], (table["correct_label"].map(_text) != "").to_numpy()
    truth = strata.predicted.truth[at].copy()
    truth[filled] = _corrections(strata, table[filled], at[filled])
    marks = [_text(cell).lower() for cell in table.get("reviewed", [""] * len(table))]
    done = [
        place
        for place in np.argsort(at)
        if not any(marks) or marks[place] not in NOT_REVIEWED or tags[place] or filled[place]
    ]
    if not done:
        raise InputError("No row of the table has been reviewed. Tag some mistakes, or mark rows as reviewed.")
    return Sheet(at[done], [tags[place] for place in done], truth[done], any(marks), len(table) - len(done))


def _read_file(path: str | Path, strata: Strata) -> pd.DataFrame:
    if not isinstance(path, str | Path):
        raise InputError(f"Give a review's table, or the path of its file, not {type(path).__name__}.")
    if Path(path).suffix.lower() in (".html", ".htm"):
        raise InputError(f"The work on {path} is kept by the browser. Press Export on the page, and give that file.")
    options = ReadOptions(header=True, keep_totals=True)
    table = read(path, options)
    if table.malformed:
        first = table.malformed[0]
        raise InputError(f"Line {first.line:,} of {table.name} {first.reason}. Mend it, and keep each cell in quotes.")
    _require_columns(table.frame)
    # Read as text, a class "NA" is not a gap, and a "?" among numbers does not pass for an empty cell.
    texts = read(path, replace(options, as_text=("tags", "correct_label"))).frame
    numbers = table.frame["correct_label"]
    if strata.classes is None and numbers.dtype.kind in "if":
        # The reader knows whether the file has decimal commas.
        texts["correct_label"] = np.where(numbers.notna(), numbers.astype(object), texts["correct_label"])
    return texts


def _require_columns(table: pd.DataFrame) -> None:
    if missing := [name for name in NEEDED if name not in table]:
        raise InputError(f"The table lacks {listing(missing)}. Give the table of a review, with its columns' names.")


def _text(cell: Any) -> str:
    """A cell as it was typed, without the apostrophe that keeps a spreadsheet from running it."""
    return "" if pd.isna(cell) is True else _FORMULA_GUARD.sub("", str(cell)).strip()


def _places(strata: Strata, rows: pd.Series) -> np.ndarray:
    at = pd.Index(strata.predicted.positions).get_indexer(pd.Index(pd.to_numeric(rows, errors="coerce")))
    if (at < 0).any():
        raise InputError(f'The row "{_text(rows[at < 0].iloc[0])}" has no prediction in this result. {_ANOTHER_RESULT}')
    if (twice := pd.Index(at).duplicated()).any():
        raise InputError(f"Row {rows[twice].iloc[0]} is in the table twice. Keep one line for each row.")
    return at


def _values(strata: Strata, cells: pd.Series) -> np.ndarray:
    """Numbers, or positions in the classes. NaN where a cell is neither."""
    texts = pd.Series([_text(cell) for cell in cells], dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float)
    if strata.classes is None:
        return np.where(np.isfinite(numbers), numbers, np.nan)
    names = np.array([_text(name) for name in strata.classes], dtype=object)
    # A spreadsheet writes the class "007" as 7, and pandas reads it as 7.0.
    as_numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(dtype=float)
    same = numbers[:, None] == as_numbers
    places = places_in(names, texts)
    return np.where(places >= 0, places, np.where(same.sum(axis=1) == 1, same.argmax(axis=1), np.nan))


def _check_same_result(strata: Strata, table: pd.DataFrame, at: np.ndarray) -> None:
    """The sample is only random for the model that it was drawn for. Cells that cannot be read prove nothing."""
    predicted = strata.predicted
    for name, values in (("given", predicted.truth), ("predicted", predicted.prediction.values)):
        if name not in table:
            continue
        ours, theirs = values[at], _values(strata, table[name])
        slack: np.ndarray | float = 0.0
        if strata.classes is None:
            ours = strata.labels(ours, at)
            slack = np.maximum(ROUNDED_BY * (np.abs(ours) + values.std()), 0.5 * (theirs == theirs.round()))
        if len(differing := np.flatnonzero(np.abs(theirs - ours) > slack)):
            first = differing[:1]
            raise InputError(
                f'In row {table["row"][first[0]]}, {name} is "{table[name][first[0]]}" in the table and '
                f'"{strata.labels(values[at[first]], at[first])[0]}" in this result. {_ANOTHER_RESULT} '
                "Corrections go in correct_label."
            )


def _corrections(strata: Strata, table: pd.DataFrame, at: np.ndarray) -> np.ndarray:
    values = _values(strata, table["correct_label"])
    if np.isnan(values).any():
        row, label = table.loc[np.isnan(values), ["row", "correct_label"]].iloc[0]
        classes = strata.classes
        wanted = "a number." if classes is None else f"one of the classes. {did_you_mean(_text(label), classes)}"
        raise InputError(f'The correct_label of row {row}, "{label}", is not {wanted} Correct it, or make it a tag.')
    if strata.classes is not None:
        return values
    values, given = values / strata.exposure(at), strata.predicted.truth[at]
    return np.where(np.isclose(values, given, rtol=1e-9, atol=0), given, values)
