"""Recognizes the training settings of estimators of no known family, such as skorch's and SciKeras's wrappers."""

import re
from numbers import Integral, Real

from trynext.introspection.families import family_of
from trynext.pipelines.parts import Estimator, core, is_frozen, layers, parts, settings_of

# skorch and SciKeras also take a setting under a prefix that says where it goes, as in "optimizer__lr".
_EPOCHS = re.compile(r"(fit__)?((max|n|nb|num)_?)?epochs?")
_ITERATIONS = re.compile(r"((max|n|num)_?)?(iters?|iterations)|max_steps")
_LEARNING_RATE = re.compile(r"(optimizer__)?(lr|learning_rate(_init)?|eta0?|step_size)")
# Settings that refer to columns by name or position, and the values of them that refer to none.
_BY_COLUMN = (
    *("monotonic_cst", "interaction_cst", "categorical_features"),
    *("monotone_constraints", "interaction_constraints", "feature_weights", "feature_types", "categorical_feature"),
    *("cat_features", "ignored_features", "first_feature_use_penalties", "per_object_feature_penalties"),
)
_NAME_NO_COLUMN = ("from_dtype", "auto", "pairwise", "no_interactions", "[]", "()")


def _positive_settings(estimator: Estimator, names: re.Pattern[str], kind: type) -> dict[str, float]:
    settings = {} if family_of(estimator) else settings_of(core(estimator))
    return {name: value for name, value in settings.items() if names.fullmatch(name) and _is_positive(value, kind)}


def _is_positive(value: float, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and value > 0


def epoch_settings(estimator: Estimator) -> dict[str, float]:
    return _positive_settings(estimator, _EPOCHS, Integral)


def length_settings(estimator: Estimator) -> dict[str, float]:
    """The settings that limit how long it trains."""
    return epoch_settings(estimator) or _positive_settings(estimator, _ITERATIONS, Integral)


def rate_settings(estimator: Estimator) -> dict[str, float]:
    return _positive_settings(estimator, _LEARNING_RATE, Real)


def is_network(estimator: Estimator) -> bool:
    """Whether it is of no known family and trains in epochs."""
    return bool(epoch_settings(estimator))


def needs_its_columns(estimator: Estimator) -> bool:
    """Whether the model must be given the very columns that it gets at present.

    A frozen model was fitted to them, a network's first layer may be built for their number, and some settings of
    other models name them or count them.
    """
    models = [*(layer for _, layer in layers(estimator)), *parts(core(estimator))]
    if is_network(estimator) or any(map(is_frozen, models)):
        return True
    settings = settings_of(core(estimator))
    values = (settings.get(name) for name in _BY_COLUMN)
    return any(not (value is None or str(value) in _NAME_NO_COLUMN) for value in values)
