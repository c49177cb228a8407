"""Fewer features, for a model that is distracted by them."""

from collections.abc import Iterator

from sklearn.decomposition import PCA

from trynext.advice.remedies.optimizer import scaler_for
from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.state import Search
from trynext.display.words import count, listing
from trynext.introspection.networks import needs_its_columns
from trynext.models.blank import Blank
from trynext.models.relevance import Strongest
from trynext.pipelines.parts import with_first, with_last

MIN_COLUMNS = 4
# The spread of a constant column is not always exactly zero, because of rounding.
_CONSTANT = 1e-12


def fewer_features(search: Search) -> Iterator[Remedy]:
    footing, matrix = search.footing(*FOR_THE_OPTIMIZER), search.matrix
    if matrix is None or not (matrix.plain or matrix.sparse) or needs_its_columns(search.model):
        return
    # Constant columns, such as those of a closed leak, tell the model nothing, so dropping them would change nothing.
    width = matrix.width if matrix.spreads is None else int((matrix.spreads > _CONSTANT).sum())
    if width < MIN_COLUMNS:
        return
    slow = search.family is None or search.family.complexity >= 3
    # Encoding can make more columns than the table has, and the title must not seem to keep all of the table's.
    among = "" if matrix.width == len(search.problem.columns) else f" of the {matrix.width:,} that reach the model"
    for size in sorted({max(2, width // share) for share in ((3,) if slow else (2, 5, 20))}):
        estimator = with_last(footing.estimator, ("strongest", Strongest(size)))
        words = f"keep the {count(size, 'strongest column')}{among}"
        yield footing.then(words, estimator, kind="fewer_features", topic="fewer columns")
    if matrix.plain and (search.family is None or search.family.needs_scaling):
        pca = "pca", PCA(0.9)
        if _drops_a_component(search, pca, width):
            estimator = with_last(footing.estimator, *scaler_for(search, footing), pca)
            words = "keep principal components for 90% of the variance"
            yield footing.then(words, estimator, kind="fewer_features", topic="PCA")


def _drops_a_component(search: Search, pca: tuple[str, PCA], width: int) -> bool:
    """If every component is needed, they are only the same columns, rotated."""
    # The last component has at most an equal share of the variance.
    if 1 / width < 1 - pca[1].n_components:
        return True
    reduced = search.matrix_after([*search.transformers, *scaler_for(search), pca])
    return reduced is not None and reduced.width < width


def without_ids(search: Search) -> Iterator[Remedy]:
    if search.id_columns:
        estimator = with_first(search.model, "without_ids", Blank(list(search.id_columns)))
        yield Remedy("drop_columns", f"Drop {listing(search.id_columns)}", estimator, "dropping id columns")
