"""The user's own ideas: estimators, and functions from frame to frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from trynext.advice.search.remedy import Remedy, StepKind
from trynext.advice.search.view import SearchView
from trynext.engine.setup import resolve
from trynext.errors import InputError
from trynext.models.added import Added
from trynext.models.augmented import Augmented
from trynext.models.columns import Columns
from trynext.pipelines.parts import chain, is_estimator, split, with_first


@dataclass(frozen=True)
class Distortion:
    """Marks a function that was given as `augment`."""

    function: Callable[..., Any]


def checked_candidates(candidates: Any, augment: Any) -> dict[str, Any]:
    """The `candidates` and `augment` keywords, checked, as one dict by title."""
    candidates = {} if candidates is None else candidates
    named = augment if hasattr(augment, "items") else {} if augment is None else {_title(augment): augment}
    if not all(map(callable, named.values())):
        raise InputError("augment must be a function that distorts rows, or a dict of such functions by title.")
    if not hasattr(candidates, "items"):
        raise InputError('candidates must be a dict, such as {"my idea": estimator_or_function}.')
    for name, candidate in candidates.items():
        if not (isinstance(candidate, str) or is_estimator(candidate) or callable(candidate)):
            raise InputError(
                f'The candidate "{name}" is a {type(candidate).__name__}. '
                "Give an estimator, or a function from frame to frame."
            )
    return {**candidates, **{title: Distortion(function) for title, function in named.items()}}


def _title(augment: Any) -> str:
    name = getattr(augment, "__name__", "<")
    return "Add distorted copies of the rows" + ("" if name.startswith("<") else f", made by {name}")


def as_given(search: SearchView) -> Iterator[Remedy]:
    for name, candidate in search.candidates.items():
        kind: StepKind = "more_features"
        if isinstance(candidate, Distortion):
            kind, estimator = "augment", Augmented(search.model, candidate.function, random_state=search.problem.seed)
        elif isinstance(candidate, str) or hasattr(candidate, "predict"):
            kind, estimator = "change_model", resolve(candidate, search.problem)
        else:
            step = candidate if is_estimator(candidate) else FunctionTransformer(candidate)
            estimator = with_first(search.model, "candidate", step)
        yield Remedy(kind, str(name), estimator, f"your candidate {name}", yours=True)


def prepared(search: SearchView) -> Iterator[Remedy]:
    """A bare estimator that failed on the raw table, such as on text or missing values, gets prepared columns."""
    for remedy, attempt in search.screened.items():
        bare = remedy.yours and remedy.kind == "change_model" and not split(remedy.estimator)[0]
        if bare and not (attempt.outcome.ok or attempt.outcome.skipped) and not _readable(search):
            own = search.transformers and search.matrix and search.matrix.dense_numeric
            steps = search.transformers if own else [("columns", Columns(ignore=search.problem.hidden))]
            yield replace(remedy, estimator=chain([*steps, ("model", remedy.estimator)]))


def _readable(search: SearchView) -> bool:
    raw = search.matrix_after([])
    return raw is not None and (raw.dense_numeric or raw.sparse)


def passed_through(search: SearchView) -> Iterator[Remedy]:
    """A pipeline that selects columns by name ignores a candidate's new ones, so they are joined to its output."""
    steps, final = split(search.model)
    functions: dict[str, Callable[..., Any]] = {
        str(name): each for name, each in search.candidates.items() if callable(each)
    }
    for attempt in search.leaders(lambda remedy: remedy.yours and remedy.title in functions):
        added = Added(functions[attempt.remedy.title])
        if steps and not attempt.gain.noise.any() and not attempt.gain.scores.any():
            new = search.sample_after(added)
            if new and new.train.shape[1]:
                both = FeatureUnion([("own", chain(steps)), ("new", chain([("added", added), ("columns", Columns())]))])
                yield replace(attempt.remedy, estimator=chain([("features", both), ("model", final)]))
