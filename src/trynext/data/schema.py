"""Decides what each column is, for every command, and when a column is left out.

`trynext.data.convert` then reads the cells of each kind.
"""

import re
from enum import StrEnum
from functools import cached_property
from itertools import accumulate

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from trynext.data.convert import has_date_dtype, learn_order, read_cells, to_hashable, to_numbers
from trynext.data.images import holds_images, is_image_name
from trynext.data.spellings import days_in, is_collection, middle_of, text_of
from trynext.data.words import split_words, word_count

# With fewer rows, all values can be different by chance.
MIN_ROWS_FOR_ID = 20
UNIQUE_SHARE_FOR_ID = 0.95
# Phrases that repeat often are categories, however many words they have.
UNIQUE_SHARE_FOR_TEXT = 0.2
MEAN_WORDS_FOR_TEXT = 2.5
# Values that seldom repeat are of no use as categories, so fewer words make them text, if those words do repeat.
MEAN_WORDS_FOR_SHORT_TEXT = 1.5
UNIQUE_WORD_SHARE_FOR_SHORT_TEXT = 0.8
# A `shop_id` with up to this many labels is a category like any other. With more, it names individuals.
MAX_LABELS_OF_PLAIN_CATEGORY = 30
_SAMPLED_VALUES = 300
_FIRST_ROWS = 200
# Every spelling of a date has a four-digit year or two separate numbers.
_DATE_DIGITS = re.compile(r"\d{4}|\d\D+\d")
_LONGEST_DATE = 100
# A name such as `shop_id` marks an id even if its values repeat. One such as `order_no` does only if they are unique.
_SURE_ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z](Id|ID)$")
_LIKELY_ID_NAME = re.compile(r"(?i:(^|[\W_])(uuid|guid|key|index|no|nr|number)$|^id[\W_]|^unnamed: 0$)")


class Kind(StrEnum):
    """What a column holds. Saved models store the value as plain text, so compare with `==`, not `is`."""

    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    # The paths of image files.
    IMAGE = "image"
    # Nearly every row has a value of its own, which only names the row.
    ID = "id"
    CONSTANT = "constant"


class LeftOut(StrEnum):
    """Why a column is not used. Each value completes the sentence "The column is ..."."""

    ID = "an id"
    TEXT = "free text"
    LISTS = "made of lists"
    RARE_WORDS = "text whose words are all too rare"
    CONSTANT = "constant"


_LEFT_OUT = {Kind.ID: LeftOut.ID, Kind.TEXT: LeftOut.TEXT, Kind.CONSTANT: LeftOut.CONSTANT}


