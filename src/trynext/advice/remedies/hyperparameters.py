"""More and less regularization, by the hyperparameters of the model's own family."""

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
from trynext.advice.search.view import SearchView
from trynext.display.words import setting
from trynext.introspection.aliases import is_booster, settings_in_effect, spelling, takes_setting
from trynext.introspection.families import Hyperparameter, TrainingInput, can_have_linear_leaves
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
# A learned distance is a good guide to which neighbors count most.
_BY_DISTANCE = {"weights": "distance"}


def _hyperparameters(search: SearchView) -> Sequence[Hyperparameter]:
    """Those that the start model has, and that have an effect on it. A subclass may lack some of its parent's."""
    model, hyperparameters = core(search.model), search.family.hyperparameters if search.family else ()
    settings = settings_in_effect(model)
    return [each for each in hyperparameters if takes_setting(model, each.name) and each.applies(settings)]


def with_grids(search: SearchView) -> list[Hyperparameter]:
    """The hyperparameters that have a grid of values, each under the name that the start model gives it."""
    return [
        replace(each, name=spelling(core(search.model), each.name)) for each in _hyperparameters(search) if each.tunable
    ]


def _value(estimator: Estimator, hyperparameter: Hyperparameter) -> Any:
    model = core(estimator)
    if isinstance(model, LogisticRegression) and (hyperparameter.name == "alpha") != uses_alpha(model):
        return penalty_of(model) if hyperparameter.name == "alpha" else 1 / penalty_of(model)
    value = settings_in_effect(model).get(hyperparameter.name)
    # To scikit-learn, None is a value, such as no limit. To the boosting libraries it asks for the default.
    return hyperparameter.free if value is None and is_booster(model) else value


def _fewest_rows(search: SearchView) -> int:
    return min(len(fold.train) for fold in search.problem.folds)


def _input(search: SearchView, estimator: Estimator) -> TrainingInput:
    # Only an SVM's gamma depends on the variance, which a remedy may have changed by scaling the columns.
    steps = split(estimator)[0] if isinstance(core(estimator), SVC | SVR) else []
    matrix = search.matrix_after(steps) if steps else search.matrix
    if matrix is None:
        return TrainingInput(_fewest_rows(search), search.problem.width)
    return TrainingInput(_fewest_rows(search), matrix.width, matrix.variance or 1.0)


def direction(search: SearchView, estimator: Estimator) -> StepKind:
    """Whether the settings make the model more or less flexible. Lifting a limit tighter than the default wins ties."""
    data, moves, capacity = _input(search, estimator), [], []
    for each in _hyperparameters(search):
        values = _value(search.model, each), _value(estimator, each), each.free
        moves.append([each.flexibility(value, data) for value in values])
        if not each.averaging:
            capacity.append(moves[-1])
    if any(old < min(new, free) for old, new, free in capacity):
        return "regularize_less"
    if any(new < old for old, new, _ in moves) or all(new == old for old, new, _ in moves):
        return "regularize_more"
    return "regularize_less" if any(new > old for old, new, _ in capacity) else "ensemble"


