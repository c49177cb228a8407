"""Reads predictions in whatever form a model gave them, and writes corrected ones back in that form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from trynext.data.frames import as_frame
from trynext.display.words import listing, number
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.prediction import Prediction
from trynext.problem.target import Target, places_in

Kind: TypeAlias = Literal["numbers", "labels", "positive", "confidence", "table"]
Scale: TypeAlias = Literal["probability", "percent", "logit", "unnormalized", "margin"]

# The class of every answer that names no class. No row truly has it, so such an answer is always an error.
NO_ANSWER = "(no answer)"
# In a frame of probabilities, a column of this name holds the labels that the model decided on.
DECISION = "prediction"
# The column of a decision function, which ranks the rows of two classes but gives no probabilities.
MARGIN = "decision_function"
# How far from 1 a row's probabilities may sum, as they do when each was rounded.
_SUM_TOLERANCE = 0.02
# Probabilities are kept this far from 0 and 1 when they are written as logits.
_TINY = 1e-15
# Log-odds stay below this, so that larger numbers, if none is negative, are percentages.
_LARGEST_LOGIT = 20
_PUNCTUATION = " \t\r\n.!\"'`*"


@dataclass(frozen=True, eq=False)
class Form:
    """How a model's predictions are written.

    `kind` is "numbers" for regression, "labels", "positive" for one number that rises with the class at the position
    `positive`, "confidence" for a label beside that label's own probability, or "table" for a column a class.
    `classes` are the target's, then any that only the model names.
    """

    kind: Kind
    classes: np.ndarray
    positive: int | None = None
    scale: Scale = "probability"

    @classmethod
    def of(cls, given: pd.DataFrame, target: Target, positive_named: bool = False) -> "Form":
        """Tell the form from `given`, a result of `tabulated` with a row for each of the target's."""
        scores, classes = _scores(given), target.classes
        if target.task == "regression":
            if given.shape[1] > 1:
                raise InputError(f"The target is a number, but each row has {given.shape[1]} predictions. Give one.")
            return cls("numbers", classes)
        if scores.shape[1] > 1:
            classes = _with_column_classes(classes, scores.columns)
            return cls("table", classes, target.positive if len(classes) == 2 else None, _scale(_floats(scores)))
        if scores.columns[0] == MARGIN and len(classes) == 2:
            return cls("positive", classes, target.positive, "margin")
        column, values = scores.iloc[:, 0], _floats(scores)[:, 0]
        if given.shape[1] > 1 and len(classes) > 2:
            raise InputError(
                f'There are {len(classes)} classes, and "{column.name}" is only one probability. '
                "Give the predicted labels alone, or a column of probabilities for each class."
            )
        if given.shape[1] > 1 and _are_confidences(values, _label_places(given[DECISION], classes)):
            return cls("confidence", classes, target.positive, _scale(values[:, None]))
        is_score = given.shape[1] > 1 or _are_scores(column, values, classes)
        if is_score and len(classes) == 2:
            positive = target.positive if positive_named else _favored_class(scores.columns[0], values, target)
            return cls("positive", classes, positive, _scale(values[:, None]))
        if is_score or ((places := _label_places(column, classes)) < 0).all():
            raise InputError(
                f'The predictions, such as "{column.iloc[0]}", are not among the target\'s classes: '
                f"{listing(classes)}. Give those labels, or a column of probabilities for each class."
            )
        labels = cls("labels", classes, target.positive)
        return labels.with_no_answer() if (places < 0).any() else labels

    def with_no_answer(self) -> "Form":
        return replace(self, classes=_extended(self.classes, [NO_ANSWER]))

    def read(self, predictions: Any) -> Prediction:
        """A missing number or probability is NaN. A label that is no class is `NO_ANSWER`, or -1 if there is none."""
        given = tabulated(predictions)
        if self.kind == "numbers":
            values = _floats(given)[:, 0]
            return Prediction(np.where(np.isfinite(values), values, np.nan))
        if self.kind == "labels":
            places = _label_places(given.iloc[:, 0], self.classes)
            return Prediction(np.where(places < 0, places_in(self.classes, [NO_ANSWER])[0], places))
        scores = _scores(given)
        values, margins = _floats(scores), None
        decided = _label_places(given[DECISION], self.classes) if given.shape[1] > scores.shape[1] else np.array(-1)
        if self.scale == "margin":
            return Prediction(np.where(decided < 0, values[:, 0] > 0, decided), margins=values[:, 0])
        if scores.shape[1] == 1:
            if len(self.classes) != 2:
                raise InputError(f"There are {len(self.classes)} classes. Give a column of probabilities for each.")
            share = expit(values[:, 0]) if self.scale == "logit" else values[:, 0] / self._whole
            if self.kind == "confidence":
                if not decided.ndim:
                    raise InputError(f'A confidence needs its label beside it, in a column named "{DECISION}".')
                share = np.select([decided < 0, decided == self.positive], [np.nan, share], 1 - share)
            table = np.column_stack([share, 1 - share] if self.positive == 0 else [1 - share, share])
            # Large logits all give a probability of 1, which would lose their order.
            margins = values[:, 0] * (-1 if self.positive == 0 else 1) if self.scale == "logit" else None
        else:
            table = np.zeros((len(values), len(self.classes)))
            table[:, self._column_places(scores.columns)] = self._normalized(values)
        if ((table < -_SUM_TOLERANCE) | (table > 1 + _SUM_TOLERANCE)).any():
            raise InputError(f"These predictions are not on the evaluated ones' {self.scale} scale. Convert them.")
        return Prediction(np.where(decided < 0, table.argmax(axis=1), decided), table.clip(0, 1), margins)

    def write(self, prediction: Prediction, like: Any) -> Any:
        """`prediction` in the shape, scale and container of `like`. Without probabilities, it is written as labels."""
        index = like.index if isinstance(like, pd.Series | pd.DataFrame) else None
        if self.kind == "numbers":
            values = prediction.values
        elif self.kind == "labels" or prediction.probabilities is None:
            values = self.classes[prediction.values]
        elif (scores := _scores(given := tabulated(like))).shape[1] == given.shape[1] == 1:
            share = prediction.probabilities[:, 0 if self.positive == 0 else 1]
            values = logit(share.clip(_TINY, 1 - _TINY)) if self.scale == "logit" else share * self._whole
        else:
            places = self._column_places(scores.columns) if scores.shape[1] > 1 else np.array([self.positive])
            table = prediction.probabilities[:, places]
            if self.kind == "confidence":
                table = np.take_along_axis(prediction.probabilities, prediction.values[:, None], axis=1)
            table = np.log(table.clip(_TINY)) if self.scale == "logit" else table * self._whole
            if index is None and isinstance(given.columns, pd.RangeIndex):
                return table
            frame = pd.DataFrame(table, index=index, columns=scores.columns)
            if given.shape[1] > scores.shape[1]:
                frame[DECISION] = self.classes[prediction.values]
            return frame[given.columns]
        if not isinstance(like, pd.DataFrame):
            return values if index is None else pd.Series(values, index, name=like.name)
        # Labels do not belong under the name of a probability.
        is_same_kind = like.shape[1] == 1 and (self.kind != "positive" or prediction.probabilities is not None)
        return pd.DataFrame(values, index, like.columns) if is_same_kind else pd.Series(values, index)

    def named(self, given: pd.DataFrame) -> pd.DataFrame:
        """`given` under names by which the command finds its columns in a file, and reads them as this form does."""
        if self.kind in ("numbers", "labels"):
            return given.set_axis([DECISION], axis=1)
        lone = f"probability_{self.classes[self.positive]}" if self.kind == "positive" else "probability"
        names = {name: f"probability_{name}" if self.kind == "table" else lone for name in _scores(given)}
        return given.rename(columns=names)

    @property
    def note(self) -> str | None:
        """How the predictions were read, where the user could have meant something else."""
        if self.kind == "confidence":
            return "The probabilities were read as those of each row's predicted class, since they are high for both."
        if self.kind == "positive" and self.scale != "margin":
            what = {"percent": "percentage", "logit": "logit (log-odds)"}.get(self.scale, "probability")
            return f'The predictions were read as the {what} of "{self.classes[self.positive]}".'
        return {
            "percent": "The predictions were read as percentages.",
            "logit": "The predictions were read as logits, and turned into probabilities by softmax.",
            "unnormalized": "The probabilities do not sum to 1, so each row was divided by its sum.",
        }.get(self.scale)

    @property
    def _whole(self) -> int:
        return 100 if self.scale == "percent" else 1

    def _normalized(self, values: np.ndarray) -> np.ndarray:
        if self.scale == "logit":
            return softmax(values, axis=1)
        totals = values.sum(axis=1, keepdims=True)
        return values / np.where(totals > 0, totals, np.nan)

    def _column_places(self, columns: pd.Index) -> np.ndarray:
        places = places_in(self.classes, _column_classes(self.classes, columns))
        if (places < 0).any():
            raise InputError(
                f'The column "{columns[places < 0][0]}" is for none of {listing(self.classes)}. Rename it.'
            )
        return places


