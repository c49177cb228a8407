"""Models that forecast from the target's own past."""

from trynext.models.forecasting.base import InTime
from trynext.models.forecasting.forecaster import Forecaster
from trynext.models.forecasting.naive import Naive
from trynext.models.forecasting.nested import forecasters, forecasts, observe

__all__ = ["Forecaster", "InTime", "Naive", "forecasters", "forecasts", "observe"]
