"""What a better model uses and the user's does not: curves, interactions and unused columns."""

from trynext.analyses.missed.analysis import what_is_missed
from trynext.analyses.missed.result import Missed

__all__ = ["Missed", "what_is_missed"]
