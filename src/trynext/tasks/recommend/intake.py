"""Reads the user's table of ratings: which column is which, which rows are usable, and when each was given."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trynext.data.dates import DATE_SHARE, learn_dates, parse_dates
from trynext.data.frames import as_frame
from trynext.display.words import count, listing
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.time_index import ticks_of
from trynext.tasks.recommend.ratings import UNKNOWN, Ids, Ratings
from trynext.tasks.timing import has_time_name, time_candidates

# With fewer, a held-out part is one or two ratings and nothing can be chosen or measured.
FEWEST_RATINGS = 10
# Numbers above this are taken for Unix times (it is a day in 1973), and not for durations.
LEAST_UNIX_TIME = 1e8
USUAL_NAMES = {
    "user": r"user|customer|person|member|visitor|reviewer|reader|viewer|client",
    "item": r"item|movie|film|product|book|song|track|artist|article|game|sku|isbn|asin",
    "rating": r"rating|star|score|grade",
}


@dataclass(frozen=True)
class RatingTable:
    """`columns` names the user, item, rating and time columns. Without a rating column every row counts as a 1.

    `times` has one for each rating, if there is a time column. A rating without one counts as the oldest.
    """

    ratings: Ratings
    users: Ids
    items: Ids
    columns: dict[str, Hashable]
    incomplete: int
    repeated: int
    times: np.ndarray | None


def read_ratings(table: Any, named: Mapping[str, Any]) -> RatingTable:
    frame = as_frame(table)
    columns = _columns(frame, named)
    values = _numbers(frame[columns["rating"]]) if "rating" in columns else np.ones(len(frame))
    whole = ~np.isnan(values) & frame[[columns["user"], columns["item"]]].notna().all(axis=1).to_numpy()
    users, user_positions = Ids.learn(frame[columns["user"]][whole])
    items, item_positions = Ids.learn(frame[columns["item"]][whole])
    ratings = Ratings(user_positions, item_positions, values[whole], (len(users), len(items)))
    pairs = pd.Series(user_positions.astype(np.int64) * len(items) + item_positions)
    time, times = times_of(frame, columns, named["time"])
    if times is None:
        repeated = pairs.duplicated(keep="last").to_numpy()
    else:
        columns["time"], times = time, np.nan_to_num(times[whole], nan=-np.inf)
        # A later rating replaces an earlier one, but an item is chosen when it is first bought.
        in_order = pairs.iloc[times.argsort(kind="stable")]
        repeated = in_order.duplicated(keep="last" if "rating" in columns else "first").sort_index().to_numpy()
        times = times[~repeated]
    ratings = ratings.take(~repeated)
    _check_size(ratings, columns)
    return RatingTable(ratings, users, items, columns, int((~whole).sum()), int(repeated.sum()), times)


def titles_of(items: Ids, titles: Any, item_column: Hashable) -> np.ndarray:
    """Each item's title, or its id where `titles` has none. `titles` is a mapping, or a table of ids and titles."""
    if isinstance(titles, Mapping | pd.Series):
        titles = pd.DataFrame(list(titles.items()))
    frame = as_frame(titles)
    if frame.shape[1] < 2:
        raise InputError("The titles need two columns: the item's id and its title.")
    key = item_column if item_column in frame.columns else _usual("item", list(frame.columns), frame.columns[0])
    others = [name for name in frame.columns if name != key]
    title = next((name for name in others if re.search("title|name", str(name), re.IGNORECASE)), others[0])
    positions = items.find(frame[key])
    found = (positions != UNKNOWN) & frame[title].notna().to_numpy()
    if not found.any():
        raise InputError(
            f'No id in the titles\' column "{key}" is among the items, such as "{items.keys[0]}". '
            f'Name the column of ids "{item_column}" in both tables.'
        )
    result = items.keys.astype(object)
    result[positions[found]] = frame[title][found].astype(str)
    return result.astype(str)


