"""Groups of similar rows, and the evidence for how many there are."""

from trynext.tasks.cluster.fit import cluster
from trynext.tasks.cluster.result import Clustering

__all__ = ["Clustering", "cluster"]
