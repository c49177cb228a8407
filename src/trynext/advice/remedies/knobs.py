"""More and less regularization, by the knobs of the model's own family."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC, SVR

from trynext.advice.remedy import FOR_THE_OPTIMIZER, Remedy, StepKind
from trynext.advice.search import Search
from trynext.display.words import setting
from trynext.models.aliases import is_booster, settings_in_effect, spelling, takes_setting
from trynext.models.families import Input, Knob
from trynext.models.networks import needs_its_columns
from trynext.models.penalty import penalty_of, uses_alpha
from trynext.models.powers import Powers
from trynext.models.structure import (
    Estimator,
    core,
    core_prefix,
    is_search,
    layers,
    signature,
    split,
    with_settings,
)

_TUNED = ("regularize_more", "regularize_less", "ensemble")
_RESHAPED = ("more_features", "fewer_features", "transform_target")


def _knobs(search: Search) -> Sequence[Knob]:
    """Those that the start model has, and that have an effect on it. A subclass may lack some of its parent's."""
    model, knobs = core(search.model), search.family.knobs if search.family else ()
    settings = settings_in_effect(model)
    return [knob for knob in knobs if takes_setting(model, knob.name) and knob.applies(settings)]


def climbable_knobs(search: Search) -> list[Knob]:
    """Each under the name that the start model gives it."""
    return [replace(knob, name=spelling(core(search.model), knob.name)) for knob in _knobs(search) if knob.climbable]


def _value(estimator: Estimator, knob: Knob) -> Any:
    model = core(estimator)
    if isinstance(model, LogisticRegression) and (knob.name == "alpha") != uses_alpha(model):
        return penalty_of(model) if knob.name == "alpha" else 1 / penalty_of(model)
    value = settings_in_effect(model).get(knob.name)
    # To scikit-learn, None is a value, such as no limit. To the boosting libraries it asks for the default.
    return knob.free if value is None and is_booster(model) else value


def _fewest_rows(search: Search) -> int:
    return min(len(fold.train) for fold in search.problem.folds)


def _input(search: Search, estimator: Estimator) -> Input:
    # Only an SVM's gamma depends on the variance, which a remedy may have changed by scaling the columns.
    steps = split(estimator)[0] if isinstance(core(estimator), SVC | SVR) else []
    matrix = search.matrix_after(steps) if steps else search.matrix
    if matrix is None:
        return Input(_fewest_rows(search), search.problem.width)
    return Input(_fewest_rows(search), matrix.width, matrix.variance or 1.0)


def direction(search: Search, estimator: Estimator) -> StepKind:
    """Which way the settings moved from the start model's. A release of a tight limit outweighs the rest."""
    data, knobs = _input(search, estimator), _knobs(search)
    moves = [
        [knob.flexibility(value, data) for value in (_value(search.model, knob), _value(estimator, knob), knob.free)]
        for knob in knobs
    ]
    capacity = [move for knob, move in zip(knobs, moves, strict=True) if not knob.averaging]
    if any(old < min(new, free) for old, new, free in capacity):
        return "regularize_less"
    if any(new < old for old, new, _ in moves) or all(new == old for old, new, _ in moves):
        return "regularize_more"
    return "regularize_less" if any(new > old for old, new, _ in capacity) else "ensemble"


