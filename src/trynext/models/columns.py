"""Turns any table into a matrix of numbers."""

from collections.abc import Collection, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.data.convert import to_numbers, vector_width
from trynext.data.frames import Features, as_frame, check_dimensions
from trynext.data.schema import ColumnSchema, Kind, LeftOut, obvious_numbers
from trynext.display.words import listing
from trynext.errors import InputError
from trynext.models.encoders import Categories, Dates, Numbers, Vectors, Words
from trynext.models.pixels import Pixels
from trynext.models.relevance import target_columns
from trynext.pipelines.validation import note_columns

# Up to this many words, a dense matrix is small, and every model and remedy can use it.
MAX_DENSE_WORDS = 300
# Beside other columns, text is usually short (a name, a title), and its rare words are noise.
MIN_ROWS_A_WORD_BESIDE_OTHERS = 5
_FIRST_TEXTS = 100
_ENCODED = (Kind.CATEGORY, Kind.DATE, Kind.TEXT, Kind.IMAGE)


class Columns(TransformerMixin, BaseEstimator):
    """Prepare numbers, categories, dates, free text, images and missing values for any model.

    Missing numbers become the median, with a 0/1 column that marks them. Categories are one-hot encoded, and also
    target encoded if they have over 32 values. Dates become days and calendar parts, and text becomes TF-IDF.
    Text may be in any script. Durations and times of day are numbers, in days. The items of a list are words, unless
    all cells hold equally many numbers. Times with a zone are converted to the zone of the training rows.
    Paths of image files become pixels: brightness at 16 × 16 and color at 4 × 4.
    Constant columns, and ids that are not numbers, are left out.

    Parameters
    ----------
    scale : bool, default True
        Standardize numbers and dates. A sparse matrix is instead divided down to at most 1 in each column.
    ignore : sequence of column names, optional
        Columns to leave out. New rows do not need them.
    text : vectorizer, optional
        A scikit-learn text vectorizer to use in place of TF-IDF. Over 300 words make the output sparse.
    cycles : bool, default False
        Also give each date a 0/1 column for each month, weekday and hour.
    dense : bool, default False
        Convert sparse input to a dense table. By default it stays sparse.

    Attributes
    ----------
    kinds_ : dict
        How each column is read: "number", "category", "date", "text" or "image"; "id" or "constant" if left out.
    sources_ : list
        For each output column, the input column that it came from.

    Examples
    --------
    >>> import pandas as pd
    >>> from trynext.models import Columns
    >>> rows = pd.DataFrame({"age": [31, None, 52], "plan": ["basic", "pro", "basic"], "country": "NZ"})
    >>> Columns().fit(rows).get_feature_names_out().tolist()
    ['age', 'age is missing', 'plan is pro']
    """

    def __init__(
        self,
        scale: bool = True,
        ignore: Sequence[Any] = (),
        text: Any = None,
        cycles: bool = False,
        dense: bool = False,
    ) -> None:
        self.scale = scale
        self.ignore = ignore
        self.text = text
        self.cycles = cycles
        self.dense = dense

    def fit(self, X: Features, y: Any = None) -> "Columns":
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Features, y: Any = None, **_: Any) -> Any:
        if sparse.issparse(X) and not self.dense:
            X = validate_data(self, X, accept_sparse="csr", dtype=float, ensure_all_finite=False)
            # Max-abs scaling, since centering would fill in the zeros.
            peaks = np.zeros(X.shape[1])
            np.fmax.at(peaks, X.indices, np.abs(X.data))
            self.peaks_: Any = np.maximum(peaks, 1) if self.scale else np.ones_like(peaks)
            self.sources_ = list(range(X.shape[1]))
            self.kinds_: dict[Any, Kind] = dict.fromkeys(self.sources_, Kind.NUMBER)
            return self.transform(X)
        frame = self._frame(X, reset=True)
        self.peaks_ = None
        dtypes = {name: dtype for name, dtype in frame.dtypes.items() if name not in self.ignore}
        # The schema keeps every numeric dtype as a number, so a wide table's numbers are not looked at one by one.
        cells = {name: frame[name] for name, dtype in dtypes.items() if not is_numeric_dtype(dtype)}
        self.kinds_ = dict.fromkeys(dtypes, Kind.NUMBER)
        self.kinds_ |= {name: _kind_used(ColumnSchema(column)) for name, column in cells.items()}
        self.numeric_ = [name for name, kind in self.kinds_.items() if kind == Kind.NUMBER]
        self.numbers_ = Numbers(self.scale).fit(values := _floats(frame, self.numeric_, used=self.numeric_))
        others = [(name, kind) for name, kind in self.kinds_.items() if kind in _ENCODED]
        self.encoders_ = [(name, self._encoder(kind, cells[name])) for name, kind in others]
        targets = target_columns(y) if others and np.ndim(y) == 1 else None
        blocks = [
            self.numbers_.transform(values),
            *(encoder.fit_transform(cells[name], targets) for name, encoder in self.encoders_),
        ]
        self.sources_ = [self.numeric_[index] for index in self.numbers_.origins()]
        for (name, _kind), block in zip(others, blocks[1:], strict=True):
            self.sources_ += [name] * block.shape[1]
        return _joined(blocks)

    def transform(self, X: Features) -> Any:
        check_is_fitted(self)
        if self.peaks_ is not None:
            X = sparse.csr_matrix(
                validate_data(self, X, accept_sparse="csr", dtype=float, ensure_all_finite=False, reset=False)
            )
            values = np.where(np.isfinite(X.data), X.data, 0) / self.peaks_[X.indices]
            return sparse.csr_matrix((values, X.indices.copy(), X.indptr.copy()), shape=X.shape)
        frame = self._frame(X, reset=False)
        # A column that gave nothing in training, such as a blank one, is not read: it may now hold anything.
        numbers = self.numbers_.transform(_floats(frame, self.numeric_, used=self.sources_))
        return _joined([numbers, *(encoder.transform(frame[name]) for name, encoder in self.encoders_)])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if self.peaks_ is not None:
            return np.array([f"x{index}" for index in self.sources_], dtype=object)
        names = self.numbers_.names([name if isinstance(name, str) else f"x{name}" for name in self.numeric_])
        names += [part for name, encoder in self.encoders_ for part in encoder.names(str(name))]
        return np.array(names or ["constant"], dtype=object)

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """What was subtracted from each output column, and what it was then divided by."""
        if self.peaks_ is not None:
            return np.zeros_like(self.peaks_), self.peaks_
        size = max(1, len(self.sources_))
        center, spread = np.zeros(size), np.ones(size)
        dated = [(name, encoder.numbers) for name, encoder in self.encoders_ if isinstance(encoder, Dates | Vectors)]
        starts = [(self.sources_.index(name), numbers) for name, numbers in dated if len(numbers.kept)]
        for start, numbers in [(0, self.numbers_), *starts]:
            scaled = slice(start, start + len(numbers.kept))
            center[scaled], spread[scaled] = numbers.center, numbers.spread
        for name, pixels in self.encoders_:
            if isinstance(pixels, Pixels) and pixels.scale and len(pixels.kept):
                start = self.sources_.index(name)
                scaled = slice(start, start + len(pixels.kept))
                center[scaled], spread[scaled] = pixels.mean, pixels.spread
        return center, spread

    def _frame(self, X: Features, reset: bool) -> pd.DataFrame:
        """A frame's columns are matched by name, so their order does not matter; an array's by position."""
        check_dimensions(X)
        X = X.toarray() if sparse.issparse(X) else X
        if not hasattr(X, "columns") and not _is_texts(X):
            X = validate_data(self, X, dtype=None, ensure_all_finite=False, reset=reset)
        frame = as_frame(X)
        if reset:
            if frame.columns.has_duplicates:
                raise InputError(
                    f"Several columns are named {listing(frame.columns[frame.columns.duplicated()])}. Rename them."
                )
            self.columns_ = frame.columns.tolist()
            note_columns(self, self.columns_)
        elif not hasattr(X, "columns") or not hasattr(self, "feature_names_in_"):
            frame = frame.set_axis(self.columns_, axis=1) if frame.shape[1] == len(self.columns_) else frame
        if not reset and (missing := [name for name in dict.fromkeys(self.sources_) if name not in frame.columns]):
            raise InputError(f"The model needs the column {listing(missing)}, which these rows lack. Add it.")
        return frame

    def _encoder(self, kind: Kind, column: pd.Series) -> Any:
        if kind == Kind.IMAGE:
            return Pixels(self.scale)
        if kind == Kind.TEXT and (width := vector_width(column)):
            return Vectors(self.scale, width)
        if kind == Kind.TEXT:
            return Words(self.text, _min_rows_a_word(self.kinds_.values()), column)
        return Dates(self.scale, self.cycles) if kind == Kind.DATE else Categories()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def left_out_by(columns: Columns, frame: pd.DataFrame) -> dict[Any, LeftOut]:
    """The columns that would give it nothing, and why, apart from those that it is told to ignore."""
    found = {}
    frame = frame.loc[:, ~frame.columns.duplicated()]
    obvious = obvious_numbers(frame)
    names = [name for name in frame if name not in columns.ignore]
    schemas = {name: ColumnSchema(frame[name]) for name in names if name not in obvious}
    min_rows = _min_rows_a_word([_kind_used(schemas[name]) if name in schemas else Kind.NUMBER for name in names])
    for name, schema in schemas.items():
        if why := LeftOut.CONSTANT if schema.kind == Kind.CONSTANT else schema.left_out_of_prediction:
            found[name] = why
        elif schema.kind == Kind.TEXT and columns.text is None and not _keeps_words(frame[name], min_rows):
            found[name] = LeftOut.RARE_WORDS
    return found


