"""Fewer features, for a model that is distracted by them."""

from collections.abc import Iterator

from sklearn.decomposition import PCA

from trynext.advice.remedies.optimizer import scaler_for
from trynext.advice.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search import Search
from trynext.display.words import count, listing
from trynext.models.blank import Blank
from trynext.models.relevance import Strongest
from trynext.models.structure import with_first, with_last

MIN_COLUMNS = 4


def fewer_features(search: Search) -> Iterator[Remedy]:
    footing, matrix = search.footing(*FOR_THE_OPTIMIZER), search.matrix
    if matrix is None or matrix.width < MIN_COLUMNS or not (matrix.plain or matrix.sparse):
        return
    slow = search.family is None or search.family.complexity >= 3
    for size in sorted({max(2, matrix.width // share) for share in ((3,) if slow else (2, 5, 20))}):
        estimator = with_last(footing.estimator, ("strongest", Strongest(size)))
        yield footing.then(
            f"keep the {count(size, 'strongest column')}", estimator, kind="fewer_features", topic="fewer columns"
        )
    if matrix.plain and (search.family is None or search.family.needs_scaling):
        estimator = with_last(footing.estimator, *scaler_for(search, footing), ("pca", PCA(0.9)))
        yield footing.then(
            "keep principal components for 90% of the variance", estimator, kind="fewer_features", topic="PCA"
        )


def without_ids(search: Search) -> Iterator[Remedy]:
    if search.id_columns:
        estimator = with_first(search.model, "without_ids", Blank(list(search.id_columns)))
        yield Remedy("drop_columns", f"Drop {listing(search.id_columns)}", estimator, "dropping id columns")
