"""How one column differs between two sets of rows."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from trynext.data.column_names import names_time
from trynext.data.convert import to_labels, to_numbers
from trynext.data.schema import holds_numbers
from trynext.display.words import column_value, percent
from trynext.problem.stats.clustering import design_effect, effective_rows

# A column has shifted if the total variation distance between its two histograms is at least this.
MIN_SHIFT = 0.1
# The significance level of the chi-squared tests, divided among the columns (Bonferroni).
FALSE_ALARMS = 0.001
# Miles are 1.6 kilometers. Values that grew or shrank by less than this are hardly in other units.
MIN_UNIT_FACTOR = 1.5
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
            at = "at " if holds_numbers(both) and both.dtype.kind != "b" else ""
            self._names = [*(at + label if label else "missing" for label in labels[order[:_MAX_LEVELS]]), "other"]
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
        place = -1 if self._ordered and change[-1] >= MIN_SHIFT else int(change.argmax())
        name = self._names[place]
        if self._ordered and change[-1] < MIN_SHIFT:
            # Medians show the change only if rows crossed from one half to the other.
            first, second = map(_middle, self._sides())
            if first != second and abs((after - before)[: _BINS // 2].sum()) >= MIN_SHIFT / 2:
                return first, second
            bins = np.append(self.before, self.after)
            place = place if change[place] else int(bins.min())
            name = self._names[place] or _span(self._both[bins == place])
        return f"{percent(before[place])} {name}", f"{percent(after[place])} {name}"

    def changed_in_size(self) -> bool:
        """Whether small, middle and large values have all grown or all shrunk, as they do in other units."""
        if not holds_numbers(self._both) or names_time(self._both.name):
            return False
        sizes = (pd.Series(np.abs(to_numbers(side))) for side in self._sides())
        first, second = (each[each > 0].quantile([0.1, 0.5, 0.9]) for each in sizes)
        return bool((first >= MIN_UNIT_FACTOR * second).all() or (second >= MIN_UNIT_FACTOR * first).all())

    def _sides(self) -> tuple[pd.Series, pd.Series]:
        return self._both.iloc[: len(self.before)], self._both.iloc[len(self.before) :]


def _middle(column: pd.Series) -> str:
    if column.isna().all():
        return "no values"
    low, middle, high = _quantiles(column, [0.1, 0.5, 0.9])
    return f"median {middle}" if column.dtype.kind == "M" else f"median {middle} (mostly {low} to {high})"


def _span(column: pd.Series) -> str:
    low, high = _quantiles(column, [0, 1])
    return f"at {low}" if low == high else f"from {low} to {high}"


def _quantiles(column: pd.Series, levels: list[float]) -> list[str]:
    """As text. A time that is written as a whole number, such as 20240131, has no commas."""
    if column.dtype.kind == "M":
        return [f"{value:%Y-%m-%d}" for value in column.quantile(levels)]
    values = np.nanquantile(to_numbers(column), levels, method="nearest")
    return [f"{value:.0f}" if names_time(column.name) and value % 1 == 0 else column_value(value) for value in values]
