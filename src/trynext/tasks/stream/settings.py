"""What the user asked for, checked before any row is read."""

from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import pandas as pd
from sklearn.base import is_classifier, is_regressor

from trynext.data.schema import holds_numbers
from trynext.errors import InputError
from trynext.models.descent import DescentClassifier, DescentRegressor
from trynext.models.named import Named, build, known_name
from trynext.pipelines.parts import core, seeded
from trynext.problem.options import Task
from trynext.problem.target import detect_task

_BY_DESCENT = ("descent", "linear")


@dataclass(frozen=True)
class Settings:
    """`model` is None for gradient descent."""

    target: Any
    model: Any
    task: Task | None
    drop: tuple[Any, ...]
    learning_rate: float | None
    batch_size: int | None
    passes: int
    shuffle: bool | None
    window: int | None
    random_state: int

    def checked(self) -> "Settings":
        settings = self._with_descent()
        for name, kind, wanted in (
            ("learning_rate", Real, "a number above 0"),
            *((name, Integral, "a whole number above 0") for name in ("batch_size", "passes", "window")),
        ):
            value: Any = getattr(settings, name)
            if value is not None and not (isinstance(value, kind) and 0 < float(value) < float("inf")):
                raise InputError(f"{name} must be {wanted}, not {value!r}.")
        if settings.task not in (None, "classification", "regression"):
            raise InputError(f'task must be "classification" or "regression", not {settings.task!r}.')
        if settings.model is not None and settings.learning_rate is not None:
            raise InputError("learning_rate is for gradient descent. Set your estimator's own rate in the estimator.")
        if not isinstance(settings.model, Named | None):
            _check(settings.model)
        return settings

    def _with_descent(self) -> "Settings":
        """Gradient descent may be asked for by name, or as an estimator that holds its settings."""
        model = Named(known_name(self.model)) if isinstance(self.model, str) else self.model
        rate, size, task = self.learning_rate, self.batch_size, self.task or _task_of(model)
        if isinstance(model, DescentClassifier | DescentRegressor) or (
            isinstance(model, Named) and model.name in _BY_DESCENT
        ):
            given = model.get_params()
            if given.get("alpha") or given.get("C"):
                raise InputError(
                    "Gradient descent on a stream has no penalty. Use SGDClassifier or SGDRegressor for one."
                )
            rate = given.get("learning_rate") if rate is None else rate
            size, model = given.get("batch_size") if size is None else size, None
        return replace(self, model=model, task=task, learning_rate=None if rate == "auto" else rate, batch_size=size)

    def task_for(self, y: pd.Series) -> Task:
        if self.task:
            return self.task
        # Fractions mean regression even if they are all equal, as at the top of a file that is sorted by its target.
        return "regression" if holds_numbers(y) and (y.dropna().astype(float) % 1).any() else detect_task(y)

    def estimator(self, task: Task) -> Any:
        model = self.model
        if isinstance(model, Named):
            given = {key: value for key, value in model.get_params().items() if key not in ("name", "task")}
            model = _check(core(build(model.name, task, **given)))
        return seeded(model, self.random_state) if hasattr(model, "get_params") else model

    def described(self) -> dict[str, str]:
        """The settings as text that is the same in every process, to compare with a checkpoint's."""
        words = {field.name: repr(getattr(self, field.name)) for field in fields(self)}
        if self.model is not None:
            given = self.model.get_params() if hasattr(self.model, "get_params") else {}
            simple = {key: value for key, value in given.items() if isinstance(value, str | Real | tuple | None)}
            words["model"] = f"{type(self.model).__name__}({simple})"
        return words


def _task_of(model: Any) -> Task | None:
    if isinstance(model, Named):
        return model.task
    if not hasattr(model, "__sklearn_tags__"):
        return None
    return "classification" if is_classifier(model) else "regression" if is_regressor(model) else None


def _check(model: Any) -> Any:
    if not (hasattr(model, "partial_fit") and hasattr(model, "predict")):
        raise InputError(
            f"{type(model).__name__} has no partial_fit, so it cannot learn from a stream. Use descent, network, or an "
            "estimator such as SGDClassifier, without a pipeline: the columns are prepared for it."
        )
    return model
