"""The average of many copies of the model, each fitted to a resample of the rows."""

from collections.abc import Iterator

from sklearn.ensemble import BaggingClassifier, BaggingRegressor

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.state import Search
from trynext.pipelines.parts import inner_of, split, with_final

# Averaging helps a model whose training score is ahead of its test score by this share of its error.
MIN_GAP = 0.3
_COPIES = {"tree": 20, "neighbors": 15, "unknown": 8}


def bagged(search: Search) -> Iterator[Remedy]:
    family, footing = search.family.name if search.family else "unknown", search.footing(*FOR_THE_OPTIMIZER)
    final, matrix = split(footing.estimator)[1], search.matrix
    gap = search.start.train_scores.mean() - search.start.score
    if (
        family not in _COPIES
        or gap < MIN_GAP * search.error
        or inner_of(final)
        # A bag passes no argument of `fit` on to its copies, but for the weights.
        or search.problem.params.get(type(final), {}).keys() - {"sample_weight"}
        or not (matrix and (matrix.plain or matrix.sparse))
    ):
        return
    bag = BaggingClassifier if search.classify else BaggingRegressor
    columns = {"max_features": 0.7} if family == "neighbors" and matrix.width > 3 else {}
    estimator = with_final(footing.estimator, bag(final, n_estimators=_COPIES[family], **columns))
    yield footing.then(
        f"average {_COPIES[family]} copies fitted to resampled rows", estimator, kind="ensemble", topic="bagging"
    )
