"""Two versions of a model side by side, on the rows that both predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from trynext.analyses.runs.regressions import worse_slices
from trynext.data.convert import to_labels
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.result import Result
from trynext.display.words import count, percent
from trynext.keywords import keyword
from trynext.problem.dataset import MIN_ROWS, Dataset
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import gain_between
from trynext.problem.target import places_in

# If more of the paired rows than this have another target, the ids do not name the same rows.
MAX_RELABELLED = 0.2
# Files hold numbers to about this relative precision.
_SAME_NUMBER = 1e-6


@runtime_checkable
class Evaluated(Protocol):
    """Predictions for some rows, and the id of each row if they have ids. An evaluation is one."""

    @property
    def predicted(self) -> PredictedRows: ...

    @property
    def ids(self) -> np.ndarray | None: ...


@dataclass(frozen=True, eq=False)
class Version:
    predicted: PredictedRows
    ids: np.ndarray | None
    name: str


class _NotComparable(Exception):
    pass


@dataclass(frozen=True, repr=False, eq=False)
class VersionComparison(Result):
    """Two evaluations side by side. Rows are named by their ids, or without ids by their positions in `X`.

    Attributes
    ----------
    comparable : bool
        Whether they share rows and a score. If not, `reasons` says why.
    difference : Estimate or None
        The score of `b` less that of `a`, on the `rows` that both have.
    better : {"a", "b"} or None
        The version that is clearly better, if either is.
    fixed, broken : list
        The rows that only `b` gets right, and those that only `a` does. For a number, they are the rows whose error
        fell or rose by more than the mean error of `a`, largest first.
    worse_slices : DataFrame
        The rules whose rows clearly got worse, whatever the mean did.
    changed_rows : DataFrame
        Each fixed or broken row, with its truth and both predictions.
    notes : list of str
        The rows that only one version has, and those whose target differs.
    """

    a: Version
    b: Version
    reasons: Sequence[str] = ()
    notes: Sequence[str] = ()
    # The places in `b` of the rows that both have, and each version's predictions for those.
    places: np.ndarray | None = None
    pair: tuple[PredictedRows, PredictedRows] | None = None

    exported = (
        *("comparable", "reasons", "rows", "scores", "difference", "better", "fixed", "broken", "worse_slices"),
        "notes",
    )

    @property
    def comparable(self) -> bool:
        return self.pair is not None

    @property
    def rows(self) -> int:
        return 0 if self.places is None else len(self.places)

    @property
    def scores(self) -> dict[str, Estimate | None]:
        """Each version's score on the rows that both have."""
        return {side: each.score for side, each in zip("ab", self.pair or (), strict=False)}

    @cached_property
    def difference(self) -> Estimate | None:
        if self.pair is None:
            return None
        old, new = self.pair
        return gain_between(old.measurement, new.measurement, new.data.metric.best)

    @property
    def better(self) -> str | None:
        gain = self.difference
        return None if gain is None else "b" if gain.low > 0 else "a" if gain.high < 0 else None

    @cached_property
    def changed_rows(self) -> pd.DataFrame:
        if self.pair is None or self.places is None:
            return pd.DataFrame(columns=["row", "change", "truth", "before", "after"])
        (old, new), classes = self.pair, self.pair[1].data.target.classes
        cells = [new.truth, old.prediction.values, new.prediction.values]
        if len(classes):
            rises, least = (cells[2] != cells[0]) - 1.0 * (cells[1] != cells[0]), 0.0
            cells = [classes[each] for each in cells]
        else:
            before, after = (np.abs(each - cells[0]) for each in cells[1:])
            rises, least = after - before, old.mean(before)
        changed = np.flatnonzero(np.abs(rises) > least)
        changed = changed[np.argsort(-np.abs(rises[changed]), kind="stable")]
        names = new.positions if self.b.ids is None or self.a.ids is None else self.b.ids[self.places]
        table = {"row": names[changed], "change": np.where(rises[changed] > 0, "broken", "fixed")}
        return pd.DataFrame(
            table | {name: each[changed] for name, each in zip(("truth", "before", "after"), cells, strict=True)}
        )

    @property
    def fixed(self) -> list[Any]:
        return self.changed_rows.loc[self.changed_rows["change"] == "fixed", "row"].tolist()

    @property
    def broken(self) -> list[Any]:
        return self.changed_rows.loc[self.changed_rows["change"] == "broken", "row"].tolist()

    @cached_property
    def worse_slices(self) -> pd.DataFrame:
        return worse_slices(*self.pair) if self.pair else pd.DataFrame()

    @property
    def second(self) -> Prediction | None:
        """The predictions of `a` for every row of `b`, to blend with. A row that `a` lacks keeps that of `b`."""
        if self.pair is None or self.places is None:
            return None
        own, other = self.b.predicted, self.pair[0]
        same_classes = len(own.data.target.classes) == len(other.data.target.classes)
        if not same_classes or (own.prediction.probabilities is None) != (other.prediction.probabilities is None):
            return None
        sources = np.arange(len(own.rows))
        sources[self.places] = len(sources) + np.arange(len(self.places))
        return Prediction.joined([own.prediction, other.prediction]).at(sources)

    def sections(self) -> list[Block]:
        """This comparison as a part of a larger report."""
        lead = self._lead()
        return [Section(f"Against {self.a.name}", [Text(f"{lead.label}. {lead.text}", lead.tone), *self._evidence()])]

    def page(self) -> Page:
        subtitle = self.pair[1].data.describe() if self.pair else ""
        return Page(f"Comparison of {self.b.name} with {self.a.name}", subtitle, [self._lead(), *self._evidence()])

    def _lead(self) -> Lead:
        if self.pair is None or self.difference is None:
            return Lead("Not comparable", " ".join(self.reasons), "warn")
        metric, (before, after) = self.pair[1].data.metric, (each.measurement.value for each in self.pair)
        text = (
            f"On the {count(self.rows, 'row')} that both have, {metric.plain_label} goes from {metric.text(before)} to "
            f"{metric.text(after)}, a gain of {self.difference.signed(before)}. The new version fixes "
            f"{count(len(self.fixed), 'row')} and breaks {len(self.broken):,}."
        )
        if self.better is None:
            return Lead("No clear difference", text)
        if self.better == "a":
            return Lead("The new version is worse", text, "warn")
        if len(self.worse_slices):
            return Lead("The new version is better, but not everywhere", text, "note")
        return Lead("The new version is better", text, "good")

    def _evidence(self) -> list[Block]:
        blocks: list[Block] = []
        if len(slices := self.worse_slices):
            caption = f"Slices whose {slices['loss'].iloc[0]} clearly got worse, also on rows that did not choose them."
            blocks.append(Table(slices[["rule", "rows", "before", "after"]], caption))
        for change, rows in self.changed_rows.groupby("change"):
            table = Table(rows.drop(columns="change"))
            blocks.append(Section(f"The {change} rows", [table], report_only=True, folded=True))
        return [*blocks, *[Items(self.notes)] * bool(self.notes)]


