"""Finds the parts of pipelines and wrappers, and makes changed copies of them."""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from functools import partial
from pickle import PicklingError
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import joblib
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from trynext.pipelines.wrapper import AroundPipeline, Delegating

Estimator: TypeAlias = Any
Steps: TypeAlias = list[tuple[str, Estimator]]
# A class, or for a boosting library, which may be absent and is slow to import, the class's name.
ClassKey: TypeAlias = type | str

_WRAPPER_CLASSES = (
    *(Delegating, TransformedTargetRegressor, CalibratedClassifierCV, FixedThresholdClassifier),
    *(TunedThresholdClassifierCV, OneVsOneClassifier, OneVsRestClassifier),
)
_SEARCH_SPACES = ("param_grid", "param_distributions")
_BOOSTERS = ("lightgbm", "xgboost", "catboost")
_LIBRARIES = (*_BOOSTERS, "sklearn", "trynext", "numpy", "scipy", "builtins")
_setting_names: WeakKeyDictionary[type, tuple[str, ...]] = WeakKeyDictionary()


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def library_of(value: Any) -> str:
    """The package that a model's class comes from. A subclass of a booster counts as that booster."""
    homes = [cls.__module__.partition(".")[0] for cls in type(value).__mro__]
    return next((home for home in homes if home in _BOOSTERS and hasattr(value, "fit")), homes[0])


def class_key(cls: type) -> ClassKey:
    """The key of exactly this class in tables of what is known about models."""
    return cls.__name__ if cls.__module__.partition(".")[0] in _BOOSTERS else cls


def known_class(model: Estimator, known: Container[ClassKey]) -> ClassKey | None:
    """The model's class, or else its nearest parent class, that is among those `known`."""
    return next((key for key in map(class_key, type(model).__mro__) if key in known), None)


def is_search(estimator: Estimator) -> bool:
    return any(hasattr(estimator, space) for space in _SEARCH_SPACES)


def is_wrapper(value: Any) -> bool:
    """Whether it holds one model and is still that kind of model. A search is a wrapper, and an ensemble is not."""
    # The halving searches can be imported only by switching on an experimental feature for the whole program.
    searches = is_search(value) and hasattr(value, "estimator") and library_of(value) == "sklearn"
    return searches or isinstance(value, _WRAPPER_CLASSES)


def inner_of(estimator: Estimator) -> tuple[str, Estimator] | None:
    """The name and value of the estimator that this one hands its final work to, if any."""
    if isinstance(estimator, Pipeline):
        return estimator.steps[-1]
    name = "regressor" if isinstance(estimator, TransformedTargetRegressor) else "estimator"
    return (name, getattr(estimator, name)) if is_wrapper(estimator) and getattr(estimator, name) is not None else None


def layers(estimator: Estimator) -> Iterator[tuple[str, Estimator]]:
    """Each estimator from the outside in, with the prefix that addresses its parameters, such as "model__"."""
    prefix = ""
    yield prefix, estimator
    while inner := inner_of(estimator):
        prefix, estimator = f"{prefix}{inner[0]}__", inner[1]
        yield prefix, estimator


def core(estimator: Estimator) -> Estimator:
    """The model at the end of all pipelines and wrappers."""
    return list(layers(estimator))[-1][1]


def core_prefix(estimator: Estimator) -> str:
    return list(layers(estimator))[-1][0]


def split(estimator: Estimator) -> tuple[Steps, Estimator]:
    """The transformers of a plain pipeline, nested ones flattened, and what follows them."""
    steps: Steps = []
    while type(estimator) is Pipeline:
        steps += [(name, step) for name, step in estimator.steps[:-1] if is_estimator(step)]
        estimator = estimator.steps[-1][1]
    return steps, estimator


def chain(steps: Steps, pipeline: type = Pipeline) -> Estimator:
    """A pipeline of copies of these steps, with repeated names numbered. One step alone is just that step."""
    named: dict[str, Estimator] = {}
    for name, step in steps:
        named[f"{name}_{len(named)}" if name in named else name] = clone(step) if is_estimator(step) else step
    return pipeline(list(named.items())) if len(named) > 1 else next(iter(named.values()))


def with_settings(estimator: Estimator, **settings: Any) -> Estimator:
    """A copy whose core has these settings. A search around it no longer varies them."""
    changed = clone(estimator)
    core(changed).set_params(**settings)
    return unsearched(changed, [core_prefix(changed) + name for name in settings])


def unsearched(estimator: Estimator, addresses: Sequence[str]) -> Estimator:
    """A copy whose searches leave alone the settings and steps that have these full names."""
    fixed = tuple(f"{address}__" for address in addresses)
    return _regridded(estimator, lambda name: None if f"{name}__".startswith(fixed) else name)


def wrapped_at(estimator: Estimator, prefix: str, wrapper: Estimator) -> Estimator:
    """A copy with `wrapper` around the part whose settings have this prefix. A search still finds those settings."""
    if not prefix:
        return clone(wrapper).set_params(estimator=clone(estimator))
    changed = _regridded(
        estimator, lambda name: name.replace(prefix, f"{prefix}estimator__", 1) if name.startswith(prefix) else name
    )
    address = prefix.removesuffix("__")
    return changed.set_params(**{address: wrapped_at(changed.get_params()[address], "", wrapper)})


def _regridded(estimator: Estimator, rename: Callable[[str], str | None]) -> Estimator:
    """A copy in which each setting that a search varies has a new full name, or with None is no longer varied."""
    changed = clone(estimator)
    for outer, layer in layers(changed):
        inside = f"{outer}estimator__"
        for space in (space for space in _SEARCH_SPACES if hasattr(layer, space)):
            grids = getattr(layer, space)
            renamed = [
                {new.removeprefix(inside): values for name, values in grid.items() if (new := rename(inside + name))}
                for grid in ([grids] if isinstance(grids, dict) else grids)
            ]
            setattr(layer, space, renamed[0] if isinstance(grids, dict) else renamed)
    return changed


