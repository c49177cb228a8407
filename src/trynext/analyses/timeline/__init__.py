"""What is particular to data in time: the season, the naive baselines, and error as time passes."""

from trynext.analyses.timeline.result import Timeline, timeline
from trynext.analyses.timeline.rhythm import Rhythm, rhythm_of

__all__ = ["Rhythm", "Timeline", "rhythm_of", "timeline"]
