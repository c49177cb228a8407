"""More and less regularization, by the knobs of the model's own family."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn.linear_model import LogisticRegression

from trynext.advice.remedy import FOR_THE_OPTIMIZER, Remedy, StepKind
from trynext.advice.search import Search
from trynext.display.words import setting
from trynext.models.families import Knob
from trynext.models.penalty import penalty_of, uses_alpha
from trynext.models.structure import Estimator, core, core_prefix, library_of, with_settings

_TUNED = ("regularize_more", "regularize_less")
_RESHAPED = ("more_features", "fewer_features", "transform_target")


def _knobs(search: Search) -> Sequence[Knob]:
    settings = core(search.model).get_params()
    # CatBoost reports only the settings that were given.
    every = library_of(core(search.model)) == "catboost"
    knobs = [
        knob.as_in(settings)
        for knob in (search.family.knobs if search.family else ())
        if every or knob.successor or knob.name in settings
    ]
    return [knob for knob in knobs if knob.name != "gamma" or settings.get("kernel") != "linear"]


def climbable_knobs(search: Search) -> list[Knob]:
    return [knob for knob in _knobs(search) if knob.climbable]


def _value(estimator: Estimator, knob: Knob) -> Any:
    model = core(estimator)
    if isinstance(model, LogisticRegression) and (knob.name == "alpha") != uses_alpha(model):
        return penalty_of(model) if knob.name == "alpha" else 1 / penalty_of(model)
    return model.get_params().get(knob.name, knob.free)


def direction(search: Search, estimator: Estimator) -> StepKind:
    """Which way the settings moved from the start model's. A release of a tight limit outweighs the rest."""
    moves = [(knob, _value(search.model, knob), _value(estimator, knob)) for knob in _knobs(search)]
    moves = [(knob, knob.flexibility(old), knob.flexibility(new)) for knob, old, new in moves]
    if any(old < min(new, knob.flexibility(knob.free)) for knob, old, new in moves):
        return "regularize_less"
    return (
        "regularize_less"
        if all(new >= old for _, old, new in moves) and any(new > old for _, old, new in moves)
        else "regularize_more"
    )


def changed(search: Search, footing: Remedy, settings: Mapping[str, Any], **more: Any) -> Remedy:
    before = core(footing.estimator).get_params()
    spelled = {knob.name: knob.as_in(before).name for knob in (search.family.knobs if search.family else ())}
    settings = {spelled.get(name, name): value for name, value in settings.items()}
    estimator = with_settings(footing.estimator, **settings)
    words = ", ".join(f"{name}={setting(value)}" for name, value in settings.items() if before.get(name) != value)
    kind = footing.kind if footing.kind in _RESHAPED else direction(search, estimator)
    # A setting that changes again is named once, with its last value.
    changed = "|".join(name for name, value in settings.items() if before.get(name) != value)
    earlier = re.sub(rf"(, )?\b({changed})=(\([^)]*\)|[^,]*)", "", footing.title) if changed else footing.title
    earlier = earlier.replace("Set , ", "Set ").removesuffix("Set ")
    title = ", ".join(filter(None, [earlier, words])) if earlier else f"Set {words}" if words else "As it is"
    return Remedy(kind, title, estimator, **more)


def _released(search: Search, but: Knob) -> dict[str, Any]:
    """The library's defaults, for the other knobs that are set tighter than that."""
    tight = (
        knob for knob in _knobs(search) if knob.flexibility(_value(search.model, knob)) < knob.flexibility(knob.free)
    )
    return {knob.name: knob.free for knob in tight if knob is not but}


def _rungs(search: Search, knob: Knob) -> list[Any]:
    rows = min(len(fold.train) for fold in search.problem.folds)
    by_rows = knob.name in ("n_neighbors", "min_samples_leaf")
    return [value for value in knob.ladder if not by_rows or value <= max(1, rows // 2)]


def first_knob(search: Search) -> Iterator[Remedy]:
    """The curve of the family's main knob, with any other tight limits released; and the family's presets."""
    knobs, footing = _knobs(search), search.footing(*FOR_THE_OPTIMIZER)
    if not knobs or search.family is None:
        return
    main, released = knobs[0], _released(search, but=knobs[0])
    for value in _rungs(search, main):
        yield changed(search, footing, {**released, main.name: value}, topic="tuning", knob=(main.name, value))
    if released:
        for value in _rungs(search, main)[1::3]:
            yield changed(search, footing, {main.name: value}, topic="tuning")
    rows = min(len(fold.train) for fold in search.problem.folds)
    for preset in search.family.presets:
        if preset.get("n_neighbors", 0) <= rows // 2:
            yield changed(search, footing, {**released, **preset}, topic="tuning")
    yield from _transformer_knobs(search, footing)


def _transformer_knobs(search: Search, footing: Remedy) -> Iterator[Remedy]:
    """The degree of a polynomial, or the number of columns or components kept, in the model's own pipeline."""
    settings = footing.estimator.get_params()
    for address, value in settings.items():
        owner, _, name = address.rpartition("__")
        kind = type(settings.get(owner)).__name__
        if f"{owner}__" == core_prefix(footing.estimator) or not isinstance(value, int):
            continue
        if name == "degree" and kind in ("PolynomialFeatures", "Powers"):
            values = sorted({1, 2, 3, value // 2, value - 1} - {0, value}) if value > 2 else [3 - value]
        elif (kind, name) in (("SelectKBest", "k"), ("PCA", "n_components"), ("TruncatedSVD", "n_components")):
            values = [each for each in (value // 2, 2 * value, 8 * value) if 0 < each <= search.problem.width]
        else:
            continue
        for each in values:
            direction = "more" if each > value else "fewer"
            estimator = with_settings(footing.estimator).set_params(**{address: each})
            yield footing.then(
                f"set {name}={each}", estimator, kind=f"{direction}_features", topic=f"the {name} of {kind}"
            )


def other_knobs(search: Search) -> Iterator[Remedy]:
    """From the best setting so far, each of the other knobs."""
    footing = search.footing(*FOR_THE_OPTIMIZER, *_TUNED)
    for knob in _knobs(search)[1:]:
        if knob.climbable:
            own = _value(footing.estimator, knob)
            topic = "tuning" if footing.title else knob.name
            for value in _rungs(search, knob):
                if value != own or not footing.title:
                    yield changed(
                        search,
                        footing,
                        {knob.name: value},
                        topic=topic,
                        knob=None if footing.title else (knob.name, value),
                    )


def retuned(search: Search) -> Iterator[Remedy]:
    """New features call for a new setting of the main knob."""
    knobs, tuned = _knobs(search), search.footing(*_TUNED)
    reshaped = search.leaders(
        lambda remedy: remedy.kind in _RESHAPED and search.keeps_model(remedy) and not remedy.yours
    )
    if not knobs or search.family is None:
        return
    main = knobs[0]
    before, best = core(search.model).get_params(), core(tuned.estimator).get_params()
    settings = {name: value for name, value in best.items() if repr(before.get(name)) != repr(value)}
    for attempt in reshaped[: 3 if search.family.complexity < 3 else 1]:
        footing = attempt.remedy
        if search.family.name == "linear":
            # Behind new columns, the old best penalty says little; the ladder is cheap to climb again.
            options = [{**settings, main.name: value} for value in main.ladder[2:-2]]
        elif search.family.name == "tree":
            options = [{**settings, main.name: value} for value in _rungs(search, main)[1:-2]]
        else:
            options = [settings] if settings else []
        for option in options:
            yield changed(search, footing, option, topic=footing.topic)
