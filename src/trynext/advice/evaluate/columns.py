"""Recognizes the columns of a table that hold a model's predictions."""

import re
from typing import Any

import pandas as pd

from trynext.data.schema import Kind, kind_of
from trynext.display.words import listing
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.dataset import Dataset

_PREDICTION = re.compile(r"(?i)(y_?|model[\W_])?pred(s|icted|ictions?)?([\W_](label|class|value))?|y_?hat")
_PROBABILITY = re.compile(r"(?i)(y_?|pred(ict(ed)?)?[\W_])?(prob(s|as?|ability|abilities)?|logits?)([\W_].+)?")
_BOOKKEEPING = re.compile(r"(?i)split|fold|set|id|row|index")


def prediction_columns(names: list[Any]) -> tuple[list[Any], list[Any]]:
    """The columns that are named like predicted labels or numbers, and those named like probabilities."""
    decisions = [name for name in names if _PREDICTION.fullmatch(str(name))]
    return decisions, [name for name in names if _PROBABILITY.fullmatch(str(name))]


def pointer_to_evaluate(data: Dataset, keep: list[Any]) -> str | None:
    """A caution if the table holds predictions. If it holds nothing else, that is an error."""
    predictions, probabilities = prediction_columns([name for name in data.columns if name not in keep])
    if (frame := data.frame) is None or not (predictions or probabilities):
        return None
    numeric = [name for name in probabilities if pd.api.types.is_numeric_dtype(frame[name])]
    if not (found := predictions + (numeric if data.task == "classification" else [])):
        return None
    names = listing(f'"{name}"' for name in found)
    text = (
        f"This table seems to hold a model's predictions, in {names}. diagnose fits a new model with those as inputs, "
        "so its score is not that of the model that made them. To diagnose that model, use evaluate. "
        f"If they are meant as inputs, use {keyword('keep', found)}."
    )
    rest = (name for name in frame if name not in found and name not in data.roles.values())
    if all(_BOOKKEEPING.fullmatch(str(name)) or kind_of(frame[name]) == Kind.ID for name in rest):
        raise InputError(text)
    return text
