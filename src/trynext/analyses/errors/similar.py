"""Groups of texts or images that lie near some mistakes in a pretrained encoder's space, for slices to be made of."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import normalize

from trynext.analyses.errors.slice_features import SliceFeature
from trynext.data.convert import to_texts
from trynext.data.images import short_name
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.problem import Problem

# The mistakes are cut into each of these numbers of groups, and each group is widened to these shares of the rows.
GROUP_COUNTS = (2, 5, 12)
ROW_SHARES = (0.03, 0.06, 0.12, 0.25)
MIN_MISTAKES = 5
# Ward's tree needs memory for the square of this.
MAX_MISTAKES = 2_000
EXAMPLES = 2
_EXAMPLE_CHARACTERS = 60


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    """The tested rows' vectors, of length 1 or for an empty cell 0, and how a rule quotes each row."""

    column: Any
    name: str
    vectors: np.ndarray
    quotes: list[str]


def encoded_columns(predicted: PredictedRows) -> list[EncodedColumn]:
    """One for each column that an encoder was asked for. The problem holds the vectors, so nothing is encoded."""
    problem, found = predicted.data, []
    if not isinstance(problem, Problem) or problem.frame is None:
        return []
    for encoder, column in ((each, column) for each in problem.encoders for column in each.columns):
        cells = problem.frame[column].take(predicted.rows)
        if not any(texts := to_texts(cells).tolist()):
            continue
        vectors = clone(encoder).set_params(columns=[column]).fit_transform(cells.to_frame())
        quotes = list(map(short_name if encoder.images else _quoted, texts))
        name = column if isinstance(column, str) else "the image" if encoder.images else "the text"
        found.append(EncodedColumn(column, name, normalize(vectors), quotes))
    return found


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= _EXAMPLE_CHARACTERS else f'"{textwrap.wrap(line, _EXAMPLE_CHARACTERS)[0]}…"'


def similarity_features(encoded: EncodedColumn, excess: np.ndarray) -> Iterator[SliceFeature]:
    """Whether each row is near a group of mistakes. `excess` is above 0 only for the mistakes that may be seen."""
    from scipy.cluster.hierarchy import cut_tree, linkage

    vectors = encoded.vectors
    mistakes = np.flatnonzero((excess > 0) & vectors.any(axis=1))
    mistakes = mistakes[np.argsort(-excess[mistakes], kind="stable")[:MAX_MISTAKES]]
    if len(mistakes) < 2 * MIN_MISTAKES:
        return
    cuts = cut_tree(linkage(vectors[mistakes], "ward"), [count for count in GROUP_COUNTS if count < len(mistakes)]).T
    for group in dict.fromkeys(tuple(mistakes[labels == each]) for labels in cuts for each in np.unique(labels)):
        if len(members := np.array(group)) < MIN_MISTAKES:
            continue
        total = vectors[members].sum(axis=0)
        similarity = vectors @ normalize([total])[0]
        # A member is compared with the others only. Every mistake is like itself, which would make any group look bad.
        similarity[members] = (vectors[members] * normalize(total - vectors[members])).sum(axis=1)
        typical = dict.fromkeys(encoded.quotes[row] for row in members[np.argsort(-similarity[members])])
        examples = " or ".join(list(typical)[:EXAMPLES])
        phrases = [f"{encoded.name} {verb} {examples}" for verb in ("is unlike", "is like")]
        for least in np.quantile(similarity, 1 - np.array(ROW_SHARES)):
            yield SliceFeature(encoded.column, encoded.name, (similarity >= least).astype(float), phrases=phrases)
