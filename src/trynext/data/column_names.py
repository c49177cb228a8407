"""What a column's name says about its role. Values alone cannot tell a person from a city, or a date from an age."""

import re
from typing import Any

_INDIVIDUALS = frozenset(
    """account animal athlete author borrower child client customer device driver employee entity family group
    household individual machine member participant patient person player pid respondent sensor serial session
    speaker student subj subject uid unit user userid vehicle visitor worker writer""".split()  # noqa: SIM905
)
_LABELS = frozenset("code id idx index key name no nr num number uuid".split())  # noqa: SIM905
# Categories that a model should learn, since new rows have the same levels.
_ORDINARY = frozenset(
    """age area brand category channel city class country county department district industry item job language
    location make model neighborhood neighbourhood occupation postal postcode product province region segment shop sku
    state store town type zip zipcode zone""".split()  # noqa: SIM905
)
_MOMENTS = frozenset("date datetime epoch period step t tick time timestamp timestep ts".split())  # noqa: SIM905
_CALENDAR = frozenset("day hour minute month quarter week year yr".split())  # noqa: SIM905
_LENGTHS_OF_TIME = frozenset({"days", "duration", "hours", "minutes", "seconds", "time"})
_BIRTH = frozenset({"birth", "birthdate", "birthday", "born", "dob"})


def name_words(name: Any) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", str(name))]


def names_individuals(name: Any) -> bool:
    """As in "patient", "deviceId" or "nr", but not "patient_age" or "region_id"."""
    words = name_words(name)
    if not words or names_ordinary(name) or names_time(name):
        return False
    return words[-1] in ("id", "nr", "uuid") or (
        words[0] in _INDIVIDUALS and all(word in _INDIVIDUALS | _LABELS for word in words)
    )


def names_ordinary(name: Any) -> bool:
    return not _ORDINARY.isdisjoint(name_words(name))


def names_time(name: Any) -> bool:
    """As in "day", "week_no" or "order_date", but not "hours_per_week" or "Year_Built"."""
    words = [word for word in name_words(name) if word not in _LABELS]
    if not words or names_birth(name):
        return False
    return all(word in _MOMENTS | _CALENDAR for word in words) or words[-1] in ("date", "datetime", "timestamp", "ts")


def names_time_or_duration(name: Any) -> bool:
    """Whether a name for a time is also one for a length of time, as "time" is and "date" and "year" are not."""
    return name_words(name) in (["time"], ["t"], ["period"], ["minute"], ["hour"])


def names_duration(name: Any) -> bool:
    """As in "travel_time" or "call_duration": how long something took, however it is written."""
    return not _LENGTHS_OF_TIME.isdisjoint(name_words(name)[-1:])


def names_birth(name: Any) -> bool:
    return not _BIRTH.isdisjoint(name_words(name))
