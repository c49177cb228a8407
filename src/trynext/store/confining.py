"""Keeps a loaded model to the images that the rows given to it name.

A model file could otherwise choose a path itself, say as an imputer's fill value. Its `ImageReader`s are loaded as
`confined`, so they refuse to work outside `only_images_in`, which the methods of the whole model enter.
"""

import copy
from typing import Any

from trynext.data.frames import Features
from trynext.data.images import ImageReader, only_images_in

_TAKE_ROWS = (
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "transform"),
    *("score", "score_samples", "log_density", "annotate"),
)


class _ConfinedMethod:
    def __init__(self, model: Any, name: str) -> None:
        self.model, self.__name__ = model, name

    def __call__(self, X: Features, *args: Any, **keywords: Any) -> Any:
        with only_images_in(X):
            return getattr(type(self.model), self.__name__)(self.model, X, *args, **keywords)


def confine(model: Any) -> None:
    """Set the methods on the object itself, so that it keeps its class."""
    for name in _TAKE_ROWS:
        if hasattr(type(model), name) and hasattr(model, name):
            vars(model)[name] = _ConfinedMethod(model, name)


def as_saved(value: Any) -> Any:
    """A copy without what loading added, or the object itself if nothing was."""
    state = getattr(value, "__dict__", {})
    added = [name for name in _TAKE_ROWS if isinstance(state.get(name), _ConfinedMethod)]
    added += ["confined"] * (isinstance(value, ImageReader) and "confined" in state)
    value = copy.copy(value) if added else value
    for name in added:
        del vars(value)[name]
    return value
