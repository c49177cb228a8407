"""Collaborative filtering from rows of user, item and rating."""

from trynext.tasks.recommend.result import Recommendations, recommend

__all__ = ["Recommendations", "recommend"]
