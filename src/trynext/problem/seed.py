"""One meaning of `random_state` for every call."""

from numbers import Integral
from typing import Any


def seed_of(random_state: Any) -> int:
    """None means 0, so that every result can be repeated."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0) % 2**32
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))
