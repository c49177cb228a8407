"""Training without the rows that mislead: wild values, and labels that are probably wrong."""

from collections.abc import Iterable, Iterator

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Attempt, Remedy
from trynext.advice.search.view import SearchView
from trynext.analyses.errors.outliers import find_outliers
from trynext.analyses.errors.references import References
from trynext.analyses.errors.trimming import minds_outliers, trimmings
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.models.suspects import WithoutSuspects
from trynext.models.trimming import FAR_OUT, WithoutOutliers
from trynext.pipelines.parts import layers


def _has(search: SearchView, wrapper: type) -> bool:
    return any(isinstance(layer, wrapper) for _, layer in layers(search.model))


def _best_first(attempts: Iterable[Attempt]) -> list[Outcome]:
    return sorted((each.outcome for each in attempts if each.outcome.ok), key=lambda each: -each.score)


def without_outliers(search: SearchView) -> Iterator[Remedy]:
    if _has(search, WithoutOutliers):
        return
    if find_outliers(search.problem, search.out_of_fold, minds_outliers(search.model)).finding:
        base = search.base_remedy(*FOR_THE_OPTIMIZER)
        for rows, _, estimator in trimmings(search.problem, base.estimator, reaches=(FAR_OUT,)):
            yield base.then(f"train without the {rows}", estimator, kind="fix_labels", topic="leaving out outliers")


def without_suspects(search: SearchView) -> Iterator[Remedy]:
    """The best model confirmed so far decides which labels look wrong."""
    if not search.classify or search.out_of_fold is None or forecasts(search.model) or _has(search, WithoutSuspects):
        return
    rivals = _best_first(search.confirmed.values())
    judges = [
        each
        for each in (search.start, *rivals)
        if hasattr(each.trial.estimator, "predict_proba") and not forecasts(each.trial.estimator)
    ]
    references = References(search.problem, rivals or _best_first(search.screened.values()))
    if judges and references.labels(search.out_of_fold).finding:
        base, judge = search.base_remedy(*FOR_THE_OPTIMIZER), max(judges, key=lambda each: each.score).trial.estimator
        yield base.then(
            "train without the rows whose labels look wrong",
            WithoutSuspects(base.estimator, judge),
            kind="fix_labels",
            topic="leaving out suspect labels",
        )
