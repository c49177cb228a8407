"""Why a model does worse on later rows: a broken column, other rows, another mix of classes, or a new rule."""

from trynext.analyses.mismatch.analysis import find_mismatch
from trynext.analyses.mismatch.result import Mismatch
from trynext.analyses.mismatch.sample import Sample

__all__ = ["Mismatch", "Sample", "find_mismatch"]
