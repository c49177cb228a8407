"""Whether a regressor adds its columns' effects up, or multiplies them."""

from typing import Literal

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from trynext.models.logarithm import Logarithm
from trynext.models.losses import LogLink
from trynext.pipelines.parts import Estimator, layers


def link_of(regressor: Estimator) -> Literal["identity", "log"]:
    """A model of the target's logarithm counts as having a log link."""
    return "log" if any(_takes_logarithm(layer) for _, layer in layers(regressor)) else "identity"


def _takes_logarithm(layer: Estimator) -> bool:
    if isinstance(layer, TransformedTargetRegressor):
        return isinstance(layer.transformer, Logarithm) or layer.func in (np.log, np.log1p, np.log2, np.log10)
    if isinstance(layer, TweedieRegressor):
        return layer.link == "log" or (layer.link == "auto" and layer.power > 0)
    return isinstance(layer, PoissonRegressor | GammaRegressor | LogLink)
