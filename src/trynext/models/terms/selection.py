"""Forward selection of terms in a generalized linear model, by score tests."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from trynext.data.convert import to_labels
from trynext.models.encoders import MAX_LEVELS, Categories, Numbers
from trynext.models.terms.candidates import FINE, Candidates
from trynext.models.terms.formulas import Arithmetic, Basis, Number, PiecewiseLinear, Quantity, Reader, Term

Link: TypeAlias = Literal["identity", "log", "softmax"]

# The ridge penalty: each coefficient is pulled toward zero as if by this many more rows.
PRIOR_ROWS = 2.0
# A term is charged this many times what it would gain by chance. Akaike's criterion charges 2.
CHANCE_COST = 2.0
# And as the best of hundreds, it must gain this many times what one coefficient gains by chance, beyond that.
SELECTION_COST = 12.0
# A term must also remove this share of the squared error, however many rows there are.
SMALLEST_SHARE = 0.001
# A formula, and each further column, counts against a term by this factor: a plainer one is likelier to be true.
_PLAINER = 0.88
# In each round, this many of the candidates that lead by a rough score get the exact one.
_SHORTLIST = 10
# This many of the best formulas are extended by one more column, up to four.
_EXTENDED = 2
# A Newton step moves most rows' scores by no more than the first, and one below the second is the last.
_LARGEST_STEP, _SMALLEST_STEP = 4.0, 0.1
# The search inverts a matrix with a row for each column, so it is not made if one-hot encoding gives more than this.
MOST_COLUMNS = 400


def can_search(frame: pd.DataFrame | None) -> bool:
    if frame is None or frame.shape[1] > MOST_COLUMNS or not frame.columns.is_unique:
        return False
    others = [cells for _, cells in frame.head(1_000).items() if cells.dtype.kind not in "biuf"]
    return frame.shape[1] + sum(min(MAX_LEVELS, len(to_labels(cells)[1])) - 1 for cells in others) <= MOST_COLUMNS


class Glm:
    """A ridge-penalized model of `targets`, which has one column, or under softmax one for each class.

    Its `design` grows by `add`. Under softmax all classes share one weight for each row, the trace of the Hessian. That
    is exact for two classes, and for more it only shortens Newton's steps.
    """

    def __init__(
        self, design: np.ndarray, targets: np.ndarray, link: Link, offset: Any = 0.0, weights: Any = 1.0
    ) -> None:
        self.design, self.targets, self.link, self.offset = design, targets, link, offset
        self.row_weights = np.broadcast_to(weights, len(design))[:, None]
        self.coefficients = np.zeros((design.shape[1], targets.shape[1]))
        self._fit(steps=8)

    def add(self, block: np.ndarray) -> None:
        self.design = np.hstack([self.design, block])
        self.coefficients = np.vstack([self.coefficients, np.zeros((block.shape[1], self.targets.shape[1]))])
        self._fit(steps=3)

    def predict(self, design: np.ndarray, offset: Any) -> np.ndarray:
        scores = offset + design @ self.coefficients
        if self.link == "softmax":
            return softmax(scores, axis=1)
        return np.exp(np.clip(scores, -30, 30)) if self.link == "log" else scores

    def _fit(self, steps: int) -> None:
        means = self.predict(self.design, self.offset)
        for _ in range(steps):
            curvature = 1 - (means**2).sum(axis=1, keepdims=True) if self.link == "softmax" else means
            self.weights = self.row_weights * (1 if self.link == "identity" else np.maximum(curvature, 1e-3))
            self.penalty = PRIOR_ROWS * self.weights.mean()
            scaled = self.design * np.sqrt(self.weights)
            self._factor = cho_factor(scaled.T @ scaled + self.penalty * np.eye(scaled.shape[1]))
            step = cho_solve(self._factor, self._gradient((self.targets - means) * self.row_weights))
            reach = 0 if self.link == "identity" else np.quantile(np.abs(self.design @ step), 0.99)
            self.coefficients = self.coefficients + step / max(1, reach / _LARGEST_STEP)
            means = self.predict(self.design, self.offset)
            if reach < _SMALLEST_STEP:
                break
        self.residuals = (self.targets - means) * self.row_weights
        self._unsettled = self._gradient(self.residuals)

    def _gradient(self, residuals: np.ndarray) -> np.ndarray:
        return self.design.T @ residuals - self.penalty * self.coefficients

    def worth(self, block: np.ndarray) -> tuple[float, np.ndarray]:
        """The fall in weighted squared error from adding these columns as one term, less the cost of chance.

        It also returns the mix of the columns that gains most. What chance gains is Takeuchi's trace, which holds
        also where some rows are far noisier than others.
        """
        overlap = cho_solve(self._factor, self.design.T @ (block * self.weights))
        new = block - self.design @ overlap
        curvature = new.T @ (new * self.weights) + self.penalty * (np.eye(block.shape[1]) + overlap.T @ overlap)
        gradient = block.T @ self.residuals - overlap.T @ self._unsettled
        inverse = np.linalg.inv(curvature)
        # One column must serve all classes, so only the best direction among them counts.
        gains, directions = np.linalg.eigh(gradient.T @ inverse @ gradient)
        mix = inverse @ gradient @ directions[:, -1:]
        leverage, weights = ((new @ inverse) * new).sum(axis=1), self.weights[:, 0]
        freedom = leverage @ weights
        # The residual that each row would have, were the term fitted without that row.
        noise = ((self.residuals @ directions[:, -1] - weights * (new @ mix[:, 0])) / (1 - leverage * weights)) ** 2
        # A cell in which a rare class happens to be absent shows no noise, so the average is a floor.
        chance = max(leverage @ noise, freedom * noise.sum() / weights.sum())
        others = max(0, self.targets.shape[1] - 2)
        cost = CHANCE_COST * chance + (SELECTION_COST + CHANCE_COST * others) * chance / max(freedom, 1)
        return gains[-1] - cost, mix


def scaled_basis(term: Term, reader: Reader) -> tuple[Basis, float]:
    """The basis with entries of about 1, so that one penalty suits all terms, and what it was divided by."""
    basis = term.basis(reader)
    size = float(np.sqrt(np.mean(basis.entries.sum(axis=0) ** 2))) or 1.0
    return basis._replace(entries=basis.entries / size), size


def linear_design(candidates: Candidates, without: Collection[Any], targets: np.ndarray | None = None) -> np.ndarray:
    """The columns as a linear model gets them, and an intercept so large that the penalty does not touch it."""
    reader = candidates.reader
    blocks = [np.full((len(reader), 1), 100.0)]
    if numbers := [reader[each] for each in candidates.numbers if each.column not in without]:
        values = np.column_stack(numbers)
        blocks.append(Numbers(scale=True).fit(values).transform(values))
    categories = (reader.frame[each.column] for each in candidates.categories if each.column not in without)
    return np.hstack([*blocks, *(Categories().fit_transform(cells, targets) for cells in categories)])


class TermPool:
    """Candidates with their bases in one sparse matrix, to score all of them roughly at once."""

    def __init__(self, terms: Iterable[Term], reader: Reader) -> None:
        self.terms = list(terms)
        self.bases = [scaled_basis(term, reader)[0] for term in self.terms]
        widths = np.array([basis.width for basis in self.bases], dtype=int)
        self._owners = np.repeat(np.arange(len(widths)), widths)
        empty = np.zeros((0, len(reader)), dtype=np.int32)
        starts = np.cumsum(widths) - widths
        places = np.vstack(
            [empty, *(each.places + at for each, at in zip(self.bases, starts, strict=True))], dtype=np.int32
        )
        entries = np.vstack([empty, *(each.entries for each in self.bases)], dtype=np.float32)
        layout = places.T.ravel(), np.arange(len(reader) + 1) * len(places)
        self._matrix = sparse.csc_array((entries.T.ravel(), *layout), shape=(widths.sum(), len(reader)))
        self._sizes: np.ndarray | None = None

    def scores(self, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """About `Glm.worth`, as if the columns of each basis overlapped neither each other nor the design."""
        noise = (residuals**2).sum(axis=1, keepdims=True)
        if self._sizes is None:
            # These change little as terms are added, so they are kept.
            squares = self._matrix.copy()
            squares.data **= 2
            self._sizes = squares @ np.hstack([weights, noise / max(noise.mean(), 1e-300)], dtype=np.float32)
        unit = np.sqrt(noise.mean()) or 1.0
        gradients = self._matrix @ (residuals / unit).astype(np.float32)
        gains = (gradients**2).sum(axis=1) - CHANCE_COST * self._sizes[:, 1]
        return np.bincount(self._owners, gains / (self._sizes[:, 0] + PRIOR_ROWS * weights.mean()), len(self.terms))

    def leaders(self, model: Glm, count: int) -> np.ndarray:
        return np.argsort(-self.scores(model.residuals, model.weights), kind="stable")[:count]


class Selection:
    """Adds the best candidates to `model`, one at a time. `chosen` has them in that order.

    The model's columns for each are its basis times its matrix in `mixes`.
    """

    def __init__(self, candidates: Candidates, model: Glm, signal: np.ndarray, curves: bool = True) -> None:
        """`signal` is what makes a column promising enough to be combined with others, such as the target."""
        self.model, self.chosen, self.mixes = model, list[Term](), list[np.ndarray]()
        reader = candidates.reader
        self.singles = TermPool(candidates.singles(), reader)
        alone = self.singles.scores(signal - signal.mean(axis=0), np.ones((len(reader), 1)))
        names = (str(term.of if isinstance(term, PiecewiseLinear) else term.groups[0]) for term in self.singles.terms)
        best = candidates.promising(dict(zip(names, alone, strict=True)), model.residuals)
        self.fine = TermPool(candidates.curves(candidates.numbers if curves else [], FINE), reader)
        self._curves = [*self.singles.terms, *self.fine.terms]
        formulas = TermPool(candidates.curves([*candidates.arithmetic(best), *candidates.aggregates(best)]), reader)
        self.combined = [TermPool([*candidates.products(best), *candidates.tables(best)], reader), formulas]
        for _ in range(2):
            leaders = [formulas.terms[at] for at in formulas.leaders(model, _EXTENDED)]
            if starts := [each.of for each in leaders if isinstance(each, PiecewiseLinear) and _extends(each.of)]:
                formulas = TermPool(candidates.curves(candidates.arithmetic(best, starts)), reader)
                self.combined.append(formulas)

    def extend(self, most: int) -> list[Term]:
        """Until `most` terms are chosen, or no candidate is worth its cost."""
        spent: set[Term] = set()
        while len(self.chosen) < most:
            rough = [
                (score, pool.terms[at], pool.bases[at])
                for pool in (self.singles, self.fine, *self.combined)
                for at, score in enumerate(pool.scores(self.model.residuals, self.model.weights))
                if score > 0 and pool.terms[at] not in spent
            ]
            rough.sort(key=lambda each: -each[0])
            bases = {term: basis for _, term, basis in rough}
            worth = {term: self._worth(term, basis) for _, term, basis in rough[:_SHORTLIST]}
            best = max(worth, key=worth.__getitem__, default=None)
            if best is None or worth[best] <= 0:
                break
            # A term of several columns can pass off their separate curves as an interaction. It must beat their sum.
            apart = [
                max(((self._worth(term, bases[term]), term) for term in terms), key=lambda each: each[0])
                for column in best.columns
                if (terms := [term for term in bases if term.columns == (column,)])
            ]
            if sum(max(value, 0) for value, _ in apart) >= worth[best]:
                best = max(apart, key=lambda each: each[0])[1]
            spent |= {term for term, value in worth.items() if value <= 0}
            block = bases[best].dense()
            if self.model.targets.shape[1] > 2:
                # Classes may need several shapes of one term. Each is a column, and so a choice, of its own.
                mix = self.model.worth(block)[1]
                mix /= (block @ mix).std() or 1
            else:
                mix = np.eye(block.shape[1])
                # A column gets one curve, whether coarse or fine.
                spent |= {best, *(term for term in self._curves if str(term) == str(best))}
            self.chosen.append(best)
            self.mixes.append(mix)
            self.model.add(block @ mix)
        return self.chosen

    def _worth(self, term: Term, basis: Basis) -> float:
        least = SMALLEST_SHARE * (self.model.residuals**2 / self.model.weights).sum()
        parts = len(term.columns) + (isinstance(term, PiecewiseLinear) and isinstance(term.of, Arithmetic))
        return self.model.worth(basis.dense())[0] * _PLAINER ** (parts - 1) - least


def _extends(quantity: Quantity) -> bool:
    """Only arithmetic of plain columns grows longer. With an aggregate in it, nobody could read the result."""
    return isinstance(quantity, Arithmetic) and isinstance(quantity.right, Number)
