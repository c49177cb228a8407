"""Decides each row by what its mistakes would cost."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from trynext.data.frames import Features
from trynext.pipelines.wrapper import AroundPipeline, Wrapper
from trynext.problem.metrics.row_costs import Price, cost_matrices, least_cost


class LeastCost(AroundPipeline, Wrapper):
    """Answer the class whose expected cost is least, where a cost may come from a column.

    Parameters
    ----------
    estimator : classifier
        A model with `predict_proba`. A copy is fitted, and kept as `estimator_`.
    costs : list of (true class, predicted class, amount, column)
        Each mistake costs its amount, times the row's value in the column unless that is None. Any other costs 1.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.dummy import DummyClassifier
    >>> from trynext.models import LeastCost
    >>> loans = pd.DataFrame({"size": [1, 2, 500, 900]})
    >>> model = LeastCost(DummyClassifier(), [("bad", "good", 1, "size"), ("good", "bad", 50, None)])
    >>> model.fit(loans, ["good", "bad", "good", "good"]).predict(loans).tolist()
    ['good', 'good', 'bad', 'bad']
    """

    def __init__(self, estimator: Any, costs: Sequence[tuple[Any, Any, float, Any]] = ()) -> None:
        self.estimator = estimator
        self.costs = costs

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        self.estimator_ = clone(self.estimator).fit(X, y, **arguments)
        return self

    def predict(self, X: Features) -> np.ndarray:
        probabilities = self.predict_proba(X)
        places = {label: place for place, label in enumerate(np.asarray(self.classes_).tolist())}
        # A rare class may be absent from the training rows.
        prices = [
            Price(places[true], places[predicted], amount, column)
            for true, predicted, amount, column in self.costs
            if true in places and predicted in places
        ]
        return np.asarray(self.classes_)[
            least_cost(probabilities, cost_matrices(prices, len(places), X, len(probabilities)))
        ]
