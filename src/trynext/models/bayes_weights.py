"""Word weights that know the classes, after Wang and Manning's NBSVM."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.base import NeedsTarget, TakesSparse


class BayesWeights(OneToOneFeatureMixin, TransformerMixin, NeedsTarget, TakesSparse):
    """Scale each column by how well its presence tells the classes apart, and then each row to length one.

    A linear model that follows is then penalized less for using the words that naive Bayes finds telling.

    Attributes
    ----------
    weights_ : array
        Each column's scale: the square root of its largest log ratio between two classes.

    Examples
    --------
    >>> from trynext.models import BayesWeights
    >>> BayesWeights().fit([[1, 1, 0], [0, 1, 1]], ["spam", "ham"]).weights_.round(2)
    array([0.83, 0.  , 0.83])
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr")
        log_probabilities = MultinomialNB().fit(X != 0, y).feature_log_prob_
        # Scaling a column by s divides its L2 penalty by s², so the root makes the penalty ∝ 1 / the log ratio.
        self.weights_ = np.sqrt(np.ptp(log_probabilities, axis=0))
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=float, copy=True, reset=False)
        if sparse.issparse(X):
            X.data *= self.weights_[X.indices]
        else:
            X *= self.weights_
        return normalize(X, copy=False)
