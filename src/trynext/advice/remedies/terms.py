"""A few readable terms for the user's own model, found anew in the training rows of each fold."""

from collections.abc import Iterator
from itertools import takewhile

from sklearn.base import clone
from sklearn.pipeline import FeatureUnion, Pipeline

from trynext.advice.remedies.hyperparameters import with_room
from trynext.advice.search.remedy import FOR_THE_OBJECTIVE, FOR_THE_OPTIMIZER, TERMS, Remedy
from trynext.advice.search.view import SearchView
from trynext.display.words import listing
from trynext.introspection.links import link_of
from trynext.introspection.networks import needs_its_columns
from trynext.models.columns import Columns
from trynext.models.forecasting import forecasts
from trynext.models.terms import Terms
from trynext.models.terms.selection import can_search
from trynext.pipelines.parts import Estimator, chain, is_search, layers, parts, with_first

# These follow any curve of one column by themselves.
_BENDING = ("tree", "forest", "boosting", "bagging")


def readable_terms(search: SearchView) -> Iterator[Remedy]:
    problem = search.problem
    base = search.base_remedy(*FOR_THE_OPTIMIZER, *FOR_THE_OBJECTIVE)
    has_terms = any(isinstance(part, Terms) for part in parts(base.estimator))
    if has_terms or not can_search(problem.frame) or needs_its_columns(base.estimator) or forecasts(base.estimator):
        return
    link = "softmax" if search.classify else link_of(base.estimator)
    terms = Terms(link=link, curves=search.family_name not in _BENDING, ignore=problem.hidden, unused=search.unused)
    if (estimator := with_terms(base.estimator, terms)) is None:
        return
    prepared = search.sample_after(terms)
    if prepared is None or not (found := prepared.steps[0]).terms_:
        return
    # Each fit finds its own terms in its own rows, so the title can only give examples.
    words = f"add up to {terms.most} readable terms, such as {found.names()[0]}"
    if search.unused:
        words += f" (they may use {listing(search.unused, 3)}, which your model leaves out)"
    yield with_room(search, base.then(words, estimator, kind="more_features", topic=TERMS, includes=(base.topic,)))


def with_terms(estimator: Estimator, terms: Terms) -> Estimator | None:
    """A copy whose model gets the terms beside its own columns, or None if they cannot be passed to it."""
    pipelines = [(prefix, layer) for prefix, layer in layers(estimator) if isinstance(layer, Pipeline)]
    steps = [step for _, pipeline in pipelines for step in pipeline.steps[:-1]]
    if not steps or isinstance(steps[0][1], Columns):
        return with_first(estimator, "terms", terms)
    # The user's own steps may pick columns by name and drop new ones, so the terms are joined to their output.
    prefix, pipeline = pipelines[0]
    outside = [layer for _, layer in takewhile(lambda each: each[1] is not pipeline, layers(estimator))]
    if type(pipeline) is not Pipeline or len(pipeline.steps) <= len(steps) or any(map(is_search, outside)):
        # Samplers and inner pipelines cannot go inside a union, and a search knows the steps by their place.
        return None
    link = terms.link if terms.link == "softmax" else link_of(pipeline)
    both = [("own", chain(steps)), ("terms", clone(terms).set_params(link=link, passthrough=False))]
    changed = chain([("features", FeatureUnion(both)), pipeline.steps[-1]])
    return clone(estimator).set_params(**{prefix.removesuffix("__"): changed}) if prefix else changed
