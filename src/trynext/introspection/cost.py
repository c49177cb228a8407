"""A guess at how long a fit takes, from sizes and settings alone."""

from contextlib import suppress
from dataclasses import replace
from math import prod

from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.model_selection import ParameterGrid

from trynext.introspection.aliases import settings_in_effect
from trynext.introspection.families import FitSize, distance_seconds, family_of
from trynext.models import (
    BlendClassifier,
    BlendRegressor,
    KernelScore,
    Landmarks,
    LearnedDistance,
    LeastPinball,
    LogLink,
    QuantileCalibrated,
    Terms,
)
from trynext.models.terms.transformer import SEARCHED_ROWS
from trynext.pipelines.parts import Estimator, core, is_search, layers, parts
from trynext.problem.problem import Problem

# An estimator of no known family is planned for as if it were a forest.
_UNKNOWN_SECONDS_A_CELL = 5e-6
# Transformers that fit a model of their own.
_LEARNERS = (LearnedDistance, Landmarks, KernelScore)
# Similarities to landmarks are so alike that logistic regression needs dozens of passes over them.
_SECONDS_A_LANDMARK = 1.8e-7
# The search for readable terms, for each row that it looks at.
_SECONDS_A_SEARCHED_ROW = 5e-5
# About how many times these wrappers fit their model.
_REFITS: dict[type, int] = {LogLink: 5, LeastPinball: 15, QuantileCalibrated: 2}
# To read one character of text, for each length of n-gram.
_READING_SECONDS = {"word": 3e-7, "char_wb": 6e-7, "char": 1.2e-6}


def fit_seconds(estimator: Estimator, problem: Problem, rows: int) -> float:
    """Nominal seconds to fit on this many rows and predict a fold."""
    classes = len(problem.target.classes)
    inside = list(parts(estimator))
    size = FitSize(rows, problem.width + added_columns(estimator, problem), classes if classes > 2 else 1)
    family, model = family_of(estimator), core(estimator)
    if isinstance(model, BlendClassifier | BlendRegressor):
        return sum(fit_seconds(member, problem, rows) for _, member in model.members)
    if isinstance(model, BaggingClassifier | BaggingRegressor) and model.estimator is not None:
        return model.n_estimators * fit_seconds(model.estimator, problem, rows)
    seconds, fits = rows * size.columns * _UNKNOWN_SECONDS_A_CELL, 1
    # A subclass may lack its family's settings. Those that are not valid are left for the fit to report.
    with suppress(KeyError, TypeError, ValueError):
        fits = prod(5 * _candidates(layer) for _, layer in layers(estimator) if is_search(layer))
        seconds = family.seconds(size, settings_in_effect(model)) if family else seconds
    seconds += sum(
        distance_seconds(replace(size, columns=problem.width)) for part in inside if isinstance(part, _LEARNERS)
    )
    landmarks = sum(part.limit for part in inside if isinstance(part, Landmarks)) if classes else 0
    seconds += _SECONDS_A_LANDMARK * rows * landmarks
    seconds += sum(_SECONDS_A_SEARCHED_ROW * min(rows, SEARCHED_ROWS) for part in inside if isinstance(part, Terms))
    seconds *= prod(_REFITS.get(type(layer), 1) for _, layer in layers(estimator))
    return (seconds + reading_seconds(estimator, problem, rows)) * fits


def added_columns(estimator: Estimator, problem: Problem) -> int:
    """At most how many columns trynext's own steps add."""
    limits = (getattr(part, "limit", 0) for part in parts(estimator) if type(part).__module__.startswith("trynext"))
    return min(sum(limits), problem.width**2)


def reading_seconds(estimator: Estimator, problem: Problem, rows: int) -> float:
    """The part of `fit_seconds` that goes to turning text into columns."""
    if not problem.text_length:
        return 0.0
    rates = [
        _READING_SECONDS.get(str(part.analyzer), _READING_SECONDS["word"]) * _lengths(part.ngram_range)
        for part in parts(estimator)
        if hasattr(part, "analyzer") and hasattr(part, "ngram_range")
    ]
    # Equal vectorizers in one model each read a column of their own, and different ones usually the same text.
    return rows * problem.text_length * (sum(set(rates)) or _READING_SECONDS["word"])


def _lengths(ngram_range: object) -> int:
    """A range that is not valid makes the fit fail at once."""
    match ngram_range:
        case (int(shortest), int(longest)):
            return max(0, longest - shortest + 1)
    return 0


def _candidates(search: Estimator) -> int:
    return len(ParameterGrid(search.param_grid)) if hasattr(search, "param_grid") else getattr(search, "n_iter", 10)
