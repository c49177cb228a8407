"""Collaborative filtering from rows of user, item and rating."""

from trynext.tasks.recommend.fit import recommend
from trynext.tasks.recommend.result import Recommendations

__all__ = ["Recommendations", "recommend"]
