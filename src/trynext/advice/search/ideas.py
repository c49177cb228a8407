"""Tells which remedies are the same idea, so that a report gives each idea once."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from trynext.advice.search.remedy import ENCODER, Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.engine.trial import Outcome
from trynext.introspection.families import family_of
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator, core, is_estimator, parts

# Predictions that differ by less than this share of their spread are the same, up to a solver's tolerance.
_SAME_PREDICTIONS = 1e-3


def idea_of(search: Search, remedy: Remedy) -> Hashable:
    """Equal for all retunings of the user's model, and for all rivals of one family. Otherwise the remedy's topic."""
    if remedy.yours:
        return remedy.topic
    if remedy.topic.startswith(ENCODER):
        return ENCODER
    if _same_family(search, remedy) or remedy.kind in ("regularize_more", "regularize_less"):
        return "tuning"
    if remedy.rival and (family := family_of(remedy.estimator)):
        return family.name, forecasts(remedy.estimator)
    return remedy.topic


def _same_family(search: Search, remedy: Remedy) -> bool:
    """Whether it is a rival that only differs from the user's model in its settings or its library."""
    family = family_of(remedy.estimator)
    alike = family and search.family and family.name == search.family.name and not remedy.topic.startswith(ENCODER)
    return bool(remedy.rival and alike and forecasts(remedy.estimator) == forecasts(search.model))


def changes_of(search: Search, remedy: Remedy) -> frozenset[str]:
    """The parts that a remedy adds to the start model, and the names of the settings that it changes."""
    added = _components(remedy.estimator) - _components(search.model)
    if not search.keeps_model(remedy):
        return frozenset({*added, _component(core(remedy.estimator))})
    before, after = (core(each).get_params() for each in (search.model, remedy.estimator))
    changed = {name for name, value in after.items() if repr(value) != repr(before.get(name))}
    # Any other change, such as a setting of a transformer, is known by its topic.
    return frozenset({*added, *changed} or {remedy.topic})


def _components(estimator: Estimator) -> set[str]:
    return {_component(part) for part in parts(estimator) if is_estimator(part)}


def _component(part: Estimator) -> str:
    family = family_of(part) if core(part) is part else None
    return family.name if family else f"{type(part).__module__}.{type(part).__qualname__}"


def _simpler_forms(search: Search, attempts: Sequence[Attempt]) -> dict[Attempt, list[Attempt]]:
    """For each attempt, the others with the same model and only some of its changes."""
    changes = {each: changes_of(search, each.remedy) for each in attempts}
    models = {each: type(core(each.remedy.estimator)) for each in attempts}
    return {
        each: [other for other in attempts if models[other] is models[each] and changes[other] < changes[each]]
        for each in attempts
    }


def without_effect(search: Search, attempts: Iterable[Attempt]) -> set[Remedy]:
    """The remedies that predict what the start model does, or what a simpler form of themselves does."""
    forms = _simpler_forms(search, [each for each in attempts if each.outcome.ok and not each.remedy.yours])
    return {
        each.remedy
        for each, simpler in forms.items()
        if any(_predict_alike(each.outcome, other) for other in (each.reference, *(one.outcome for one in simpler)))
    }


def _predict_alike(one: Outcome, other: Outcome) -> bool:
    if not np.allclose(one.scores, other.scores, rtol=_SAME_PREDICTIONS):
        return False
    if one.prediction is None or other.prediction is None:
        return not one.over(other).scores.any()
    ours, theirs = (
        each.values if each.probabilities is None else each.probabilities for each in (one.prediction, other.prediction)
    )
    # The errors must agree too: a precise model can halve its error while its predictions hardly move.
    same_error = abs(one.score - other.score) <= _SAME_PREDICTIONS * other.shortfall
    return bool(same_error and np.abs(ours - theirs).max() <= _SAME_PREDICTIONS * theirs.std())


def distinct(search: Search, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The first attempt of each idea, without those whose further changes add nothing to a simpler one."""
    forms = _simpler_forms(search, [each for each in attempts if not each.remedy.yours])
    by_idea: dict[tuple[Hashable, bool], Attempt] = {}
    for each in attempts:
        if all(_adds_to(each, simpler) for simpler in forms.get(each, ())):
            by_idea.setdefault((idea_of(search, each.remedy), search.keeps_model(each.remedy)), each)
    # The same idea in another library is worth a line only if it does better than in the user's.
    return [
        each
        for (idea, keeps_model), each in by_idea.items()
        if keeps_model or (idea, True) not in by_idea or _adds_to(each, by_idea[idea, True])
    ]


def _adds_to(attempt: Attempt, simpler: Attempt) -> bool:
    added = attempt.gain - simpler.gain
    return added.value > added.error / 2


def unrelated(search: Search, attempts: Sequence[Attempt], to: Sequence[Attempt]) -> list[Attempt]:
    """The first attempt of each idea, without those that repeat an attempt in `to` or a part of one."""
    ideas = {idea_of(search, each.remedy) for each in to}
    topics = {topic for each in to for topic in (each.remedy.topic, *each.remedy.includes)}
    changes = [changes_of(search, each.remedy) for each in to]
    # Each model spells class weights and losses in its own settings, so these cannot be matched by name.
    retargeted = any(each.remedy.also_objective for each in to)
    kept = []
    for each in attempts:
        remedy, own = each.remedy, changes_of(search, each.remedy)
        used = (
            idea_of(search, remedy) in ideas
            or remedy.topic in topics
            # "No gain from a forest" means nothing to someone who has a forest.
            or (_same_family(search, remedy) and remedy.topic != "tuning")
            or any(own <= other for other in changes)
            or (retargeted and remedy.kind == "change_objective")
        )
        if remedy.yours or not used:
            kept.append(each)
            ideas.add(idea_of(search, remedy))
    return kept