def tabulated(predictions: Any) -> pd.DataFrame:
    """Predictions as a frame with a row for each: one column, or one for each class."""
    if isinstance(predictions, Mapping):
        return pd.DataFrame(predictions)
    if isinstance(predictions, list | tuple):
        rows = listed(predictions)
        if names := list({name: None for each in rows if isinstance(each, dict) for name in each}):
            # A lone value belongs in the only column. Among several columns, it is a row with no answer.
            lone = names if len(names) == 1 else []
            return pd.DataFrame([each if isinstance(each, dict) else dict.fromkeys(lone, each) for each in rows])
        width = max((len(each) for each in rows if isinstance(each, list | tuple)), default=0)
        # Among rows of probabilities, a lone None or word is a row with no answer.
        padded = (each if isinstance(each, list | tuple) else [each, *[None] * (width - 1)] for each in rows)
        return pd.DataFrame(list(padded) if width else {0: rows})
    if not hasattr(predictions, "shape") or not 1 <= len(predictions.shape) <= 2:
        what = f"of shape {predictions.shape}" if hasattr(predictions, "shape") else f"a {type(predictions).__name__}"
        raise InputError(f"The predictions are {what}. Give a label, a number or a row of probabilities for each row.")
    # A tensor may be on a GPU or be part of a gradient, and then only its own `tolist` can read it.
    is_tensor = hasattr(predictions, "tolist") and not isinstance(predictions, np.ndarray | pd.Series)
    return as_frame(predictions.tolist() if is_tensor else predictions)