def _columns(frame: pd.DataFrame, named: Mapping[str, Any]) -> dict[str, Hashable]:
    """The column for each role: as named, else by its usual name, else by position in a table without names."""
    if frame.shape[1] < 2 or not frame.columns.is_unique:
        raise InputError("Ratings need a row for each rating, with separately named columns: user, item and rating.")
    unrated = named["rating"] is False or (named["rating"] is None and frame.shape[1] == 2)
    roles = [role for role in USUAL_NAMES if role != "rating" or not unrated]
    columns = {role: named[role] for role in roles if named[role] is not None}
    for role, name in columns.items():
        _check_column(frame, name, role)
    if len(set(columns.values())) < len(columns):
        raise InputError("One column is named twice. Give the user, the item and the rating a different column each.")
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    for role in (role for role in roles if role not in columns):
        free = [name for name in frame.columns if name not in columns.values()]
        columns[role] = free[0] if unnamed and free else _usual(role, free)
        if columns[role] is None:
            way_out = f", or pass {keyword('rating', False)} if there are no ratings" if role == "rating" else ""
            raise InputError(
                f"Cannot tell which of {listing(frame.columns, 12)} is the {role}. "
                f"Name it with {keyword(role)}{way_out}."
            )
    return {role: columns[role] for role in roles}


def _check_column(frame: pd.DataFrame, name: Hashable, role: str) -> None:
    if name not in frame.columns:
        hint = did_you_mean(name, frame.columns)
        raise InputError(f'The ratings have no column "{name}". {hint} Choose one with {keyword(role)}.')


def _usual(role: str, names: list[Hashable], otherwise: Hashable = None) -> Hashable:
    matches = [name for name in names if re.fullmatch(rf"({USUAL_NAMES[role]})s?([ _-]?id)?", str(name), re.IGNORECASE)]
    return matches[0] if len(matches) == 1 else otherwise


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    wrong = np.flatnonzero(~np.isfinite(values) & column.notna().to_numpy())
    if len(wrong):
        raise InputError(
            f'Ratings must be finite numbers, but "{column.name}" holds "{column.iloc[wrong[0]]}" in row {wrong[0]} '
            f"({count(len(wrong), 'such row')}). Write them as numbers, "
            f"or choose another column with {keyword('rating')}."
        )
    return values


def _check_size(ratings: Ratings, columns: Mapping[str, Hashable]) -> None:
    if len(ratings) < FEWEST_RATINGS:
        raise InputError(
            f"There is too little to learn from: {count(len(ratings), 'usable rating')}. "
            f"Give at least {FEWEST_RATINGS}, each with its user and item."
        )
    for role, size in zip(("user", "item"), ratings.shape, strict=True):
        if size in (1, len(ratings)):
            problem = "has only one value" if size == 1 else "never repeats a value"
            raise InputError(
                f'"{columns[role]}" {problem}, so no tastes can be compared. '
                f"Choose another column with {keyword(role)}."
            )


def times_of(
    frame: pd.DataFrame, columns: Mapping[str, Hashable], named: Hashable
) -> tuple[Hashable, np.ndarray | None]:
    """The time column and its values as numbers: the one `named`, none for False, or else the likeliest one."""
    if named is False:
        return None, None
    if named is not None:
        _check_column(frame, named, "time")
        return named, ticks_of(frame[named])[0]
    others = pd.DataFrame({name: _as_dates(frame[name]) for name in frame if name not in columns.values()})
    for name in dict.fromkeys([*time_candidates(others.dtypes), *(name for name in others if _is_unix(others[name]))]):
        column = others[name]
        if (column.dtype.kind == "M" or is_numeric_dtype(column)) and column.notna().mean() >= DATE_SHARE:
            times = ticks_of(column)[0]
            # A film's release date, or the day that a user joined, says nothing of when a rating was given.
            if all(_varies_within(times, frame[columns[role]]) for role in ("user", "item")):
                return name, times
    return None, None


def _as_dates(column: pd.Series) -> pd.Series:
    order = learn_dates(column) if column.dtype.kind == "O" else None
    return parse_dates(column, order) if order else column


def _is_unix(column: pd.Series) -> bool:
    named = has_time_name(column.name) or not isinstance(column.name, str)
    return named and is_numeric_dtype(column) and bool((column.dropna() > LEAST_UNIX_TIME).all())


def _varies_within(times: np.ndarray, ids: pd.Series) -> bool:
    groups = pd.Series(times).groupby(pd.factorize(ids)[0])
    return bool((groups.max() > groups.min()).any())
