"""What `cluster` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table
from trynext.display.charts import Chart
from trynext.display.pictures import gallery
from trynext.display.result import Result
from trynext.display.words import count, listing, percent
from trynext.tasks.cluster import charts
from trynext.tasks.cluster.evidence import KSelection, Structure
from trynext.tasks.cluster.model import ClusterModel
from trynext.tasks.cluster.profiles import Profiles
from trynext.tasks.cluster.separation import CLEAR, Border

EVIDENCE_CAPTION = (
    "Spread is the share of the variance left within clusters, and reference is the same for data with no clusters. "
    "Gap is the log of their ratio. Variance ratio is Calinski and Harabasz's. Stability is 1 when part of the rows "
    "gives the same clusters. Separate counts the groups that have a valley between them."
)
EVIDENCE_FORMATS = {"spread": ".1%", "reference": ".1%", "variance_ratio": ",.1f", "gap": "+.2f", "stability": ".2f"}
SHOWN_COLUMNS = 8
SHOWN_PICTURES = 8
# A border is called a gap up to this crowding. Two equal Gaussians leave one from about 5 standard deviations apart.
GAP_CROWDING = 0.2


@dataclass(frozen=True, repr=False, eq=False)
class Clustering(Profiles, Result):
    """The clusters of a table, numbered from 0, largest first.

    Attributes
    ----------
    labels : ndarray
        Each row's cluster.
    centers : DataFrame
        Each cluster's means and commonest categories, in the original units.
    descriptions : list of str
        What sets each cluster apart from the other rows.
    contrast, separation : DataFrame
        For each cluster and column: its distance from the overall mean in standard deviations, and how well that
        column tells it from the other rows, from 0 to 1.
    linkage : ndarray or None
        Ward's tree, in SciPy's form.
    notes : list of str
        How the columns were used.
    model : ClusterModel
        What `trynext.save_model` saves, to assign new rows.
    """

    labels: np.ndarray
    selection: KSelection
    border: Border | None
    linkage: np.ndarray | None
    notes: list[str]
    model: ClusterModel
    map: Chart
    _images: pd.DataFrame

    exported = ("rows", "k", "natural_k", "structure", "profiles", "descriptions", "evidence", "notes", "labels")

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.centers)

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def structure(self) -> Structure:
        """One of "separated", "overlapping", "none", or "segments" when a given k cuts where there are no gaps."""
        return "overlapping" if self.border and self.border.crowding > CLEAR.share else self.selection.structure

    @property
    def natural_k(self) -> int:
        """The number that the evidence supports, whatever k was given."""
        return self.selection.natural.k

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """What each k scores. It is worked out when first read."""
        return self.selection.choice.evidence.table()

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @property
    def profiles(self) -> pd.DataFrame:
        """One row for each cluster: its size, and each column's mean or commonest category."""
        own = pd.DataFrame({"cluster": range(self.k), "rows": self.sizes, "share": self.sizes / self.rows})
        own = own.rename(columns={name: f"trynext_{name}" for name in self.centers})
        return own.join(self.centers)

    def predict(self, X: Features) -> np.ndarray:
        """The cluster of each new row."""
        return self.model.predict(X)

    def page(self) -> Page:
        table = Table(self.evidence, EVIDENCE_CAPTION, EVIDENCE_FORMATS, limit=len(self.evidence))
        evidence: list[Block] = [*charts.evidence(self.evidence, self.k, self.structure), table]
        if self.linkage is not None:
            evidence.insert(0, charts.dendrogram(self.linkage, self.k))
        blocks: list[Block] = [
            self._lead(),
            *([self._clusters()] if self.k > 1 else []),
            *self._pictures(),
            self.map,
            Section("How many clusters", evidence, report_only=True),
            Section("How it was done", [Items(self.notes)]),
        ]
        method = "k-means" if self.linkage is None else "Ward's hierarchy"
        return Page(
            "Clusters", f"{count(self.rows, 'row')}, {count(self.centers.shape[1], 'column')} · {method}", blocks
        )

    def _pictures(self) -> Iterator[Block]:
        """Random members show what a cluster holds. Those nearest its center would make it look purer than it is."""
        if self._images.empty or self.k == 1:
            return
        rows = np.random.default_rng(0).permutation(self.rows)
        for label in range(self.k):
            paths = self._images.iloc[rows[self.labels[rows] == label][:SHOWN_PICTURES], 0]
            yield gallery(f"Cluster {label}: members at random.", paths, [""] * len(paths))

    def _lead(self) -> Lead:
        if self.structure == "none" and len(self.evidence) == 1:
            return Lead("No clusters", "Too few rows differ to show any. To cut them into segments, give k.", "note")
        if self.structure == "none":
            return Lead(
                "No clusters",
                f"With up to {len(self.evidence)} groups, no stable split leaves a gap between them or is "
                "clearly tighter than in data with no clusters. To cut the rows into segments anyway, give k.",
                "note",
            )
        if self.structure == "segments":
            natural = f"{self.natural_k} clusters" if self.natural_k > 1 else "no clusters"
            return Lead(
                count(self.k, "segment"),
                f"The rows are cut as asked, but not along gaps. Left to the evidence, there are {natural}.",
                "note",
            )
        if self.selection.structure == "overlapping":
            at = self.evidence.iloc[self.k - 1]
            return Lead(
                f"{self.k} overlapping clusters",
                f"They leave {percent(at.spread)} of the variance, where data with no clusters leaves "
                f"{percent(at.reference)}. No clear gap divides them, so their borders and their number are uncertain.",
                "note",
            )
        more = f" The evidence supports as many as {self.natural_k}." if self.natural_k > self.k else ""
        sizes = f"The clusters hold from {self.sizes.min():,} to {self.sizes.max():,} rows."
        used = self.model.encoder.space.fields.names
        gap, touching = "few rows lie between any two of them", self.border and self.border.crowding > GAP_CROWDING
        if self.border and touching:
            first, second = self.border.clusters
            crowded = percent(self.border.crowding) if self.border.crowding < 1 else "at least"
            gap = (
                f"clusters {first} and {second} touch: their border is {crowded} as crowded as the middle "
                "of the sparser one, so rows near it could belong to either"
            )
        gap = f"Measured by {listing(used)}, {gap}" if len(used) < self.centers.shape[1] else gap.capitalize()
        kind = "overlapping clusters" if self.structure == "overlapping" else "clusters"
        return Lead(f"{self.k} {kind}", f"{gap}. {sizes}{more}", "note" if touching else "good")

    def _clusters(self) -> Section:
        telling = self.separation.max().nlargest(SHOWN_COLUMNS).index
        sizes = {"cluster": range(self.k), "rows": self.sizes, "share": self.sizes / self.rows}
        words = pd.DataFrame({**sizes, "what sets it apart (against the other rows)": self.descriptions})
        typical = self.profiles.iloc[:, :1].join(self.centers[telling])
        caption = "Means and commonest categories, in the columns that differ most."
        detail: list[Block] = [Table(typical, caption, limit=self.k), charts.contrast(self.contrast[telling])]
        return Section(
            "The clusters",
            [Table(words, formats={"share": ".0%"}, limit=self.k), Section("Typical values", detail, report_only=True)],
        )
