"""What is particular to data in time: the season, the naive baselines, and error as time passes."""

from trynext.analyses.timeline.frequency import Frequency, rhythm_of
from trynext.analyses.timeline.in_advance import Assumptions
from trynext.analyses.timeline.result import NOT_A_FORECAST, Timeline, timeline

__all__ = ["NOT_A_FORECAST", "Assumptions", "Frequency", "Timeline", "rhythm_of", "timeline"]
