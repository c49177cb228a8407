"""What `anomalies` returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.charts import Chart
from trynext.display.pictures import gallery
from trynext.display.result import Result
from trynext.display.words import count, listing, number, percent
from trynext.keywords import keyword
from trynext.tasks.anomalies import charts
from trynext.tasks.anomalies.detectors import METHODS
from trynext.tasks.anomalies.gaussians import POWERS
from trynext.tasks.anomalies.labelled import LabelledScores
from trynext.tasks.anomalies.model import AnomalyModel
from trynext.tasks.anomalies.threshold import HIGHEST
from trynext.tasks.patterns import unreadable_notes


@dataclass(frozen=True, repr=False, eq=False)
class Decision:
    """The detector and the threshold. The other fields are set only when labels chose them."""

    method: str
    threshold: float
    rule: str
    best_f1: float | None = None
    evaluation: LabelledScores | None = None
    comparison: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Anomalies(Decision, Result):
    """The strange rows of a table.

    Attributes
    ----------
    scores, flags, reasons
        For each row of X: its score, whether it is flagged, and why. `annotations` holds the three as a frame.
    table : DataFrame
        The flagged rows, strangest first: `row`, `score`, `columns` and `reason`.
    method, threshold, rule
        The detector, the score above which a row is flagged, and that rule in words.
    evaluation
        With labels, the cross-validated `f1`, `precision` and `recall`.
    best_f1, comparison, curve
        With labels: the best F1, each detector's, and each threshold's. They are optimistic, since they come from
        the rows that made the choice.
    model : AnomalyModel
        What `trynext.save_model` saves, to score new rows.
    """

    annotations: pd.DataFrame
    table: pd.DataFrame
    model: AnomalyModel
    map: Chart
    _images: pd.DataFrame

    exported = (
        *("rows", "method", "threshold", "rule", "epsilon", "best_f1", "evaluation", "comparison"),
        *("transforms", "notes", "table", "scores", "flags", "reasons"),
    )

    @property
    def rows(self) -> int:
        return len(self.annotations)

    @property
    def scores(self) -> np.ndarray:
        """Higher is stranger, in robust standard deviations above the median row."""
        return self.annotations["anomaly_score"].to_numpy(copy=True)

    @property
    def flags(self) -> np.ndarray:
        return self.annotations["flagged"].to_numpy(copy=True)

    @property
    def reasons(self) -> pd.Series:
        """For each row, the columns that make it strange in a sentence. It is empty for a row that is not flagged."""
        return self.annotations["reason"]

    @property
    def epsilon(self) -> float | None:
        """For a Gaussian detector, the threshold as a density: a row is flagged when `density` is below it."""
        return self.model.epsilon

    @property
    def transforms(self) -> dict[str, str]:
        """The transform of each column that has one."""
        detectors = self.model.detectors
        powers = zip(self.model.fields.only(detectors.numeric).names, detectors.transformed.scaler.power, strict=True)
        return {name: POWERS[power] for name, power in powers if power != 1}

    @property
    def notes(self) -> list[str]:
        notes = self.model.fields.notes() + unreadable_notes(self._images)
        if self.method == "combined":
            single = listing(list(METHODS.values())[1:])
            notes.insert(0, f"A row's score is the highest of these, each on a robust scale: {single}.")
        if self.transforms and self.method in ("combined", "gaussian", "multivariate"):
            changed = listing((f"{name} ({how})" for name, how in self.transforms.items()), 8)
            notes.append(f"Made more nearly Gaussian: {changed}.")
        if self.epsilon is not None:
            notes.append(f"As a density, the threshold is ε = {self.epsilon:.3g}.")
        return notes

    def score_samples(self, X: Features) -> np.ndarray:
        """The score of each new row. A row scores the same alone as in any batch."""
        return self.model.score_samples(X)

    def predict(self, X: Features) -> np.ndarray:
        """Whether each new row is flagged."""
        return self.model.predict(X)

    def density(self, X: Features, log: bool = False) -> np.ndarray:
        """p(x) under the Gaussian detector in use, or else under independent Gaussians, after any transforms."""
        return self.model.log_density(X) if log else np.exp(self.model.log_density(X))

    def page(self) -> Page:
        blocks: list[Block] = [self._lead()]
        if len(self.table):
            shown = self.table.drop(columns="columns")
            blocks.append(
                Table(shown, "Strangest first. Rows are counted from 0.", {"score": ".1f", "row": "d"}, 15, 5)
            )
            for _, paths in self._images.take(self.table["row"]).items():
                blocks.append(gallery("The strangest, with their scores.", paths, map("{:.1f}".format, shown["score"])))
        blocks += [charts.score_histogram(self.scores, self.threshold), self.map, *charts.blame(self.table)]
        if self.comparison is not None and self.curve is not None:
            caption = "On the rows that made the choice, so the best of them is flattered."
            table, curve = Table(self.comparison, caption), charts.f1_by_threshold(self.curve, self.threshold)
            blocks.append(Section("What the labels say", [Text(self._held_out()), table, curve]))
        if self.notes:
            blocks.append(Section("How it was done", [Items(self.notes)]))
        size = f"{count(self.rows, 'row')}, {count(len(self.model.fields.columns), 'column')}"
        return Page("Anomalies", f"{size} · {METHODS[self.method]}", blocks)

    def _lead(self) -> Lead:
        rule, flagged = f"A row is flagged when {self.rule}.", len(self.table)
        if self.evaluation:
            rule += f" On labelled rows not used in that choice, F1 is {self.evaluation.f1}."
        elif self.best_f1 is None and flagged:
            rule += " Strange need not mean wrong: a few labels would tell."
            if (extreme := int((self.scores > HIGHEST).sum())) < flagged:
                rule += f" Ordinary long tails may explain {flagged - extreme:,} that score up to {HIGHEST:g}."
        if not flagged:
            caveat = "That does not prove the rows clean: common anomalies can pass."
            caveat += f" {keyword('top', 20)} lists the strangest."
            return Lead(
                "No row is flagged", f"The highest score is {number(self.scores.max())}. {rule} {caveat}", "note"
            )
        return Lead(f"{count(flagged, 'row')} flagged ({percent(flagged / self.rows)})", rule, "note")

    def _held_out(self) -> str:
        if not (held := self.evaluation):
            return "One of the two labels has a single row, so no figure can come from rows not used in the choice."
        return (
            f"{count(held.rows, 'labelled row')}, with {count(held.anomalies, 'anomaly', 'anomalies')}, "
            f"were each judged by a choice made without them: precision {held.precision}, recall {held.recall}."
        )
