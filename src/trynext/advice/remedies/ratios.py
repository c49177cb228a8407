"""Ratios and differences of columns."""

from collections.abc import Iterator

from sklearn.compose import ColumnTransformer

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.state import Search
from trynext.display.words import listing
from trynext.engine.sampling import transform_sample
from trynext.introspection.networks import needs_its_columns
from trynext.models.ratios import Ratios
from trynext.pipelines.parts import is_familiar, parts, with_first


def with_ratios(search: Search) -> Iterator[Remedy]:
    frame = search.problem.frame
    if frame is None or sum(dtype.kind in "iuf" for dtype in frame.dtypes) < 2:
        return
    ratios = Ratios(ignore=search.problem.hidden)
    prepared = transform_sample(search.problem, [ratios])
    if prepared is None or not (names := prepared.steps[0].names()):
        return
    # Each fit picks its own pairs from its own rows, so the title can only give examples.
    words = f"add ratios and differences, such as {listing(names[:2])}"
    footing = search.footing(*FOR_THE_OPTIMIZER, "regularize_more", "regularize_less", "ensemble")
    if _takes_new_columns(footing):
        yield footing.then(words, with_first(footing.estimator, "ratios", ratios), kind="more_features", topic="ratios")
    for attempt in search.leaders(lambda remedy: remedy.rival)[:2]:
        if _takes_new_columns(attempt.remedy):
            yield attempt.remedy.then("with ratios of columns", with_first(attempt.remedy.estimator, "ratios", ratios))


def _takes_new_columns(remedy: Remedy) -> bool:
    blocked = any(isinstance(part, ColumnTransformer | Ratios) for part in parts(remedy.estimator))
    return is_familiar(remedy.estimator) and not (blocked or needs_its_columns(remedy.estimator))
