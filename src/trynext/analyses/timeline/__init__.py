"""What is particular to data in time: the season, the naive baselines, and error as time passes."""

from trynext.analyses.timeline.in_advance import Assumptions
from trynext.analyses.timeline.result import NOT_A_FORECAST, Timeline, timeline
from trynext.analyses.timeline.rhythm import Rhythm, rhythm_of

__all__ = ["NOT_A_FORECAST", "Assumptions", "Rhythm", "Timeline", "rhythm_of", "timeline"]
