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

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy, StepKind
from trynext.advice.search.state import Search
from trynext.display.words import setting
from trynext.introspection.aliases import is_booster, settings_in_effect, spelling, takes_setting
from trynext.introspection.families import Hyperparameter, Input
from trynext.introspection.networks import needs_its_columns
from trynext.models.powers import Powers
from trynext.pipelines.parts import (
    Estimator,
    core,
    core_prefix,
    is_search,
    layers,
    signature,
    split,
    with_settings,
)
from trynext.pipelines.penalty import penalty_of, uses_alpha

_TUNED = ("regularize_more", "regularize_less", "ensemble")
_RESHAPED = ("more_features", "fewer_features", "transform_target")


def _knobs(search: Search) -> Sequence[Hyperparameter]:
    """Those that the start model has, and that have an effect on it. A subclass may lack some of its parent's."""
    model, hyperparameters = core(search.model), search.family.hyperparameters if search.family else ()
    settings = settings_in_effect(model)
    return [
        hyperparameter
        for hyperparameter in hyperparameters
        if takes_setting(model, hyperparameter.name) and hyperparameter.applies(settings)
    ]


def climbable_knobs(search: Search) -> list[Hyperparameter]:
    """Each under the name that the start model gives it."""
    return [
        replace(hyperparameter, name=spelling(core(search.model), hyperparameter.name))
        for hyperparameter in _knobs(search)
        if hyperparameter.climbable
    ]


def _value(estimator: Estimator, hyperparameter: Hyperparameter) -> Any:
    model = core(estimator)
    if isinstance(model, LogisticRegression) and (hyperparameter.name == "alpha") != uses_alpha(model):
        return penalty_of(model) if hyperparameter.name == "alpha" else 1 / penalty_of(model)
    value = settings_in_effect(model).get(hyperparameter.name)
    # To scikit-learn, None is a value, such as no limit. To the boosting libraries it asks for the default.
    return hyperparameter.free if value is None and is_booster(model) else value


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
    data, hyperparameters = _input(search, estimator), _knobs(search)
    moves = [
        [
            hyperparameter.flexibility(value, data)
            for value in (_value(search.model, hyperparameter), _value(estimator, hyperparameter), hyperparameter.free)
        ]
        for hyperparameter in hyperparameters
    ]
    capacity = [
        move for hyperparameter, move in zip(hyperparameters, moves, strict=True) if not hyperparameter.averaging
    ]
    if any(old < min(new, free) for old, new, free in capacity):
        return "regularize_less"
    if any(new < old for old, new, _ in moves) or all(new == old for old, new, _ in moves):
        return "regularize_more"
    return "regularize_less" if any(new > old for old, new, _ in capacity) else "ensemble"


def _differences(search: Search, estimator: Estimator, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings` that would change the model, under the names that it gives them."""
    model, data = core(estimator), _input(search, estimator)
    own, hyperparameters = (
        settings_in_effect(model),
        {spelling(model, hyperparameter.name): hyperparameter for hyperparameter in _knobs(search)},
    )

    def differs(name: str, value: Any) -> bool:
        if hyperparameter := hyperparameters.get(name):
            return hyperparameter.flexibility(value, data) != hyperparameter.flexibility(
                _value(estimator, hyperparameter), data
            )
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


def _released(search: Search, but: Hyperparameter) -> dict[str, Any]:
    """The library's defaults, for the other knobs that are set tighter than that."""
    data = _input(search, search.model)
    return {
        hyperparameter.name: hyperparameter.free
        for hyperparameter in _knobs(search)
        if hyperparameter is not but
        and hyperparameter.flexibility(_value(search.model, hyperparameter), data)
        < hyperparameter.flexibility(hyperparameter.free, data)
    }


def _rungs(search: Search, hyperparameter: Hyperparameter) -> list[Any]:
    """The values of its ladder that suit the data, without any that mean the same as another."""
    data, by_rows = _input(search, search.model), hyperparameter.name in ("n_neighbors", "min_samples_leaf")
    values = [value for value in hyperparameter.grid if not by_rows or value <= max(1, data.rows // 2)]
    return list({hyperparameter.flexibility(value, data): value for value in values}.values())


def first_knob(search: Search) -> Iterator[Remedy]:
    """The curve of the family's main knob, with any other tight limits released; and the family's presets."""
    hyperparameters, footing = _knobs(search), search.footing(*FOR_THE_OPTIMIZER)
    if search.family is None:
        return
    if hyperparameters:
        main, released = hyperparameters[0], _released(search, but=hyperparameters[0])
        for value in _rungs(search, main) if main.climbable else [main.free]:
            yield changed(
                search, footing, {**released, main.name: value}, topic="tuning", hyperparameter=(main.name, value)
            )
        if released and main.climbable:
            for value in _rungs(search, main)[1::3]:
                yield changed(search, footing, {main.name: value}, topic="tuning")
        for preset in search.family.presets:
            if _suits(search, preset):
                yield changed(search, footing, {**released, **preset}, topic="tuning")
    yield from _transformer_knobs(search, footing)


def _suits(search: Search, preset: Mapping[str, Any]) -> bool:
    """Whether the model has all of its settings, each with an effect, and there are enough rows for it."""
    idle = (
        {
            hyperparameter.name
            for hyperparameter in search.family.hyperparameters
            if hyperparameter not in _knobs(search)
        }
        if search.family
        else set()
    )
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
    for hyperparameter in _knobs(search)[1:]:
        if hyperparameter.climbable:
            topic = "tuning" if footing.title else hyperparameter.name
            for value in _rungs(search, hyperparameter):
                point = None if footing.title else (hyperparameter.name, value)
                yield changed(search, footing, {hyperparameter.name: value}, topic=topic, hyperparameter=point)


def retuned(search: Search) -> Iterator[Remedy]:
    """New features call for a new setting of the main knob."""
    hyperparameters, tuned = _knobs(search), search.footing(*_TUNED)
    reshaped = search.leaders(
        lambda remedy: remedy.kind in _RESHAPED and search.keeps_model(remedy) and not remedy.yours
    )
    if not hyperparameters or search.family is None:
        return
    main = hyperparameters[0]
    before, best = core(search.model).get_params(), core(tuned.estimator).get_params()
    settings = {name: value for name, value in best.items() if repr(before.get(name)) != repr(value)}
    for attempt in reshaped[: 3 if search.family.complexity < 3 else 1]:
        footing = attempt.remedy
        if search.family.name == "linear":
            # Behind new columns, the old best penalty says little; the ladder is cheap to climb again.
            options = [{**settings, main.name: value} for value in main.grid[2:-2]]
        elif search.family.name == "tree":
            options = [{**settings, main.name: value} for value in _rungs(search, main)[1:-2]]
        else:
            options = [settings] if settings else []
        for option in options:
            yield changed(search, footing, option, topic=footing.topic)
