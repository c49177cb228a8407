"""The transformer that finds a few readable terms in its training rows, and adds them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from trynext.data.frames import Features, as_frame
from trynext.errors import InputError
from trynext.models.base import FrameTransformer, NeedsTarget
from trynext.models.relevance import MAX_TARGET_COLUMNS
from trynext.models.terms.candidates import Candidates
from trynext.models.terms.formulas import Reader, Term, name_of, rounded
from trynext.models.terms.selection import Glm, Link, Selection, linear_design, scaled_basis
from trynext.problem.target import detect_task

SEARCHED_ROWS = 5_000


class Terms(FrameTransformer, NeedsTarget):
    """Add the few named features that help a linear model most, each as one column with a spread of 1.

    A term is a curve of a column, a product of columns, a slope for each level of a category, a cross of two
    categories or bands, or a curve of a formula: arithmetic of up to four columns, or an aggregate by category.

    Parameters
    ----------
    most : int, default 10
        The most columns to add. It stops sooner if no term gains more than chance would.
    link : {"identity", "log", "softmax"}, optional
        That of the model. By default "softmax" if the target looks like classes, else "identity".
    curves : bool, default True
        Whether a term may be of one column alone. Trees need no such terms.
    ignore : list of column names, optional
        Columns that take no part.
    unused : list of column names, optional
        Columns that the model does not get, so that even a straight line in one is worth a term.
    passthrough : bool, default True
        Whether to return the given columns too.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from trynext.models import Terms
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=["age", "dose", "weight"])
    >>> Terms(most=2).fit(X, 2 * X.age.abs() + X.dose * X.weight).names()
    ['a curve of age', 'weight * dose']
    """

    def __init__(
        self,
        most: int = 10,
        link: Link | None = None,
        curves: bool = True,
        ignore: Sequence[Any] = (),
        unused: Sequence[Any] = (),
        passthrough: bool = True,
    ) -> None:
        self.most = most
        self.link = link
        self.curves = curves
        self.ignore = ignore
        self.unused = unused
        self.passthrough = passthrough

    def fit(self, X: Features, y: Any) -> Self:
        if self.link not in (None, "identity", "log", "softmax"):
            raise InputError(f'link must be "identity", "log" or "softmax", not {self.link!r}.')
        frame = self._training_frame(X)
        self.columns_ = frame.columns.tolist()
        link = self.link or ("softmax" if detect_task(y) == "classification" else "identity")
        rows = np.random.default_rng(0).permutation(len(frame))[:SEARCHED_ROWS]
        sample, y = as_frame(frame.iloc[rows].drop(columns=list(self.ignore), errors="ignore")), np.asarray(y)[rows]
        candidates, targets = Candidates(sample), _targets(y.ravel(), link)
        reader = candidates.reader
        design = linear_design(candidates, self.unused, targets - targets.mean(axis=0))
        if not self.curves:
            singles = (term for term in candidates.curves(candidates.numbers) if term.columns[0] not in self.unused)
            design = np.hstack([design, *(term.basis(reader).dense() for term in singles)])
        search = Selection(candidates, Glm(design, targets, link), targets, self.curves)
        search.extend(self.most)
        self.terms_: list[Term] = []
        left = search.model.coefficients[design.shape[1] :]
        for term, mix in zip(search.chosen, search.mixes, strict=True):
            basis, size = scaled_basis(term, reader)
            own, left = left[: mix.shape[1]], left[mix.shape[1] :]
            # Each class has coefficients. Those of the last, which is the second of two, give the term its sign.
            values = mix @ own[:, -1]
            values /= size * (basis.times(values).std() or 1)
            self.terms_.append(replace(term, values=rounded(values, np.abs(values).max())))
        return self

    def transform(self, X: Features) -> Any:
        frame = self._new_frame(X)
        if not hasattr(X, "columns"):
            frame = frame.set_axis(self.columns_, axis=1)
        if missing := [name for term in self.terms_ for name in term.columns if name not in frame]:
            raise InputError(f'The model needs the column "{missing[0]}", which these rows lack. Add it.')
        reader = Reader(frame)
        columns = (term.basis(reader).times(term.values) for term in self.terms_)
        added = pd.DataFrame(dict(zip(self.names(), columns, strict=True)), index=frame.index)
        joined = pd.concat([frame, added], axis=1) if self.passthrough else added
        return joined if hasattr(self, "feature_names_in_") else joined.to_numpy()

    def names(self) -> list[str]:
        """The name of each added column, in the order in which they were found."""
        names: list[str] = []
        for term in self.terms_:
            names.append(f"{term} ({len(names) + 1})" if str(term) in (*names, *self.columns_) else str(term))
        return names

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([*map(name_of, self.columns_ if self.passthrough else []), *self.names()], dtype=object)


def _targets(y: np.ndarray, link: Link) -> np.ndarray:
    if link == "softmax":
        codes = pd.factorize(y, sort=True)[0]
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MAX_TARGET_COLUMNS])
        return (codes[:, None] == common).astype(float)
    values = np.maximum(y.astype(float), 0 if link == "log" else -np.inf)[:, None]
    return values / (values.mean() or 1) if link == "log" else (values - values.mean()) / (values.std() or 1)