def listed(predictions: Any) -> list[Any]:
    """Predictions as a plain value for each row, which `tabulated` turns back into the same frame."""
    if isinstance(predictions, list | tuple):
        return [_plain_answer(each) for each in predictions]
    given = tabulated(predictions)
    # The name of a lone column of probabilities may say which class they are for.
    if given.shape[1] == 1 and not (isinstance(given.columns[0], str) and are_measurements(given)):
        return given.iloc[:, 0].tolist()
    return given.to_numpy().tolist() if isinstance(given.columns, pd.RangeIndex) else given.to_dict("records")


def _plain_answer(answer: Any) -> Any:
    """A Hugging Face pipeline answers with the best label and its score, or with a list of those for every class."""
    if isinstance(answer, dict):
        return answer["label"] if answer.keys() == {"label", "score"} else answer
    if isinstance(answer, list) and answer and isinstance(answer[0], dict) and answer[0].keys() == {"label", "score"}:
        return {each["label"]: each["score"] for each in answer} if len(answer) > 1 else answer[0]["label"]
    return answer.tolist() if hasattr(answer, "tolist") else answer


def answered(prediction: Prediction) -> np.ndarray:
    """Which rows have a prediction that can be scored."""
    if prediction.probabilities is not None:
        return ~np.isnan(prediction.probabilities).any(axis=1)
    return ~np.isnan(prediction.values)


def per_unit(prediction: Prediction, exposure: np.ndarray | None) -> Prediction:
    """With an exposure, a model predicts totals, and the target is held per unit."""
    return prediction if exposure is None else replace(prediction, values=prediction.values / exposure)


def are_measurements(given: pd.DataFrame) -> bool:
    """Whether there is one number for each row, and some are not whole."""
    return given.shape[1] == 1 and bool((np.nan_to_num(_floats(given), posinf=0, neginf=0) % 1).any())


def _scores(given: pd.DataFrame) -> pd.DataFrame:
    return given.drop(columns=DECISION) if given.shape[1] > 1 and DECISION in given else given


def _floats(given: pd.DataFrame) -> np.ndarray:
    columns = (pd.to_numeric(column, errors="coerce") for _, column in given.items())
    return np.column_stack([column.to_numpy(dtype=float, na_value=np.nan) for column in columns])


def _label_places(labels: pd.Series, classes: np.ndarray) -> np.ndarray:
    """Each label's class, or -1. A language model's "Positive." is the class "positive"."""
    codes, levels = pd.factorize(labels)
    places = places_in(classes, levels)
    places[places < 0] = places_in(classes, [str(level).strip(_PUNCTUATION) for level in levels[places < 0]])
    return np.append(places, -1)[codes]


