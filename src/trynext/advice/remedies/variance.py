"""Remedies for a model that follows noise: fewer features, and bagging."""

from collections.abc import Iterator

from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, BaggingRegressor

from trynext.advice.remedies.optimizer import scaler_for
from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.view import SearchView
from trynext.display.words import count, listing
from trynext.introspection.networks import needs_its_columns
from trynext.models.blank import Blank
from trynext.models.relevance import Strongest
from trynext.pipelines.parts import inner_of, split, with_final, with_first, with_last

MIN_COLUMNS = 4
# The spread of a constant column is not always exactly zero, because of rounding.
_CONSTANT = 1e-12


def fewer_features(search: SearchView) -> Iterator[Remedy]:
    base, matrix = search.base_remedy(*FOR_THE_OPTIMIZER), search.matrix
    if matrix is None or not (matrix.dense_numeric or matrix.sparse) or needs_its_columns(search.model):
        return
    # Constant columns, such as those of a closed leak, tell the model nothing, so dropping them would change nothing.
    width = matrix.width if matrix.spreads is None else int((matrix.spreads > _CONSTANT).sum())
    if width < MIN_COLUMNS:
        return
    slow = search.family is None or search.family.complexity >= 3
    # Encoding can make more columns than the table has, and the title must not seem to keep all of the table's.
    among = "" if matrix.width == len(search.problem.columns) else f" of the {matrix.width:,} that reach the model"
    for size in sorted({max(2, width // share) for share in ((3,) if slow else (2, 5, 20))}):
        estimator = with_last(base.estimator, ("strongest", Strongest(size)))
        words = f"keep the {count(size, 'strongest column')}{among}"
        yield base.then(words, estimator, kind="fewer_features", topic="fewer columns")
    if matrix.dense_numeric and (search.family is None or search.family.needs_scaling):
        pca = "pca", PCA(0.9)
        if _drops_a_component(search, pca, width):
            estimator = with_last(base.estimator, *scaler_for(search, base), pca)
            words = "keep principal components for 90% of the variance"
            yield base.then(words, estimator, kind="fewer_features", topic="PCA")


def _drops_a_component(search: SearchView, pca: tuple[str, PCA], width: int) -> bool:
    """If every component is needed, they are only the same columns, rotated."""
    # The last component has at most an equal share of the variance.
    if 1 / width < 1 - pca[1].n_components:
        return True
    reduced = search.matrix_after([*search.transformers, *scaler_for(search), pca])
    return reduced is not None and reduced.width < width


def without_ids(search: SearchView) -> Iterator[Remedy]:
    if search.id_columns:
        estimator = with_first(search.model, "without_ids", Blank(list(search.id_columns)))
        yield Remedy("drop_columns", f"Drop {listing(search.id_columns)}", estimator, "dropping id columns")


# Averaging helps a model whose training score is ahead of its test score by this share of its error.
MIN_GAP = 0.3
_COPIES = {"tree": 20, "unknown": 8}


def bagged(search: SearchView) -> Iterator[Remedy]:
    """The average of many copies of the model, each fitted to a resample of the rows."""
    family, base = search.family_name, search.base_remedy(*FOR_THE_OPTIMIZER)
    final, matrix = split(base.estimator)[1], search.matrix
    if (
        family not in _COPIES
        or search.train_gap < MIN_GAP * search.error
        or inner_of(final)
        # A bag passes no argument of `fit` on to its copies, but for the weights.
        or search.problem.params.get(type(final), {}).keys() - {"sample_weight"}
        or not (matrix and (matrix.dense_numeric or matrix.sparse))
    ):
        return
    bag = BaggingClassifier if search.classify else BaggingRegressor
    estimator = with_final(base.estimator, bag(final, n_estimators=_COPIES[family]))
    yield base.then(
        f"average {_COPIES[family]} copies fitted to resampled rows", estimator, kind="ensemble", topic="bagging"
    )
