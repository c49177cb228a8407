"""A logarithm of the target that cannot blow up on the way back."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

# A small overshoot in logarithms is a huge one in the target, so predictions stop at this multiple of its maximum.
HEADROOM = 1.2


class Logarithm(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Take the logarithm of a target, as the `transformer` of a `TransformedTargetRegressor`.

    The inverse stays between 0 and 1.2 times the highest training value.

    Parameters
    ----------
    shift : float, default 1
        Added to each value first, so that zero has a logarithm.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import Logarithm
    >>> Logarithm().fit([[0], [100]]).inverse_transform(np.array([[50.0]]))
    array([[120.]])
    """

    def __init__(self, shift: float = 1.0) -> None:
        self.shift = shift

    def fit(self, X: Any, y: Any = None) -> Self:
        values = validate_data(self, X, dtype=float, ensure_non_negative=True)
        self.highest_ = np.log(HEADROOM * values.max(axis=0) + self.shift)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.log(validate_data(self, X, dtype=(np.float64, np.float32), reset=False) + self.shift)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(np.exp(np.minimum(X, self.highest_)) - self.shift, 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
