"""The keywords that every supervised call shares."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal, TypeAlias, TypedDict

Task: TypeAlias = Literal["classification", "regression"]


class Options(TypedDict, total=False):
    """`groups`, `time`, `series`, `sample_weight` and `exposure` take one value a row, or a column's name."""

    scoring: Any
    cv: Any
    groups: Any
    time: Any
    horizon: Any
    series: Any
    sample_weight: Any
    exposure: Any
    positive: Any
    task: Task | None
    params: Mapping[str, Any] | None
    random_state: Any
    n_jobs: int | None
    client: Any
    fit_timeout: float | None
    store: Any
    note: str | None


def seed_of(random_state: Any) -> int:
    """None means 0, so that every result can be repeated."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0) % 2**32
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))
