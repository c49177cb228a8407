"""Strange rows, and the columns that make them so."""

from trynext.tasks.anomalies.fit import anomalies
from trynext.tasks.anomalies.result import Anomalies

__all__ = ["Anomalies", "anomalies"]