def compare_versions(a: Version, b: Version) -> VersionComparison:
    """Both are scored against the targets, and with the weights, groups and times, of the new version `b`."""
    try:
        ours, theirs = _paired_places(a, b)
        old, new = _on_one_dataset(a.predicted, ours, b.predicted, theirs)
        relabelled = _count_relabelled(a, ours, new, by_id=a.ids is not None and b.ids is not None)
    except _NotComparable as reason:
        return VersionComparison(a, b, [str(reason)])
    notes = [
        f"Left out: {count(extra, 'row')} that only {each.name} has."
        for each in (a, b)
        if (extra := len(each.predicted.rows) - len(ours))
    ]
    if relabelled:
        notes.append(f"The target differs in {count(relabelled, 'row')}. Both are scored against that of {b.name}.")
    return VersionComparison(a, b, [], notes, theirs, (old, new))


def _paired_places(a: Version, b: Version) -> tuple[np.ndarray, np.ndarray]:
    """The places in `a` and in `b` of the rows that both have, in the order of `b`."""
    keys = [pd.Index(each.predicted.positions) for each in (a, b)]
    if a.ids is not None and b.ids is not None:
        both_numbers = all(ids.dtype.kind in "iu" for ids in (a.ids, b.ids))
        keys = [pd.Index(ids) if both_numbers else _as_text(ids) for ids in (a.ids, b.ids)]
        for version, ids in zip((a, b), keys, strict=True):
            if len(repeated := ids[ids.duplicated() & ids.notna()]):
                raise _NotComparable(
                    f'The id "{repeated[0]}" names several rows of {version.name}. Give {keyword("id")} a column that '
                    "is different in every row."
                )
    named = np.flatnonzero(keys[0].notna())
    places = keys[0][named].get_indexer(keys[1])
    if (shared := int((places >= 0).sum())) < MIN_ROWS:
        raise _NotComparable(f"They have {count(shared, 'row')} in common. Evaluate both on the same rows and ids.")
    return named[places[places >= 0]], np.flatnonzero(places >= 0)