def _differences(search: Search, estimator: Estimator, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings` that would change the model, under the names that it gives them."""
    model, data = core(estimator), _input(search, estimator)
    own, knobs = settings_in_effect(model), {spelling(model, knob.name): knob for knob in _knobs(search)}

    def differs(name: str, value: Any) -> bool:
        if knob := knobs.get(name):
            return knob.flexibility(value, data) != knob.flexibility(_value(estimator, knob), data)
        return signature(value) != signature(own.get(name))

    spelled = {spelling(model, name): value for name, value in settings.items()}
    # Inside a search, even the value that the model has is a change: the search then stops varying that setting.
    searched = any(is_search(layer) for _, layer in layers(estimator))
    return {name: value for name, value in spelled.items() if searched or differs(name, value)}


def changed(search: Search, footing: Remedy, settings: Mapping[str, Any], **more: Any) -> Remedy:
    """The footing with these settings. If they change nothing it equals the footing, and is not run again."""
    settings = _differences(search, footing.estimator, settings)
    estimator = with_settings(footing.estimator, **settings)
    words = ", ".join(f"{name}={setting(value)}" for name, value in settings.items())
    kind = footing.kind if footing.kind in _RESHAPED else direction(search, estimator)
    # A setting that changes again is named once, with its last value.
    names = "|".join(settings)
    earlier = re.sub(rf"(, )?\b({names})=(\([^)]*\)|[^,]*)", "", footing.title) if names else footing.title
    earlier = earlier.replace("Set , ", "Set ").removesuffix("Set ")
    title = ", ".join(filter(None, [earlier, words])) if earlier else f"Set {words}" if words else "As it is"
    return Remedy(kind, title, estimator, **more)


def _released(search: Search, but: Knob) -> dict[str, Any]:
    """The library's defaults, for the other knobs that are set tighter than that."""
    data = _input(search, search.model)
    return {
        knob.name: knob.free
        for knob in _knobs(search)
        if knob is not but and knob.flexibility(_value(search.model, knob), data) < knob.flexibility(knob.free, data)
    }


def _rungs(search: Search, knob: Knob) -> list[Any]:
    """The values of its ladder that suit the data, without any that mean the same as another."""
    data, by_rows = _input(search, search.model), knob.name in ("n_neighbors", "min_samples_leaf")
    values = [value for value in knob.ladder if not by_rows or value <= max(1, data.rows // 2)]
    return list({knob.flexibility(value, data): value for value in values}.values())


def first_knob(search: Search) -> Iterator[Remedy]:
    """The curve of the family's main knob, with any other tight limits released; and the family's presets."""
    knobs, footing = _knobs(search), search.footing(*FOR_THE_OPTIMIZER)
    if search.family is None:
        return
    if knobs:
        main, released = knobs[0], _released(search, but=knobs[0])
        for value in _rungs(search, main) if main.climbable else [main.free]:
            yield changed(search, footing, {**released, main.name: value}, topic="tuning", knob=(main.name, value))
        if released and main.climbable:
            for value in _rungs(search, main)[1::3]:
                yield changed(search, footing, {main.name: value}, topic="tuning")
        for preset in search.family.presets:
            if _suits(search, preset):
                yield changed(search, footing, {**released, **preset}, topic="tuning")
    yield from _transformer_knobs(search, footing)


def _suits(search: Search, preset: Mapping[str, Any]) -> bool:
    """Whether the model has all of its settings, each with an effect, and there are enough rows for it."""
    idle = {knob.name for knob in search.family.knobs if knob not in _knobs(search)} if search.family else set()
    usable = all(takes_setting(core(search.model), name) and name not in idle for name in preset)
    return usable and preset.get("n_neighbors", 0) <= _fewest_rows(search) // 2


def _transformer_knobs(search: Search, footing: Remedy) -> Iterator[Remedy]:
    """The degree of a polynomial, or the number of columns or components kept, in the model's own pipeline."""
    settings = footing.estimator.get_params()
    for address, value in settings.items():
        owner, _, name = address.rpartition("__")
        step = settings.get(owner)
        kind = type(step).__name__
        if f"{owner}__" == core_prefix(footing.estimator) or not isinstance(value, int):
            continue
        if name == "degree" and isinstance(step, PolynomialFeatures | Powers):
            values = sorted({1, 2, 3, value // 2, value - 1} - {0, value}) if value > 2 else [3 - value]
        elif name in ("k", "n_components") and isinstance(step, SelectKBest | PCA | TruncatedSVD):
            values = [each for each in (value // 2, 2 * value, 8 * value) if 0 < each <= search.problem.width]
        else:
            continue
        for each in () if needs_its_columns(footing.estimator) else values:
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
            topic = "tuning" if footing.title else knob.name
            for value in _rungs(search, knob):
                point = None if footing.title else (knob.name, value)
                yield changed(search, footing, {knob.name: value}, topic=topic, knob=point)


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
