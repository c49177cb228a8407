"""Free text, and the words that misread texts have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.convert import to_texts
from trynext.data.words import split_words
from trynext.problem.predicted_rows import PredictedRows

# The opening of a long document is enough to tell what it is about, and keeps the cost in proportion to the rows.
MAX_CHARACTERS = 600
MIN_MISREAD = 3
# The z-score from which a word is listed. Thousands are compared, so the list is a place to look, not a proof.
MIN_Z = 2.5
MAX_WORDS = 30


@dataclass(frozen=True, eq=False)
class Texts:
    """A column of text. `present` has a 1 where a row has one of the `words`."""

    column: Any
    values: np.ndarray
    lengths: np.ndarray
    words: np.ndarray
    present: Any

    @classmethod
    def of(cls, column: pd.Series) -> "Texts":
        values = to_texts(column).to_numpy(dtype=object)
        found = [dict.fromkeys(split_words(text[:MAX_CHARACTERS].lower(), apostrophes=True)) for text in values]
        codes, words = pd.factorize(np.array([word for each in found for word in each], dtype=object))
        starts = np.cumsum([0, *map(len, found)])
        present = sparse.csr_matrix((np.ones(len(codes)), codes, starts), shape=(len(values), len(words)))
        return cls(column.name, values, np.array([len(text) for text in values], dtype=float), words, present)

    @property
    def name(self) -> str:
        return self.column if isinstance(self.column, str) else "text"


def common_words(predicted: PredictedRows, texts: Sequence[Texts]) -> pd.DataFrame:
    """Words whose texts are misread more often than the other texts of their class.

    For a quantity, a text is misread when its error is in the worst tenth.
    """
    classify = predicted.data.task == "classification"
    wrong = (
        predicted.truth != predicted.prediction.values
        if classify
        else predicted.errors > np.quantile(predicted.errors, 0.9)
    )
    kinds = predicted.truth if classify else np.zeros(len(wrong), dtype=int)
    found = []
    for text, kind in ((text, kind) for text in texts for kind in np.unique(kinds[wrong])):
        among = kinds == kind
        present, usual = text.present[among], wrong[among].mean()
        having, misread = present.T @ np.ones(among.sum()), present.T @ wrong[among].astype(float)
        excess = (misread - usual * having) / np.sqrt(usual * (1 - usual) * having + 0.5)
        given = predicted.data.target.classes[kind] if classify else None
        found += [
            (excess[at], text.words[at], text.name, given, int(misread[at]), int(having[at]), usual)
            for at in np.flatnonzero((misread >= MIN_MISREAD) & (excess >= MIN_Z))
        ]
    table = pd.DataFrame(found, columns=["excess", "word", "column", "given", "misread", "texts", "usual_rate"])
    table = table.sort_values("excess", ascending=False, kind="stable", ignore_index=True).head(MAX_WORDS)
    table.insert(6, "rate", table["misread"] / table["texts"])
    return table.drop(columns="excess")