def _are_scores(column: pd.Series, values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a column is mostly numbers, and those are not the classes: some are fractions, or most name none."""
    numeric = np.isfinite(values)
    if numeric.sum() <= column.count() / 2:
        return False
    if (fractional := np.where(numeric, values, 0) % 1 != 0).any():
        return bool((_label_places(column[fractional].head(100), classes) < 0).any())
    return bool((_label_places(column[numeric], classes) < 0).mean() > 0.5)


def _are_confidences(values: np.ndarray, decided: np.ndarray) -> bool:
    """Whether the values are mostly above a half whichever class was decided on, and no threshold parts the two."""
    sides = [values[(decided == code) & np.isfinite(values)] for code in (0, 1)]
    if not all(map(len, sides)) or (scale := _scale(values[:, None])) == "logit":
        return False
    overlap = sides[0].max() > sides[1].min() and sides[1].max() > sides[0].min()
    return overlap and min(np.median(side) for side in sides) > (50 if scale == "percent" else 0.5)


def _scale(values: np.ndarray) -> Scale:
    values = values[~np.isnan(values).any(axis=1)]
    if not len(values):
        raise InputError("No row has a number for every class. Give labels, or a column of probabilities a class.")
    totals, largest = values.sum(axis=1), values.max()
    if values.min() < -1e-6:
        return "logit"
    if values.shape[1] > 1:
        for scale, whole in (("probability", 1), ("percent", 100)):
            if (np.abs(totals[totals > 0] / whole - 1) <= _SUM_TOLERANCE).all():
                return scale  # type: ignore[return-value]
        return "unnormalized"
    if largest <= 1 + 1e-6:
        return "probability"
    if _LARGEST_LOGIT < largest <= 100:
        return "percent"
    raise InputError(
        f"The predictions run from {number(values.min())} to {number(largest)}, so it is unclear whether they are "
        "labels, probabilities, percentages or logits. Scale them to lie between 0 and 1."
    )


def _column_classes(classes: np.ndarray, columns: pd.Index) -> list[Any]:
    """The class that each column is for: by its name, less what all names share, or unnamed in sorted order."""
    names = [str(name) for name in columns]
    start = re.sub(r"[^\W_]*$", "", shared := _shared_start(names))
    end = re.sub(r"^[^\W_]*", "", _shared_start([name[::-1] for name in names])[::-1])
    readings: list[list[Any]] = [list(columns)]
    readings += [[name.removeprefix(each).removesuffix(end) for name in names] for each in (start, shared)]
    best = max(readings, key=lambda reading: len(set(places_in(classes, reading)) - {-1}))
    found = places_in(classes, best)
    if isinstance(columns, pd.RangeIndex) and len(columns) == len(classes) and (found < 0).any():
        return list(classes)
    # With spare unnamed columns and no class 0, the first column could be for class 0 or for class 1.
    is_ambiguous = isinstance(columns, pd.RangeIndex) and len(columns) > len(classes) and found[0] < 0
    if is_ambiguous or (found < 0).all() or len(set(found[found >= 0])) < (found >= 0).sum():
        raise InputError(
            f"The columns of probabilities ({listing(names)}) are not named for the target's classes "
            f"({listing(classes)}). Give a frame with one column named for each class."
        )
    return best


def _shared_start(names: list[str]) -> str:
    return "".join(each[0] for each in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False)))


def _with_column_classes(classes: np.ndarray, columns: pd.Index) -> np.ndarray:
    """The target's classes, and after them those that the model knows and these rows lack."""
    named = _column_classes(classes, columns)
    places = places_in(classes, named)
    lacking = [label for place, label in enumerate(classes) if place not in places]
    if lacking and ((places < 0).any() or isinstance(columns, pd.RangeIndex)):
        raise InputError(
            f"The columns of probabilities ({listing(columns)}) have none for the class {listing(lacking)}. "
            "Give a frame with one column named for each class."
        )
    return _extended(classes, [label for label, place in zip(named, places, strict=True) if place < 0])


def _extended(classes: np.ndarray, more: list[Any]) -> np.ndarray:
    return np.array([*classes.tolist(), *more], dtype=object) if more else classes


def _favored_class(name: Any, values: np.ndarray, target: Target) -> int | None:
    """The class that a lone column is for: 1 or True, else the one in its name, else the one it rises with."""
    if target.classes.dtype.kind in "biuf" and target.classes[1] == 1:
        return 1
    suffix = re.split(r"[\W_]", str(name), maxsplit=1)[-1]
    if isinstance(name, str) and (place := places_in(target.classes, [suffix])[0]) >= 0:
        return int(place)
    ranks = pd.Series(values).rank().groupby(target.values).mean()
    if ranks.isna().any():
        raise InputError(f"One class has no predictions. Name the class that they are for with {keyword('positive')}.")
    return int(ranks.idxmax())
