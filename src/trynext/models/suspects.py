"""A wrapper that trains without the rows whose labels are probably wrong."""

from typing import Any, Self

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from trynext.data.frames import Features, take
from trynext.models.base import fitted_to_rows
from trynext.models.labels import sorted_probabilities
from trynext.pipelines.wrapper import Wrapper

FOLDS = 3
# The judge's least confident rows, this share of all, are never suspects. A rank needs no calibrated probabilities.
UNSURE = 0.1
# If this share of a class looks suspect, the judge has failed to learn that class, and all its rows are kept.
MOST_OF_A_CLASS = 0.5


class WithoutSuspects(Wrapper):
    """Fit a classifier without the training rows whose labels are probably wrong.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    judge : classifier with probabilities
        It is cross-validated on the training rows. A row is suspect if the judge confidently predicts another class.

    Attributes
    ----------
    suspects_ : array
        The positions of the rows that were left out.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from trynext.models import WithoutSuspects
    >>> X, y = [[0]] * 15 + [[9]] * 15, [1] + [0] * 14 + [1] * 15
    >>> WithoutSuspects(GaussianNB(), judge=LogisticRegression()).fit(X, y).suspects_.tolist()
    [0]
    """

    def __init__(self, estimator: Any, judge: Any) -> None:
        self.estimator = estimator
        self.judge = judge

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        X, y = indexable(X, column_or_1d(y, warn=True))
        check_classification_targets(y)
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        suspect = np.zeros(len(y), dtype=bool)
        if len(counts) > 1 and counts.min() >= FOLDS:
            folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
            # `cross_val_predict` would recode the labels, which a judge's settings may name.
            probabilities = np.zeros((len(y), len(counts)))
            for train, test in folds.split(codes, codes):
                probabilities[test] = sorted_probabilities(fitted_to_rows(self.judge, X, y, train, {}), take(X, test))
            sure = probabilities.max(axis=1) >= np.quantile(probabilities.max(axis=1), UNSURE)
            suspect = sure & (probabilities.argmax(axis=1) != codes)
            suspect &= (np.bincount(codes, suspect) < MOST_OF_A_CLASS * counts)[codes]
        self.suspects_, kept = np.flatnonzero(suspect), np.flatnonzero(~suspect)
        self.estimator_ = fitted_to_rows(self.estimator, X, y, kept, arguments)
        return self
