"""A few components in place of many columns."""

from trynext.tasks.reduce.fit import reduce
from trynext.tasks.reduce.result import Reduction

__all__ = ["Reduction", "reduce"]
