"""What is particular to data in time: the season, the naive baselines, and error as time passes."""

from trynext.analyses.timeline.frequency import Frequency, frequency_of
from trynext.analyses.timeline.in_advance import Assumptions
from trynext.analyses.timeline.result import Timeline, not_a_forecast, timeline

__all__ = ["Assumptions", "Frequency", "Timeline", "frequency_of", "not_a_forecast", "timeline"]
