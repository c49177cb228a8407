"""Linear and logistic regression on data that no machine holds, fitted exactly from sums over partitions."""

from trynext.tasks.map_reduce.fit import map_reduce
from trynext.tasks.map_reduce.result import MapReduced

__all__ = ["MapReduced", "map_reduce"]