def with_first(estimator: Estimator, name: str, step: Estimator) -> Estimator:
    """A copy that starts with this step."""
    if isinstance(estimator, Pipeline):
        return chain([(name, step), *estimator.steps], type(estimator))
    return chain([(name, step), ("model", estimator)])


def with_last(estimator: Estimator, *steps: tuple[str, Estimator]) -> Estimator:
    """A copy with these steps after all of its own transformers, just before the model."""
    prefix, pipeline = next(
        (found for found in reversed(list(layers(estimator))) if isinstance(found[1], Pipeline)), ("", None)
    )
    if pipeline is None:
        return chain([*steps, ("model", estimator)])
    longer = chain([*pipeline.steps[:-1], *steps, pipeline.steps[-1]], type(pipeline))
    return clone(estimator).set_params(**{prefix.removesuffix("__"): longer}) if prefix else longer


def with_final(estimator: Estimator, final: Estimator) -> Estimator:
    """A copy that keeps the transformers and ends in another model."""
    if isinstance(estimator, AroundPipeline):
        return clone(estimator).set_params(estimator=with_final(estimator.estimator, final))
    if not isinstance(estimator, Pipeline):
        return clone(final)
    name, last = estimator.steps[-1]
    return chain([*estimator.steps[:-1], (name, with_final(last, final))], type(estimator))


def with_wrapper(estimator: Estimator, wrapper: type, **settings: Any) -> Estimator:
    """A copy that keeps the transformers, with what follows them inside this wrapper."""
    inner = next(layer for _, layer in layers(estimator) if not isinstance(layer, AroundPipeline | Pipeline))
    return with_final(estimator, wrapper(inner, **settings))


def settings_of(estimator: Estimator) -> dict[str, Any]:
    """`get_params(deep=False)`, without scikit-learn's slow inspection of the constructor on every call."""
    cls = type(estimator)
    if getattr(cls, "get_params", None) not in (BaseEstimator.get_params, Pipeline.get_params):
        return estimator.get_params(deep=False)
    if cls not in _setting_names:
        _setting_names[cls] = tuple(estimator.get_params(deep=False))
    return {name: getattr(estimator, name) for name in _setting_names[cls]}


def is_frozen(value: Any) -> bool:
    """Such an estimator is never copied: what it holds is the user's own fitted model, and must not be changed."""
    return isinstance(value, FrozenEstimator)


def parts(value: Any, frozen: bool = True) -> Iterator[Any]:
    """Every estimator and every other parameter value inside, at any depth, with or without the `frozen` ones."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, (list, tuple, dict)):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        elif frozen or not is_frozen(value):
            yield value
            if is_estimator(value):
                pending += reversed(settings_of(value).values())


def is_familiar(estimator: Estimator) -> bool:
    """Whether all of its code comes from libraries that are known not to hang or crash."""
    homes = (getattr(part, "__module__", None) or type(part).__module__ for part in parts(estimator))
    return all(home.partition(".")[0] in _LIBRARIES for home in homes)


def signature(value: Any) -> Any:
    """A key, equal for estimators of the same class and settings. Valid only while they are alive, in this process."""
    if value is None or isinstance(value, str | int | float | np.generic):
        return type(value), repr(value)
    if isinstance(value, list | tuple):
        return type(value), *map(signature, value)
    if isinstance(value, dict):
        return dict, *((key, signature(item)) for key, item in value.items())
    if is_estimator(value) and not is_frozen(value):
        # `set_output` is kept outside the parameters, and changes what the next step receives.
        return (
            type(value),
            signature(settings_of(value)),
            repr(getattr(value, "_sklearn_output_config", None)),
        )
    # `clone` copies these two, so unlike a function they are not the same object in any two trials.
    if type(value) is make_column_selector:
        return make_column_selector, signature(vars(value))
    if type(value) is partial:
        return partial, signature([value.func, value.args, value.keywords])
    if callable(value) and isinstance(value, Hashable):
        return value
    try:
        return joblib.hash(value)
    except (PicklingError, TypeError, AttributeError, ValueError, RuntimeError):
        # What cannot be pickled, such as a lock, is equal to nothing else.
        return object()


def seeded(estimator: Estimator, seed: int) -> Estimator:
    """A copy in which every part that would draw unseeded random numbers has this seed."""
    copy = clone(estimator)
    for part in parts(copy, frozen=False):
        home = type(part).__module__
        # The boosting libraries seed themselves, and these solvers give one answer whatever the seed.
        settled = home.startswith((*_BOOSTERS, "sklearn.svm")) or (
            home.startswith("sklearn.linear_model")
            and "shuffle" not in vars(part)
            and "sag" not in str(vars(part).get("solver"))
        )
        if is_estimator(part) and not settled and settings_of(part).get("random_state", seed) is None:
            part.set_params(random_state=seed)
    return copy


def single_threaded(estimator: Estimator) -> Estimator:
    """A copy in which every part uses one thread, and leaves no files."""
    copy = clone(estimator)
    for part in filter(is_estimator, list(parts(copy, frozen=False))):
        home = library_of(part)
        if home == "catboost":
            part.set_params(thread_count=1, allow_writing_files=False)
        elif home in _BOOSTERS or settings_of(part).get("n_jobs") not in (None, 1):
            # LightGBM and XGBoost take the number of threads under these names too, some of which overrule `n_jobs`.
            aliases = settings_of(part).keys() & {"num_threads", "num_thread", "nthreads", "nthread"}
            part.set_params(n_jobs=1, **dict.fromkeys(aliases, 1))
    return copy
