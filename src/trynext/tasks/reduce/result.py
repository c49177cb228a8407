"""What `reduce` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table
from trynext.display.charts import Chart
from trynext.display.plain import plain
from trynext.display.result import Result
from trynext.display.words import count, percent
from trynext.tasks.reduce import charts
from trynext.tasks.reduce.model import ComponentModel

NAMED_COLUMNS = 4
# Beside a component's heaviest column, those with at least this share of its weight are named.
MIN_WEIGHT = 0.4


@dataclass(frozen=True, repr=False, eq=False)
class Reduction(Result):
    """The components of a table.

    Attributes
    ----------
    transformed : ndarray
        The components of the fitted rows.
    explained_variance_ratio : ndarray
        Each component's share of the variance.
    curve : ndarray
        `curve[i]` is the share of the variance that the first i + 1 principal components keep.
    lost_by_column : ndarray
        The share of each column's variance that the components lose.
    method, notes
        "pca" or "ica", and how the columns were prepared.
    model : ComponentModel
        What `trynext.save_model` saves, to transform new rows.
    """

    method: str
    transformed: np.ndarray
    explained_variance_ratio: np.ndarray
    curve: np.ndarray
    lost_by_column: np.ndarray
    notes: list[str]
    model: ComponentModel
    pictures: list[Chart]

    exported = ("rows", "method", "n_components", "variance", "explained_variance_ratio", "table", "curve", "notes")

    @property
    def rows(self) -> int:
        return len(self.transformed)

    @property
    def n_components(self) -> int:
        return self.transformed.shape[1]

    @property
    def variance(self) -> float:
        """The share of the variance that is kept. The rest is the reconstruction error."""
        return min(float(self.explained_variance_ratio.sum()), 1)

    @property
    def loadings(self) -> pd.DataFrame:
        """A row for each column and a column for each component: unit axes for PCA, the mixing matrix for ICA."""
        return pd.DataFrame(self.model.mixing.T, pd.Index(self.model.scale.names, name="column"), self.model.names)

    @property
    def table(self) -> pd.DataFrame:
        """Each component's share of the variance, and the columns that it is made of."""
        names, ratio = self.model.scale.names, self.explained_variance_ratio
        made_of = [_made_of(weights, names) for weights in self.model.mixing]
        return pd.DataFrame(
            {"component": self.model.names, "share": ratio, "total": ratio.cumsum(), "made_of": made_of}
        )

    def transform(self, X: Features) -> np.ndarray:
        """The components of new rows."""
        return self.model.transform(X)

    def inverse_transform(self, Z: Features) -> Any:
        """Rows rebuilt from components, in the original columns and units. Ids and free text come back missing."""
        return self.model.inverse_transform(Z)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"loadings": plain(self.loadings.reset_index())}

    def page(self) -> Page:
        width, loadings = len(self.model.scale.inputs), self.loadings
        table = self.table.rename(columns={"made_of": "made of"})
        blocks: list[Block] = [
            self._lead(),
            Table(table, formats={"share": ".1%", "total": ".1%"}, limit=10),
            charts.variance_curve(self.curve, self.n_components),
            charts.plane(self.transformed, self.model.names, self.explained_variance_ratio),
            *(
                self.pictures
                or [charts.makeup(loadings), *charts.losses(pd.Series(self.lost_by_column, loadings.index))]
            ),
            *(charts.sources(self.transformed, self.model.names) if self.method == "ica" else []),
            Section("How it was done", [Items(self.notes)]),
        ]
        return Page(
            "Components", f"{count(self.rows, 'row')}, {count(width, 'column')} · {self.method.upper()}", blocks
        )

    def _lead(self) -> Lead:
        width = len(self.model.mean)
        text = f"They keep {percent(self.variance)} of the variance of {count(width, 'column')}"
        text += ", counting one for each category." if width > len(self.model.scale.inputs) else "."
        if self.n_components == 1:
            text = text.replace("They keep", "It keeps")
        if self.n_components < width:
            text += f" Rows rebuilt from the components lose {percent(round(1 - self.variance, 6))}."
        elif self.method == "pca":
            text += " That is no fewer than there were: to shrink the table, keep less of the variance."
        return Lead(count(self.n_components, "component" if self.method == "pca" else "independent source"), text)


def _made_of(weights: np.ndarray, names: list[str]) -> str:
    size = np.abs(weights)
    heavy = np.flatnonzero(size >= MIN_WEIGHT * size.max())
    named = heavy[np.argsort(-size[heavy], kind="stable")[:NAMED_COLUMNS]]
    more = [f"{len(heavy) - len(named):,} more"] if len(heavy) > len(named) else []
    return ", ".join([*(f"{names[j]} ({weights[j]:+.2f})" for j in named), *more])