def _as_text(ids: np.ndarray) -> pd.Index:
    """So that 7, 7.0 and "7" are one id. A row with no id pairs with none."""
    codes, labels = to_labels(pd.Series(ids))
    labels[labels == ""] = None
    return pd.Index(labels[codes], dtype=object)


def _on_one_dataset(
    a: PredictedRows, ours: np.ndarray, b: PredictedRows, theirs: np.ndarray
) -> tuple[PredictedRows, PredictedRows]:
    if a.data.task != b.data.task:
        raise _NotComparable(f"One is {a.data.task} and the other {b.data.task}. Give both the same {keyword('task')}.")
    data, old, new = b.data.at(b.rows[theirs]), a.prediction.at(ours), b.prediction.at(theirs)
    name = _shared_score(a, b)
    if data.task == "classification":
        own, other = data.target.classes, a.data.target.classes
        extra = other[places_in(own, other) < 0].tolist()
        classes = np.array([*own.tolist(), *extra], dtype=object) if extra else own
        old, new = (
            _recoded(old, places_in(classes, other), len(classes)),
            _recoded(new, np.arange(len(own)), len(classes)),
        )
        if extra or name != data.metric.name:
            data = _rescored(data, name, classes)
    pair = PredictedRows.of_all(data, old), PredictedRows.of_all(data, new)
    if not all(np.isfinite(each.measurement.value) for each in pair):
        raise _NotComparable(f"The rows that both have are too alike to give a {data.metric.plain_label}. Add rows.")
    return pair


def _shared_score(a: PredictedRows, b: PredictedRows) -> str:
    """Their score. If one gives only labels, both are judged by the score of that one."""
    metrics = [each.data.metric for each in (a, b)]
    of_labels = [each.data.metric.name for each in (a, b) if each.prediction.probabilities is None]
    if metrics[0].name == metrics[1].name or len(of_labels) == 1:
        return of_labels[0] if of_labels else metrics[1].name
    raise _NotComparable(
        f"They use different scores: {metrics[0].plain_label} and {metrics[1].plain_label}. "
        f"Give both the same {keyword('scoring')}."
    )


def _rescored(data: Dataset, scoring: str, classes: np.ndarray) -> Dataset:
    target = replace(data.target, classes=classes)
    return replace(data, target=target, metric=metric_for(scoring, target, data.X))


def _recoded(prediction: Prediction, places: np.ndarray, classes: int) -> Prediction:
    if np.array_equal(places, np.arange(classes)):
        return prediction
    if prediction.probabilities is None:
        return Prediction(places[prediction.values])
    table = np.zeros((len(prediction.values), classes))
    table[:, places] = prediction.probabilities
    return Prediction(places[prediction.values], table)


def _count_relabelled(a: Version, ours: np.ndarray, new: PredictedRows, by_id: bool) -> int:
    truth = a.predicted.truth[ours]
    if new.data.task == "classification":
        truth = places_in(new.data.target.classes, a.predicted.data.target.classes)[truth]
    differs = ~np.isclose(truth, new.truth, rtol=_SAME_NUMBER, atol=0)
    if differs.any() and not by_id:
        raise _NotComparable(
            f"Their targets or the order of their rows differ. To pair the rows, give both an {keyword('id')}."
        )
    if differs.mean() > MAX_RELABELLED:
        raise _NotComparable(
            f"The target differs in {percent(differs.mean())} of the rows that share an id, so they are not the same "
            f"rows. Give both an {keyword('id')} that names the same row in each."
        )
    return int(differs.sum())
