"""`recommend`: read the ratings, check the settings, and fit."""

from collections.abc import Hashable
from typing import Any

from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.options import seed_of
from trynext.tasks.recommend.intake import read_ratings, titles_of
from trynext.tasks.recommend.result import Recommendations
from trynext.tasks.recommend.training import TrainingSettings

# Memory for the normal equations grows with the square of the factors, and passes 1 GB beyond this.
MOST_FACTORS = 64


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
    intake = read_ratings(ratings, {"user": user, "item": item, "rating": rating, "time": time})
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
    return Recommendations(
        intake, names, TrainingSettings(factors and int(factors), regularization, liked, random_state)
    )
