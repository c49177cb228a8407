"""Splits a model's error by cause.

The best remedy shows how much error can be removed. Of that, what training longer removes is optimization error, and
what a better loss or threshold removes is objective error. The rest is bias as far as the model also errs on its
training rows, and variance otherwise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trynext.advice.diagnose.untested import missing_optimizers, missing_rivals, proposed, scored
from trynext.advice.search.remedy import AGAINST_VARIANCE, BLEND, FOR_THE_OBJECTIVE, FOR_THE_OPTIMIZER, Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.advice.steps import WORTHWHILE
from trynext.introspection.families import family_of
from trynext.models.forecasting import forecasts

# A model whose training error is below this share of its test error has memorized its rows.
MEMORIZED = 0.1
# A change of objective that gives this share of the best gain explains it, even if another model gains as much.
EXPLAINS = 0.9
# A model underfits if less regularization gains more than more of it does, by this share of its bias and variance.
UNDERFITS = 0.25
# A smaller share of bias or variance is noise in the estimate.
_TRACE = 0.01
_SETTINGS = ("regularize_less", "regularize_more", *FOR_THE_OPTIMIZER)


@dataclass(frozen=True)
class ErrorDecomposition:
    """Parts of the error, in units of the score, which add up to it. A cause that was not measured is None."""

    optimization: float | None
    objective: float | None
    variance: float | None
    bias: float | None
    remaining: float


def decompose(
    search: Search, confirmed: Sequence[Attempt], converged: Attempt | None, from_rows: float
) -> ErrorDecomposition:
    """`converged` is the same model trained to the end, where it had not been. `from_rows` is what more rows gain."""

    def best_gain(attempts: Sequence[Attempt]) -> float:
        return min(search.error, max([0.0, *(attempt.corrected.value for attempt in attempts)]))

    removable = best_gain(confirmed)
    optimization = best_gain([converged] if converged else [])
    objective = min(_from_objective(search, confirmed, best_gain), removable - optimization)
    rest, remaining = removable - optimization - objective, search.error - removable
    training_error = max(search.error - search.train_gap, 0) - optimization - objective
    memorized = training_error + optimization + objective < MEMORIZED * search.error
    if search.problem.time_index or memorized:
        # The training error says little here: it is near zero, or in a time series the gap to it includes drift.
        # So variance is measured directly, as what regularizing, averaging and more rows remove.
        own = [each for each in (*confirmed, *search.leaders()) if _reduces_variance(search, each.remedy)]
        variance = min(rest, best_gain(own) + max(from_rows, 0))
    else:
        variance = rest - min(rest, max(training_error - remaining, 0))
    # Every model scores better on its training rows. If more flexibility helps most, that gap is not its problem.
    regularized = [each for remedy, each in search.screened.items() if remedy.kind == "regularize_more"]
    tighter = max([0.0, *(each.gain.value for each in regularized if each.outcome.ok)])
    freer = best_gain([each for each in confirmed if _adds_flexibility(search, each.remedy)])
    narrower = best_gain([each for each in confirmed if each.remedy.kind == "fewer_features"])
    if not memorized and freer > max(tighter + UNDERFITS * rest, EXPLAINS * narrower):
        variance = max(0, min(variance, tighter + max(from_rows, 0), rest - (freer - tighter)))
    # What only the target's past removes is missing information, however well the model fits its own rows.
    from_past = removable - best_gain([each for each in confirmed if not forecasts(each.remedy.estimator)])
    variance = min(variance, max(rest - from_past, 0))
    if min(variance, rest - variance) < _TRACE * rest:
        variance = rest if 2 * variance > rest else 0.0
    parts = {"optimization": optimization, "objective": objective, "variance": variance, "bias": rest - variance}
    measured = _measured(search)
    return ErrorDecomposition(
        **{name: size if size or measured[name] else None for name, size in parts.items()}, remaining=remaining
    )


def _measured(search: Search) -> dict[str, bool]:
    """For each cause, whether finding none of it means that there is none."""

    def retargets(remedy: Remedy) -> bool:
        return remedy.kind in FOR_THE_OBJECTIVE

    # The optimizer of a known family reports when it stops early. Any other has to be given more time to tell.
    trained_longer = scored(search, lambda remedy: remedy.kind == "train_longer")
    return {
        "optimization": bool(search.family or trained_longer) and not missing_optimizers(search),
        "objective": bool(scored(search, retargets)) or not proposed(search, retargets),
        "variance": search.train_gap < WORTHWHILE * search.error
        or bool(scored(search, lambda remedy: _reduces_variance(search, remedy))),
        "bias": not missing_rivals(search),
    }


def _adds_flexibility(search: Search, remedy: Remedy) -> bool:
    """Less regularization, or new features for a linear model. For other models, new features may cut variance."""
    bends = remedy.kind == "more_features" and search.family_name == "linear"
    return (bends or remedy.kind == "regularize_less") and search.keeps_model(remedy)


def _reduces_variance(search: Search, remedy: Remedy) -> bool:
    """Whether it regularizes or averages the start model, as a forest does a tree."""
    families = [getattr(family, "name", None) for family in (search.family, family_of(remedy.estimator))]
    own = remedy.kind in (*AGAINST_VARIANCE, *FOR_THE_OPTIMIZER) and remedy.topic != BLEND
    return own or families == ["tree", "forest"]


def _from_objective(
    search: Search, confirmed: Sequence[Attempt], best_gain: Callable[[Sequence[Attempt]], float]
) -> float:
    """The mean of what a change of objective gains when it is made first and when it is made last: a Shapley value."""
    single = [each for each in confirmed if each.remedy.topic != BLEND]
    plain = [each for each in single if not (each.remedy.kind in FOR_THE_OBJECTIVE or each.remedy.also_objective)]
    alone = [each for each in single if each not in plain and not each.remedy.also_objective]
    first, last = best_gain(alone), best_gain(single) - best_gain(plain)
    if search.problem.metric.objective:
        # Every rival has the matching loss, so what it adds when it is changed last is not measured.
        return first
    # If better settings gain as much, they are the cause: a threshold can mask a λ that is far too large.
    if best_gain([each for each in plain if each.remedy.kind in _SETTINGS]) >= EXPLAINS * first:
        return last
    return first if first >= EXPLAINS * best_gain(confirmed) else (first + last) / 2
