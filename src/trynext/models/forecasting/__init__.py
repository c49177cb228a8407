"""Models that forecast from the target's own past."""

from trynext.models.forecasting.base import InTime
from trynext.models.forecasting.forecaster import Forecaster
from trynext.models.forecasting.naive import Naive

__all__ = ["Forecaster", "InTime", "Naive"]
