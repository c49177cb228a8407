"""How one column differs between two sets of rows."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from trynext.data.column_names import names_time
from trynext.data.convert import to_labels, to_numbers
from trynext.data.schema import holds_numbers
from trynext.display.words import number, percent
from trynext.problem.stats.clustering import design_effect, effective_rows

# A column has shifted if the total variation distance between its two histograms is at least this.
MIN_SHIFT = 0.1
# The significance level of the chi-squared tests, divided among the columns (Bonferroni).
FALSE_ALARMS = 0.001
_BINS = 10
_MAX_LEVELS = 30


def joined(first: pd.Series, second: pd.Series) -> pd.Series:
    """Both columns as one. Their dtypes can differ, as when only one file has missing values."""
    if first.dtype == second.dtype:
        return pd.concat([first, second], ignore_index=True)
    cells = [each.astype(object).to_numpy(na_value=np.nan) for each in (first, second)]
    return pd.Series(np.concatenate(cells), dtype=object, name=first.name).infer_objects()


def labels_of(column: pd.Series) -> np.ndarray:
    """Each cell's text, which is empty for a missing value."""
    codes, labels = to_labels(column.map(str, na_action="ignore") if column.dtype == object else column, strip=False)
    return labels[codes]


class Histograms:
    """A column on both sides, binned by deciles or by its commonest values. `before` and `after` are the bins."""

    def __init__(self, before: pd.Series, after: pd.Series) -> None:
        self._both = both = joined(before, after)
        self._ordered = (holds_numbers(both) or both.dtype.kind == "M") and both.nunique() > _BINS
        if self._ordered:
            deciles = (pd.Series(to_numbers(both)).rank(pct=True) * _BINS).clip(upper=_BINS - 1)
            bins, self._names = deciles.fillna(_BINS).to_numpy(dtype=int), [""] * _BINS + ["missing"]
        else:
            codes, labels = pd.factorize(labels_of(both))
            order = np.argsort(-np.bincount(codes), kind="stable")
            bins = np.minimum(np.argsort(order)[codes], _MAX_LEVELS)
            self._names = [*(label or "missing" for label in labels[order[:_MAX_LEVELS]]), "other"]
        self.before, self.after = bins[: len(before)], bins[len(before) :]

    def shares(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Two rows: each bin's share of the first side, under these weights, and of the second."""
        size = len(self._names)
        counts = np.array([np.bincount(self.before, weights, size), np.bincount(self.after, minlength=size)])
        return counts / counts.sum(axis=1, keepdims=True)

    def distance(self, weights: np.ndarray | None = None) -> float:
        """The total variation distance: the share of rows that moved."""
        return float(np.abs(np.subtract(*self.shares(weights))).sum() / 2)

    def differs(
        self, groups: np.ndarray, tests: int = 1, least: float = MIN_SHIFT, weights: np.ndarray | None = None
    ) -> bool:
        """A chi-squared test, one of so many `tests`. `groups` are the first side's; the second has similar ones."""
        if self.distance(weights) < least:
            return False
        sizes = np.array([len(self.before) if weights is None else effective_rows(weights), len(self.after)])
        shares = self.shares(weights)
        shares = shares[:, shares.any(axis=0)]
        statistic = (np.subtract(*shares) ** 2 / (sizes @ shares)).sum() * sizes.prod()
        # Rao and Scott's correction: rows of one group that are alike count as fewer rows.
        effect = design_effect(groups, np.eye(len(self._names))[self.before])
        return bool(chdtrc(shares.shape[1] - 1, statistic / effect) <= FALSE_ALARMS / tests)

    def described(self) -> tuple[str, str]:
        """What each side looks like, where they differ most."""
        before, after = self.shares()
        change = np.abs(after - before)
        if self._ordered and change[-1] < MIN_SHIFT:
            return _middle(self._both[: len(self.before)]), _middle(self._both[len(self.before) :])
        place = -1 if self._ordered else int(change.argmax())
        return f"{percent(before[place])} {self._names[place]}", f"{percent(after[place])} {self._names[place]}"


def _middle(column: pd.Series) -> str:
    if column.isna().all():
        return "no values"
    if column.dtype.kind == "M":
        return f"median {column.median():%Y-%m-%d}"
    low, middle, high = np.nanquantile(to_numbers(column), [0.1, 0.5, 0.9], method="nearest")
    if names_time(column.name) and low % 1 == middle % 1 == high % 1 == 0:
        return f"median {middle:.0f} (mostly {low:.0f} to {high:.0f})"
    return f"median {number(middle)} (mostly {number(low)} to {number(high)})"