def _kind_used(schema: ColumnSchema) -> Kind:
    return schema.kind if schema.left_out_of_prediction else schema.read_as


def _min_rows_a_word(kinds: Collection[Kind]) -> int:
    return MIN_ROWS_A_WORD_BESIDE_OTHERS if Kind.NUMBER in kinds or Kind.CATEGORY in kinds else 1


def _keeps_words(column: pd.Series, min_rows: int) -> bool:
    """In ordinary text the first rows are enough to show it, which saves counting the words of all."""
    counted = (Words(None, min_rows, rows).fit_transform(rows, None) for rows in (column.head(_FIRST_TEXTS), column))
    return bool(vector_width(column)) or any(words.shape[1] for words in counted)


def _is_texts(X: Features) -> bool:
    if isinstance(X, list | tuple):
        return any(isinstance(item, str | PathLike) for item in X)
    return (getattr(X, "ndim", 0) == 1 and X.dtype.kind in "OU") or hasattr(X, "to_frame")


def _floats(frame: pd.DataFrame, names: list[Any], used: list[Any]) -> np.ndarray:
    numbers = frame if frame.columns.tolist() == names else frame.reindex(columns=names)
    if all(dtype.kind in "biuf" for dtype in numbers.dtypes):
        return numbers.to_numpy(dtype=float, na_value=np.nan)
    blank, read = np.full(len(frame), np.nan), set(used)
    return np.array([to_numbers(column) if name in read else blank for name, column in numbers.items()]).T


def _joined(blocks: list[Any]) -> Any:
    rows = blocks[0].shape[0]
    blocks = [block for block in blocks if block.shape[1]]
    if sum(block.shape[1] for block in blocks if sparse.issparse(block)) > MAX_DENSE_WORDS:
        return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr", dtype=float)
    if len(blocks) == 1 and not sparse.issparse(blocks[0]):
        return blocks[0].astype(float, copy=False)
    # With no usable column, a constant one lets a model still fit, and predict the average.
    dense = [block.toarray() if sparse.issparse(block) else block for block in blocks]
    return np.hstack(dense or [np.zeros((rows, 1))], dtype=float)
