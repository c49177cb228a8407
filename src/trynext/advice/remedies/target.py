"""A transformed target, for quantities with a long upper tail."""

from collections.abc import Iterator

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.state import Search
from trynext.models.forecasting import forecasts
from trynext.models.logarithm import Logarithm
from trynext.pipelines.parts import layers, with_wrapper

MIN_SKEWNESS = 0.7


def _on_logs(search: Search, remedy: Remedy) -> Iterator[Remedy]:
    values = search.problem.target.values
    if search.classify or values.min() < 0 or np.mean((values - values.mean()) ** 3) < MIN_SKEWNESS * values.std() ** 3:
        return
    if forecasts(remedy.estimator) or any(
        isinstance(layer, TransformedTargetRegressor) and not isinstance(layer.transformer, StandardScaler)
        for _, layer in layers(remedy.estimator)
    ):
        return
    logarithm = Logarithm(0.0 if values.min() > 0 else 1.0)
    logged = with_wrapper(remedy.estimator, TransformedTargetRegressor, transformer=logarithm, check_inverse=False)
    yield remedy.then("predict the logarithm of the target", logged)


def transformed(search: Search) -> Iterator[Remedy]:
    for remedy in _on_logs(search, search.footing(*FOR_THE_OPTIMIZER)):
        yield Remedy("transform_target", remedy.title, remedy.estimator, "a transformed target")


def for_leaders(search: Search) -> Iterator[Remedy]:
    """The best rivals, and the best model of the user's family, may each do better still on logarithms."""
    # A rival that is only the user's model with other settings would repeat `own`.
    rivals = search.leaders(lambda remedy: remedy.rival and remedy.topic != "tuning")
    own = search.leaders(lambda remedy: not remedy.rival and search.keeps_model(remedy) and not remedy.yours)
    for attempt in (*rivals[:3], *own[:1]):
        yield from _on_logs(search, attempt.remedy)
