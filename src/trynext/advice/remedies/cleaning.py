"""Training without the rows that mislead: wild values, and labels that are probably wrong."""

from collections.abc import Iterator

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.state import Search
from trynext.analyses.errors.outliers import find_outliers
from trynext.analyses.errors.references import References
from trynext.analyses.errors.trimming import minds_outliers, trimmings
from trynext.models.forecasting import forecasts
from trynext.models.suspects import WithoutSuspects
from trynext.models.trimming import FAR_OUT, WithoutOutliers
from trynext.pipelines.parts import layers


def _has(search: Search, wrapper: type) -> bool:
    return any(isinstance(layer, wrapper) for _, layer in layers(search.model))


def without_outliers(search: Search) -> Iterator[Remedy]:
    if _has(search, WithoutOutliers):
        return
    if find_outliers(search.problem, search.tested, minds_outliers(search.model)).finding:
        footing = search.footing(*FOR_THE_OPTIMIZER)
        for rows, _, estimator in trimmings(search.problem, footing.estimator, reaches=(FAR_OUT,)):
            yield footing.then(f"train without the {rows}", estimator, kind="fix_labels", topic="leaving out outliers")


def without_suspects(search: Search) -> Iterator[Remedy]:
    """The judge is the best of the rivals that are confirmed so far."""
    if not search.classify or search.tested is None or forecasts(search.model) or _has(search, WithoutSuspects):
        return
    confirmed = sorted(
        (each.outcome for each in search.finals.values() if each.outcome.ok), key=lambda each: -each.score
    )
    judges = [
        each
        for each in (search.start, *confirmed)
        if hasattr(each.trial.estimator, "predict_proba") and not forecasts(each.trial.estimator)
    ]
    if judges and References(search.problem, confirmed).labels(search.tested).finding:
        footing, judge = search.footing(*FOR_THE_OPTIMIZER), max(judges, key=lambda each: each.score).trial.estimator
        yield footing.then(
            "train without the rows whose labels look wrong",
            WithoutSuspects(footing.estimator, judge),
            kind="fix_labels",
            topic="leaving out suspect labels",
        )
