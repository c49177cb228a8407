"""Time zones: finds the zone of a column, also where a file gives only each row's offset from UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.dates import DateOrder, to_dates

# In place of a zone, for times that have none or come from several: each is read as its own clock showed it.
OWN_CLOCK = "own clock"

_OFFSET = r"(?i):\d\d(?:\.\d+)?[^\w+-]?(?:[ap]m)? ?(?P<offset>(?:z|utc|gmt)?[+-]\d\d:?(?:\d\d)?|z|utc|gmt)\s*$"
# Many zones share their offsets and their summer time. These are tried first, as the best known of each family.
_USUAL_ZONES = (
    *(f"Europe/{city}" for city in ("Berlin", "London", "Athens")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    "Australia/Sydney",
    "Pacific/Auckland",
)


def zone_of_text(text: pa.Array, order: DateOrder) -> str:
    """The zone in which each of these times has the offset that it is written with, or OWN_CLOCK."""
    offsets = offsets_of(text)
    return OWN_CLOCK if np.isnat(offsets).all() else zone_with(to_dates(text, order), offsets)


def offsets_of(text: pa.Array) -> np.ndarray:
    """How far each written time is ahead of UTC, with NaT where it does not say."""
    # Finding a match is several times quicker than extracting it, and most columns have none.
    if not pc.match_substring_regex(text, _OFFSET).true_count:
        return np.full(len(text), "NaT", dtype="timedelta64[s]")
    written = pc.dictionary_encode(pc.struct_field(pc.extract_regex(text, _OFFSET), "offset"), "encode")
    seconds = [offset and _seconds(offset) for offset in written.dictionary.to_pylist()]
    return np.array(seconds, dtype="timedelta64[s]")[written.indices.to_numpy()]


def utc_and_offsets(times: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Datetimes with a zone as times in UTC, and how far each is ahead of that."""
    instants = times.dt.tz_convert(None).to_numpy()
    return instants, times.dt.tz_localize(None).to_numpy() - instants


def _seconds(offset: str) -> int:
    digits = "".join(filter(str.isdigit, offset))
    return (int(digits[:2] or 0) * 60 + int(digits[2:] or 0)) * (-60 if "-" in offset else 60)


def zone_with(instants: np.ndarray, offsets: np.ndarray) -> str:
    """A zone that has these offsets at these UTC times: a fixed one such as "+01:00", a named one, or OWN_CLOCK."""
    known = ~np.isnat(instants)
    times, offsets = pd.DatetimeIndex(instants[known], tz=UTC), offsets[known]
    if not len(times) or np.isnat(offsets).any():
        return OWN_CLOCK
    distinct, firsts = np.unique(offsets, return_index=True)
    if len(distinct) == 1:
        return _fixed_zone(int(distinct[0] / np.timedelta64(1, "m")))
    # One time with each offset rules out most zones, before all times are converted.
    examples = list(zip(times[firsts].floor("s").to_pydatetime(), pd.to_timedelta(distinct), strict=True))
    clocks = instants[known] + offsets
    for name in _zone_names():
        zone = ZoneInfo(name)
        likely = all(time.astimezone(zone).utcoffset() == offset for time, offset in examples)
        if likely and (times.tz_convert(name).tz_localize(None) == clocks).all():
            return name
    return OWN_CLOCK


def summer_time_doubt(zone: str, instants: np.ndarray, offsets: np.ndarray) -> str:
    """A warning if training had one fixed offset, and these UTC times have that of the same place's other season."""
    if not re.fullmatch(r"UTC|[+-]\d\d:\d\d", zone):
        return ""
    trained = timedelta(seconds=_seconds(zone))
    others = np.flatnonzero((np.abs(offsets - np.timedelta64(trained)) == np.timedelta64(1, "h")) & ~np.isnat(instants))
    if not len(others):
        return ""
    time, offset = pd.Timestamp(instants[others[0]], tz=UTC).floor("s"), pd.Timedelta(offsets[others[0]])
    seasons = [time.to_pydatetime().replace(month=month, day=15) for month in (1, 7)]
    for place in map(ZoneInfo, _zone_names()):
        if time.tz_convert(place).utcoffset() == offset and trained in (
            each.astimezone(place).utcoffset() for each in seasons
        ):
            return (
                f"Training had only times in {zone}, so those in {_fixed_zone(offset // timedelta(minutes=1))} are "
                "converted to it. If they differ by summer time, their local hours are read one hour off. "
                "Train on rows of both seasons, or remove the offsets from both files."
            )
    return ""


def _zone_names() -> Iterator[str]:
    yield from _USUAL_ZONES
    yield from sorted(name for name in available_timezones() if "/" in name)


def _fixed_zone(minutes: int) -> str:
    """Spelled so that both pandas and Arrow read it."""
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"