class ColumnSchema:
    """What one column is, how to read it, and whether to use it. Cells are scanned only if an answer needs them."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self._column)

    @cached_property
    def read_as(self) -> Kind:
        """The kind, except that an id or a constant is read as what its cells are: NUMBER, CATEGORY or DATE."""
        if not _has_number_type(self._column) and self.kind not in (Kind.ID, Kind.CONSTANT):
            return self.kind
        if holds_numbers(self._column):
            return Kind.NUMBER
        return Kind.DATE if has_date_dtype(self._column) else Kind.CATEGORY

    @property
    def left_out_of_prediction(self) -> LeftOut | None:
        """Numbers always stay: a numeric id may carry the order of the rows, and the audit says when it does harm."""
        if not (is_numeric_dtype(self._column.dtype) or self._column.count()):
            # Nothing says what other rows will hold here: a column that began later is blank in all early ones.
            return LeftOut.CONSTANT
        if self.read_as in (Kind.NUMBER, Kind.TEXT):
            return None
        return _LEFT_OUT.get(self.kind)

    @property
    def left_out_of_distances(self) -> LeftOut | None:
        """For clusters, components and anomalies, which have no target to show that a column is noise.

        A `customer_id` that repeats can help a prediction, but it does not say how alike two rows are.
        """
        if self.kind == Kind.TEXT and holds_lists(self._column):
            return LeftOut.LISTS if len(_distinct(self._column)) > MAX_LABELS_OF_PLAIN_CATEGORY else None
        if self.kind not in (Kind.NUMBER, Kind.CATEGORY):
            return _LEFT_OUT.get(self.kind)
        present = self._column.dropna()
        distinct = len(_distinct(present))
        if distinct == 1:
            return LeftOut.CONSTANT
        named_id = _SURE_ID_NAME.search(str(present.name))
        if self.kind == Kind.NUMBER:
            values = to_numbers(present)
            return LeftOut.ID if named_id and (values == values.round()).all() else None
        never_repeats = distinct == len(present)
        return LeftOut.ID if never_repeats or (named_id and distinct > MAX_LABELS_OF_PLAIN_CATEGORY) else None


def kind_of(column: pd.Series) -> Kind:
    values, present = _distinct(column), int(column.count())
    distinct = len(values)
    # Being missing counts as one more value.
    if distinct + (present < len(column)) <= 1:
        return Kind.CONSTANT
    if has_date_dtype(column):
        return Kind.DATE
    unique = present >= MIN_ROWS_FOR_ID and distinct >= UNIQUE_SHARE_FOR_ID * present
    if holds_numbers(column):
        return Kind.ID if unique and _has_number_type(column) and _is_numeric_id(column.dropna()) else Kind.NUMBER
    sample = [text_of(value) for value in np.asarray(values)[:: max(1, distinct // _SAMPLED_VALUES)].tolist()]
    if any(map(is_image_name, sample)) and holds_images(column):
        return Kind.IMAGE
    if _are_lists(sample):
        return Kind.TEXT
    may_be_dates = sum(bool(_DATE_DIGITS.search(value[:_LONGEST_DATE])) for value in sample) >= len(sample) / 2
    if may_be_dates and learn_order(column, "mdy"):
        return Kind.DATE
    varied = distinct > min(100, UNIQUE_SHARE_FOR_TEXT * present) and distinct > min(30, present / 2)
    # Counting stops at enough words, since texts can be long.
    if varied and any(words >= MEAN_WORDS_FOR_TEXT * len(sample) for words in accumulate(map(word_count, sample))):
        return Kind.TEXT
    if present >= MIN_ROWS_FOR_ID and distinct > present / 2 and _are_short_texts(sample):
        return Kind.TEXT
    return Kind.ID if unique else Kind.CATEGORY


def _are_short_texts(sample: list[str]) -> bool:
    """Phrases such as "too small" share their words. In ids such as "Order 17", the digits tell rows apart."""
    pieces = [re.split(r"[\s,;|]+", value.lower()) for value in sample]
    if sum(word_count(" ".join(each)) for each in pieces) < MEAN_WORDS_FOR_SHORT_TEXT * len(sample):
        return False
    phrases = [" ".join(piece for piece in each if not re.search(r"[\d@/]", piece)) for each in pieces]
    words = split_words(" ".join(phrases))
    return len(set(phrases)) > 1 and len(set(words)) <= UNIQUE_WORD_SHARE_FOR_SHORT_TEXT * len(words)


def holds_lists(column: pd.Series) -> bool:
    """Whether the cells are lists or records, or the text that a file has for them."""
    present = column.dropna()
    return _are_lists([text_of(cell) for cell in present.iloc[:: max(1, len(present) // _SAMPLED_VALUES)].tolist()])


def _are_lists(sample: list[str]) -> bool:
    # Half is enough, since a cell with one item is often written without its brackets.
    return 2 * sum(map(is_collection, sample)) > len(sample)


def holds_numbers(column: pd.Series) -> bool:
    """Whether `to_numbers` reads the cells as quantities, whatever the column's kind."""
    if _has_number_type(column) or holds_durations(column):
        return True
    # A few intervals are bins, which a model can tell apart as categories.
    are_intervals = column.dtype.kind == "O" and read_cells(column, middle_of) is not None
    return are_intervals and column.nunique() > MAX_LABELS_OF_PLAIN_CATEGORY


def holds_durations(column: pd.Series) -> bool:
    """Whether the cells are durations or times of day, as objects or as text."""
    if column.dtype.kind != "O" or has_date_dtype(column):
        return column.dtype.kind == "m"
    return read_cells(column, days_in) is not None


def _has_number_type(column: pd.Series) -> bool:
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return is_numeric_dtype(column.dtype) or (column.dtype == object and infer_dtype(column) in numeric)


def obvious_numbers(frame: pd.DataFrame) -> set[str]:
    """The columns whose first rows prove that they are numbers and never left out. It saves scanning a wide table."""
    plain = [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes]
    head = frame.head(_FIRST_ROWS).loc[:, plain]
    values = head.to_numpy(dtype=float)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    # An id is made of whole numbers, which are either unique or in a column named like an id.
    fractional = (np.floor(values) < values).any(axis=0)
    repeats = (np.diff(np.sort(np.where(np.isinf(values), np.nan, values), axis=0), axis=0) == 0).mean(axis=0) > 0.5
    named_id = np.array([bool(_SURE_ID_NAME.search(str(name))) for name in head], dtype=bool)
    return set(head.columns[varies & (fractional | (repeats & ~named_id))])


def _distinct(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    """The different values that are not missing. Cells of mixed types, such as lists, count as their text."""
    column = to_hashable(column)
    if column.dtype == object and not _has_number_type(column) and infer_dtype(column) != "string":
        column = column.map(text_of, na_action="ignore")
    # Unlike the series' method, the array's builds no index, which on a small table is most of the work.
    return column.array.factorize()[1]


def _is_numeric_id(column: pd.Series) -> bool:
    """Whether unique numbers are whole, and either are named like an id or count the rows one by one."""
    values, name = to_numbers(column), str(column.name)
    if not np.isfinite(values).all() or (values != values.round()).any():
        return False
    return bool(_SURE_ID_NAME.search(name) or _LIKELY_ID_NAME.search(name) or np.ptp(values) == len(values) - 1)
