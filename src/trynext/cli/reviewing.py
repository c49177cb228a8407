"""The options that `review` and `tally` share, and the predictions that they lead to."""

import inspect
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, cast

from cyclopts import Group, Parameter

from trynext.cli import evaluating, supervised
from trynext.cli.arguments import Names, Reading, names_object
from trynext.errors import InputError

if TYPE_CHECKING:
    from trynext.analyses.errors.result import ErrorAnalysis
    from trynext.io.table import LoadedTable
    from trynext.problem.options import Options


@Parameter(name="*", group=Group("The problem", sort_key=10))
@dataclass(frozen=True, kw_only=True)
class Reviewed(supervised.Setup):
    model: str = ""
    """A model to cross-validate, as in diagnose; or a saved model, a fitted one or a function, as in evaluate.

    By default the file's own predictions are used, or else linear.
    """
    prediction: str | None = None
    """The column of predicted labels or numbers. By default, one with a name such as prediction."""
    probability: Names = ()
    """The column of the positive class's probability, or a column for each class, as a pattern such as 'p_*'."""
    split: str | None = None
    """With predictions or a fitted model: a column that marks each row as train, train-dev, dev or test."""
    trust: Names = ()
    """A .py file or module of your own that a saved model uses. Repeat for more."""


def analysis_of(file: str, setup: Reviewed, reading: Reading) -> tuple["ErrorAnalysis", "LoadedTable"]:
    from trynext.advice.evaluate.columns import prediction_columns

    if setup.model and (setup.prediction or setup.probability):
        raise InputError("Give either --model, or the columns of its predictions. Leave one out.")
    if setup.prediction or setup.probability or _predicts_as_it_is(setup.model):
        return _as_evaluate(file, setup, reading)
    inputs = supervised.load(file, replace(setup, model=setup.model or supervised.Setup.model), reading)
    if not setup.model and any(prediction_columns(list(inputs.X))):
        return _as_evaluate(inputs.table, setup, reading)
    if setup.split:
        raise InputError("--split is for predictions or a fitted model, and this one is cross-validated. Leave it out.")
    from trynext.analyses.errors import error_analysis

    return error_analysis(inputs.model, inputs.X, inputs.y, **inputs.options), inputs.table


def _predicts_as_it_is(model: str) -> bool:
    """Whether it is a saved model, a fitted one, or a function of rows."""
    from trynext.codegen.loading import import_file, load_predictor
    from trynext.introspection.trained import is_fitted

    if model.endswith(".skops") or not names_object(model):
        return model.endswith(".skops")
    if model.endswith(".py"):
        return hasattr(import_file(model), "predict")
    value = load_predictor(model).value
    if hasattr(value, "fit"):
        return is_fitted(value)
    # A function of no arguments builds a model.
    return not callable(value) or any(
        each.default is each.empty for each in inspect.signature(value).parameters.values()
    )


def _as_evaluate(file: "str | LoadedTable", setup: Reviewed, reading: Reading) -> tuple["ErrorAnalysis", "LoadedTable"]:
    from trynext.advice.evaluate.inputs import read_inputs
    from trynext.advice.evaluate.sources import opened
    from trynext.analyses.errors.result import ErrorAnalysis

    predictor = evaluating.Predictor(
        prediction=setup.prediction, probability=setup.probability, model=setup.model or None, trust=setup.trust
    )
    shared = {each.name for each in fields(evaluating.Scoring)} & vars(setup).keys()
    scoring = evaluating.Scoring(**{name: getattr(setup, name) for name in shared})
    given = evaluating.load(file, predictor, scoring, reading)
    roles = evaluating.roles(given.table, scoring)
    split, options = roles.pop("split", None), evaluating.options_of(scoring)
    # A function's answers stay on file, so that tally sees the ones that were reviewed and does not ask again.
    with opened(given.model, None, predictor.answers_file()) as source:
        inputs = read_inputs(source, given.X, given.y, cast("Options", options | roles), split=split)
    return ErrorAnalysis(inputs.rows), given.table
