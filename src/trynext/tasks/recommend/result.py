"""The `recommend` call and its result."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.frames import Features
from trynext.display.blocks import Page
from trynext.display.result import Result
from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.seed import seed_of
from trynext.tasks.recommend.evaluation import Evaluation, evaluate
from trynext.tasks.recommend.intake import Intake, take_in, titles_of
from trynext.tasks.recommend.model import RatingModel, Recommender
from trynext.tasks.recommend.training import Settings, Training

# Memory for the normal equations grows with the square of the factors, and passes 1 GB beyond this.
MOST_FACTORS = 64


class Recommendations(Result):
    """A fitted recommender. Ranking, curves and the evaluation are computed when first used.

    Attributes
    ----------
    rows, users, items : int
        How many ratings, users and items were learned from.
    incomplete, repeated : int
        How many rows were set aside, for a missing value or for repeating a user and item.
    columns : dict
        The column used for each of "user", "item", "rating" and "time".
    scale, liked
        The lowest and highest rating, and the lowest that counts as liking an item.
    factors, regularization
        The number of latent factors, and the penalty on them.
    factor_curve, regularization_curve : DataFrame
        Training and validation RMSE against each of those.
    """

    exported = (
        "rows", "users", "items", "columns", "scale", "liked", "incomplete", "repeated", "in_time",
        "factors", "regularization", "evaluation", "factor_curve", "regularization_curve",
    )  # fmt: skip

    def __init__(self, intake: Intake, titles: np.ndarray | None, settings: Settings) -> None:
        self.training = Training(intake.ratings, settings)
        taste = self.training.taste
        names = np.array([intake.columns["user"], intake.columns["item"]], dtype=object)
        self._rater = RatingModel(taste, intake.users, intake.items, titles, names)
        self.rows, (self.users, self.items) = len(intake.ratings), intake.ratings.shape
        self.columns, self.incomplete, self.repeated = intake.columns, intake.incomplete, intake.repeated
        self._times = intake.times
        self.scale, self.liked = (taste.lowest, taste.highest), settings.liked
        self.factors, self.regularization = taste.factors, settings.regularization or taste.regularization

    def predict(self, users: Any, items: Any) -> np.ndarray:
        """The rating of each pair, within the scale. `users` may be a new person's ratings as {item: rating}."""
        return self._rater.predict(users, items)

    def top(self, user: Any, n: int = 10) -> pd.DataFrame:
        """The best items that `user` has not rated. `user` is an id, or a new person's ratings as {item: rating}."""
        return self.model.top(user, n)

    def top_for_all(self, n: int = 10) -> pd.DataFrame:
        """Every known user's list, as rows of `user`, `rank`, `item` and `score`."""
        return self.model.top_for_all(n)

    def similar(self, item: Any, n: int = 10) -> pd.DataFrame:
        """The items most like `item`, which is an id or a title."""
        return self.model.similar(item, n)

    @cached_property
    def model(self) -> Recommender:
        """All that `predict`, `top` and `similar` need, in the form that `trynext.save_model` saves."""
        nobody = sparse.csr_array((1, self.items), dtype=np.float32)
        rated = sparse.vstack([self.training.ratings.matrix(), nobody], format="csr")
        return Recommender(**vars(self._rater), ranker=self.training.ranker, rated=rated, cut=self.training.cut)

    @cached_property
    def measured(self) -> Evaluation:
        return evaluate(self.training.ratings, self.training.settings, self._times)

    @property
    def in_time(self) -> bool:
        """Whether the evaluation is on the latest ratings, and not on random ones."""
        return self.measured.in_time

    @property
    def evaluation(self) -> pd.DataFrame:
        """Held-out figures beside the baselines: `job`, `model`, `metric`, `value`, `low` and `high`."""
        return self.measured.table

    @property
    def factor_curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.training.search.tried, columns=["factors", "train", "validation"])

    @property
    def regularization_curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.training.by_regularization, columns=["regularization", "train", "validation"])

    def page(self) -> Page:
        from trynext.tasks.recommend.report import page

        return page(self)


@with_shared_parameters
def recommend(
    ratings: Features,
    *,
    user: Hashable = None,
    item: Hashable = None,
    rating: Hashable = None,
    time: Hashable = None,
    titles: Any = None,
    factors: int | None = None,
    regularization: float | None = None,
    liked: float | None = None,
    random_state: Any = 0,
) -> Recommendations:
    """Learn to predict ratings and to rank items, from a table with a row for each rating.

    Parameters
    ----------
    ratings : frame or array
        The user, the item and the rating of each row.
    user, item : column name, optional
        Needed only if the columns have unusual names.
    rating : column name or False, optional
        Needed only if the column has an unusual name. False says that the rows are purchases or views.
    time : column name or False, optional
        When each rating was given. The latest ratings are then the ones held out. By default such a column is looked
        for. False holds out random ratings.
    titles : mapping or frame, optional
        Each item's title, by its id.
    factors : int, optional
        The number of latent factors, up to 64. By default it is chosen on validation ratings.
    regularization : float, optional
        The penalty on the factors. By default it is learned from the ratings.
    liked : float, optional
        The lowest rating that counts as liking an item. By default, the first at or above the mean.

    Returns
    -------
    Recommendations
        It predicts ratings, lists items for a user, finds similar items, and compares itself with baselines.

    Examples
    --------
    >>> import pandas as pd, trynext
    >>> rows = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(30) for i in range(12) if (u + i) % 5]
    >>> result = trynext.recommend(pd.DataFrame(rows, columns=["user", "item", "rating"]))
    >>> result.predict(0, [10, 5]).round().tolist()
    [5.0, 1.0]
    """
    random_state = seed_of(random_state)
    intake = take_in(ratings, {"user": user, "item": item, "rating": rating, "time": time})
    values, most = intake.ratings.values, min(MOST_FACTORS, min(intake.ratings.shape) - 1)
    if factors is not None and factors not in range(most + 1):
        raise InputError(f"Cannot fit {factors} factors to these ratings. Give 0 to {most}, or leave it to be chosen.")
    if regularization is not None and not 0.01 <= regularization <= 1e6:
        raise InputError(f"Cannot use a regularization of {regularization}. Give 0.01 to 1e6, or leave it out.")
    if liked is None:
        liked = float(values[values >= min(values.mean(), values.max())].min())
    elif not liked <= values.max():
        raise InputError(f"No rating is as high as {liked:g}. Use {keyword('liked', float(values.max()))} or less.")
    names = None if titles is None else titles_of(intake.items, titles, intake.columns["item"])
    return Recommendations(intake, names, Settings(factors and int(factors), regularization, liked, random_state))