def _differences(search: SearchView, estimator: Estimator, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings` that would change the model, under the names that it gives them."""
    model, data = core(estimator), _input(search, estimator)
    own, known = settings_in_effect(model), {spelling(model, each.name): each for each in _hyperparameters(search)}

    def differs(name: str, value: Any) -> bool:
        if each := known.get(name):
            return each.flexibility(value, data) != each.flexibility(_value(estimator, each), data)
        return signature(value) != signature(own.get(name))

    spelled = {spelling(model, name): value for name, value in settings.items()}
    # Inside a search, even the value that the model has is a change: the search then stops varying that setting.
    searched = any(is_search(layer) for _, layer in layers(estimator))
    return {name: value for name, value in spelled.items() if searched or differs(name, value)}


def changed(search: SearchView, base: Remedy, settings: Mapping[str, Any], **more: Any) -> Remedy:
    """The `base` remedy with these settings. If they change nothing, it equals `base` and is not run again."""
    settings = _differences(search, base.estimator, settings)
    estimator = with_settings(base.estimator, **settings)
    words = ", ".join(f"{name}={setting(value)}" for name, value in settings.items())
    kind = base.kind if base.kind in _RESHAPED else direction(search, estimator)
    # A setting that changes again is named once, with its last value.
    names = "|".join(settings)
    earlier = re.sub(rf"(, )?\b({names})=(\([^)]*\)|[^,]*)", "", base.title) if names else base.title
    earlier = earlier.replace("Set , ", "Set ").removesuffix("Set ")
    title = ", ".join(filter(None, [earlier, words])) if earlier else f"Set {words}" if words else "No change"
    return Remedy(kind, title, estimator, **more)


def _released(search: SearchView, but: Hyperparameter) -> dict[str, Any]:
    """The library's defaults, for the other hyperparameters that are set tighter than that."""
    data = _input(search, search.model)
    return {
        each.name: each.free
        for each in _hyperparameters(search)
        if each is not but and each.flexibility(_value(search.model, each), data) < each.flexibility(each.free, data)
    }


def _grid(search: SearchView, hyperparameter: Hyperparameter) -> list[Any]:
    """The values of its grid that suit the data, without any that mean the same as another."""
    data, by_rows = _input(search, search.model), hyperparameter.name in ("n_neighbors", "min_samples_leaf")
    values = [value for value in hyperparameter.grid if not by_rows or value <= max(1, data.rows // 2)]
    return list({hyperparameter.flexibility(value, data): value for value in values}.values())


def main_grid(search: SearchView) -> Iterator[Remedy]:
    """The grid of the family's main hyperparameter, with other tight limits lifted; and the family's presets."""
    hyperparameters, base = _hyperparameters(search), search.base_remedy(*FOR_THE_OPTIMIZER)
    if search.family is None:
        return
    if hyperparameters:
        main, released = hyperparameters[0], _released(search, but=hyperparameters[0])
        for value in _grid(search, main) if main.tunable else [main.free]:
            yield changed(
                search, base, {**released, main.name: value}, topic="tuning", hyperparameter=(main.name, value)
            )
        if released and main.tunable:
            for value in _grid(search, main)[1::3]:
                yield changed(search, base, {main.name: value}, topic="tuning")
        for preset in search.family.presets:
            if _suits(search, preset):
                yield changed(search, base, {**released, **preset}, topic="tuning")
    yield from _transformer_settings(search, base)


def _suits(search: SearchView, preset: Mapping[str, Any]) -> bool:
    """Whether the model has all of its settings, each with an effect, and there are enough rows for it."""
    known = search.family.hyperparameters if search.family else ()
    idle = {each.name for each in known if each not in _hyperparameters(search)}
    usable = all(takes_setting(core(search.model), name) and name not in idle for name in preset)
    if preset.get("linear_tree"):
        # Linear leaves would need a dense copy of sparse columns.
        is_sparse = search.matrix and search.matrix.sparse
        usable = usable and not is_sparse and can_have_linear_leaves(settings_in_effect(core(search.model)))
    return usable and preset.get("n_neighbors", 0) <= _fewest_rows(search) // 2


def _transformer_settings(search: SearchView, base: Remedy) -> Iterator[Remedy]:
    """The degree of a polynomial, or the number of columns or components kept, in the model's own pipeline."""
    settings = base.estimator.get_params()
    for address, value in settings.items():
        owner, _, name = address.rpartition("__")
        step = settings.get(owner)
        kind = type(step).__name__
        if f"{owner}__" == core_prefix(base.estimator) or not isinstance(value, int):
            continue
        if name == "degree" and isinstance(step, PolynomialFeatures | Powers):
            values = sorted({1, 2, 3, value // 2, value - 1} - {0, value}) if value > 2 else [3 - value]
        elif name in ("k", "n_components") and isinstance(step, SelectKBest | PCA | TruncatedSVD):
            values = [each for each in (value // 2, 2 * value, 8 * value) if 0 < each <= search.problem.width]
        else:
            continue
        for each in () if needs_its_columns(base.estimator) else values:
            direction = "more" if each > value else "fewer"
            estimator = with_settings(base.estimator).set_params(**{address: each})
            yield base.then(
                f"set {name}={each}", estimator, kind=f"{direction}_features", topic=f"the {name} of {kind}"
            )


def other_grids(search: SearchView) -> Iterator[Remedy]:
    """From the best setting so far, each of the other hyperparameters."""
    base = search.base_remedy(*FOR_THE_OPTIMIZER, *_TUNED)
    for hyperparameter in _hyperparameters(search)[1:]:
        if hyperparameter.tunable:
            topic = "tuning" if base.title else hyperparameter.name
            for value in _grid(search, hyperparameter):
                point = None if base.title else (hyperparameter.name, value)
                yield changed(search, base, {hyperparameter.name: value}, topic=topic, hyperparameter=point)


def with_room(search: SearchView, remedy: Remedy) -> Remedy:
    """A remedy that adds features, with the main hyperparameter at its default if it is too tight for any to help."""
    main = next(iter(_hyperparameters(search)), None)
    if main and main.with_features:
        data, values = _input(search, remedy.estimator), (_value(remedy.estimator, main), main.with_features[0])
        own, tightest = (main.flexibility(value, data) for value in values)
        if own < tightest:
            return changed(search, remedy, {main.name: main.free}, topic=remedy.topic, includes=remedy.includes)
    return remedy


def retuned(search: SearchView) -> Iterator[Remedy]:
    """The best changes of the columns, with the best settings so far and a few values of the main hyperparameter."""
    hyperparameters, tuned = _hyperparameters(search), search.base_remedy(*_TUNED)
    reshaped = search.leaders(
        lambda remedy: remedy.kind in _RESHAPED and search.keeps_model(remedy) and not (remedy.yours or remedy.rival)
    )
    if not hyperparameters or search.family is None:
        return
    main = hyperparameters[0]
    before, best = core(search.model).get_params(), core(tuned.estimator).get_params()
    settings = {name: value for name, value in best.items() if repr(before.get(name)) != repr(value)}
    if search.family.name == "neighbors" and _suits(search, _BY_DISTANCE):
        settings = _BY_DISTANCE
    values = _grid(search, replace(main, grid=main.with_features)) if main.with_features else []
    for attempt in reshaped[: 2 if search.family.complexity < 3 else 1]:
        for option in [{**settings, main.name: value} for value in values] or filter(None, [settings]):
            yield changed(search, attempt.remedy, option, topic=attempt.remedy.topic)
