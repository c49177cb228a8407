"""Predicts chunk by chunk, so that memory does not grow with the file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.images import only_images_in
from trynext.data.schema import Kind
from trynext.display.blocks import Block, Lead, Page, Shares, Text
from trynext.display.result import Result
from trynext.display.words import count, listing, number
from trynext.errors import InputError, described
from trynext.introspection.inputs import unused_columns
from trynext.io.chunks import read_chunks
from trynext.io.images import without_unreadable
from trynext.io.names import matches
from trynext.io.options import ReadOptions
from trynext.io.read import read
from trynext.io.sources import Source
from trynext.io.table import LoadedTable
from trynext.store.inputs import ModelInputs
from trynext.store.saved import REBUILD, Saved
from trynext.tasks.predict.check import MIN_ROWS, ROUNDING, TRIED_ROWS, Flagged, InputCheck, refusal
from trynext.tasks.predict.history import Forecast, catch_up, needs_history
from trynext.tasks.predict.intervals import FileIntervals

if TYPE_CHECKING:
    from trynext.tasks.predict.reasons import Reasons

MOST_CLASSES_SHOWN = 10
MOST_LINES_KEPT = 20
# Only the first warning about a column is kept. This is added to it if later chunks have others.
MORE = " There is more of this further down."


@dataclass(repr=False)
class Predictions(Result):
    """Counts and warnings, which are updated as `rows_of` is iterated. The predictions themselves are not kept."""

    saved: Saved
    # Whether to go on when a column is unusable.
    force: bool = False
    interval: FileIntervals | None = None
    with_reasons: bool = False
    reasons: "Reasons | None" = None
    file: str = ""
    path: str | None = None
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    classes: Counter[str] = field(default_factory=Counter)
    mean: float | None = None
    unseen: Counter[str] = field(default_factory=Counter)
    malformed: int = 0
    malformed_lines: list[int] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    remarks: dict[str, str] = field(default_factory=dict)
    forecast: Forecast = field(default_factory=Forecast)
    check: InputCheck | None = None
    departures: list[Flagged] = field(default_factory=list)

    exported = (
        *("path", "rows", "columns", "classes", "mean", "unseen", "malformed", "malformed_lines"),
        *("ahead", "targets_used", "departures", "interval", "warnings"),
    )

    @property
    def ahead(self) -> str | None:
        return self.forecast.ahead

    @property
    def targets_used(self) -> int:
        return self.forecast.targets_used

    def chunks(self, file: Source, history: Source | None, options: ReadOptions) -> Iterable[LoadedTable]:
        """The file in chunks, or whole for a forecast, which may need earlier rows from anywhere in the file."""
        layout = self.saved.layout
        if history is None and not needs_history(self.saved):
            return read_chunks(file, options, layout)
        rows = read(file, options, layout)
        self.forecast = catch_up(self.saved, None if history is None else read(history, options, layout), rows)
        return [rows]

    def rows_of(self, chunks: Iterable[LoadedTable], advance: Callable[[int], None]) -> Iterator[pd.DataFrame]:
        """Each chunk as the user wrote it, with the model's columns beside it."""
        inputs = None
        for chunk in chunks:
            chunk = without_unreadable(chunk, matches(self._image_columns, chunk.frame.columns).values())
            self._note(chunk)
            if len(chunk.frame):
                if inputs is None:
                    inputs = ModelInputs(self.saved, chunk)
                    self.check = self._check_of(inputs, chunk)
                    self.reasons = _reasons(inputs, chunk) if self.with_reasons else None
                X = inputs.of(chunk)
                self.remarks = inputs.remarks | self.remarks
                if self.check:
                    self.check.add(X)
                results = self._results(rows := inputs.as_fitted(X), chunk)
                self._tally(results)
                self._count_unseen(inputs, X, results)
                if self.interval:
                    results = self.interval.added(results, rows, chunk)
                if self.reasons:
                    results = self.reasons.beside(results, X)
                self.columns = list(results.columns)
                advance(len(results))
                yield chunk.beside(results)
        if not self.rows:
            raise InputError(f"{self.file or 'The file'} has no rows that can be read. Give a table with at least one.")
        self.departures = self.check.flagged() if self.check else []
        if (stopping := [each for each in self.departures if each.stops]) and self.rows >= MIN_ROWS and not self.force:
            raise refusal(self.file, stopping)

    @property
    def _image_columns(self) -> list[str]:
        """Those that the model reads. With no profile to name them, the model itself reports a bad image."""
        trained = self.saved.profile.columns if self.saved.profile else {}
        images = [name for name, each in trained.items() if each.kind == Kind.IMAGE]
        return [name for name in images if name not in unused_columns(self.saved.model)]

    def may_pass_on(self) -> bool:
        """Whether the rows so far may go where they cannot be taken back. Once some have, the file is not refused."""
        self.force = self.force or not (self.check and any(each.stops for each in self.check.flagged()))
        return self.force

    @property
    def warnings(self) -> list[str]:
        found = [
            f"{each.text} {'Do not trust these predictions.' if each.stops else 'Expect more error there.'}"
            for each in self.departures
            if each.stops or each.kind != "labels" or each.column not in self.unseen
        ]
        found += [*self.remarks.values(), *self.forecast.warnings, *(self.interval.warnings if self.interval else ())]
        if self.malformed:
            lines = listing(self.malformed_lines[:5]) + (" among others" if self.malformed > 5 else "")
            found.append(f"Left out {count(self.malformed, 'malformed line')}, with no prediction: {lines}.")
        if self.skipped:
            why = listing(f"{reason} ({lines:,})" for reason, lines in self.skipped.items())
            found.append(f"Left out {count(self.skipped.total(), 'line')} of no data, with no prediction: {why}.")
        if self.unseen:
            where = listing(f'"{name}" ({count(rows, "row")})' for name, rows in self.unseen.most_common())
            found.append(f"Categories that training never had are in {where}. Expect more error there.")
        if self.saved.changed:
            found.append(f"{self.saved.changed} Check its predictions. If in doubt: {REBUILD}")
        return found

    def page(self) -> Page:
        mean = "" if self.mean is None else f" The mean prediction is {number(self.mean)}."
        ahead = f" The model was made to forecast {self.ahead} ahead." if self.ahead else ""
        added = f"Added {listing(self.columns)}.{mean}{ahead}"
        blocks: list[Block] = [Lead(f"Predicted {count(self.rows, 'row')}", added)]
        if common := self.classes.most_common(MOST_CLASSES_SHOWN):
            labels, rows = zip(*common, strict=True)
            notes = [count(n, "row") for n in rows]
            blocks.append(Shares(labels, [n / self.rows for n in rows], notes))
        blocks += self.interval.blocks() if self.interval else []
        blocks += [Text(self.reasons.note, "note")] if self.reasons else []
        blocks += [Text(warning, "warn") for warning in self.warnings]
        return Page(f"Predictions for {self.file}", "", blocks)

    def _check_of(self, inputs: ModelInputs, first: LoadedTable) -> InputCheck | None:
        if not self.saved.profile:
            return None
        scores_outliers = hasattr(self.saved.model, "score_samples") and not hasattr(self.saved.model, "transform")
        return InputCheck(
            self.saved.profile, inputs.used, lambda X: self._results(inputs.as_fitted(X), first), scores_outliers
        )

    def _results(self, X: Any, chunk: LoadedTable) -> pd.DataFrame:
        try:
            return result_columns(self.saved.model, X)
        except InputError:
            raise
        except Exception as error:  # The user's model may raise anything.
            departing = self.check.departing()[:3] if self.check else []
            advice = "".join(f'"{name}" {each.text}. ' for name, each in departing) + (
                f"{self.saved.changed} {REBUILD}"
                if self.saved.changed
                else "Check that they are like the rows it was fitted on."
            )
            raise InputError(
                f"The model failed on rows {self.rows + 1:,} to {self.rows + len(chunk.frame):,} of {chunk.name} "
                f"with {described(error)} {advice}"
            ) from error

    def _note(self, chunk: LoadedTable) -> None:
        self.file = chunk.name
        lines = [row.line for row in chunk.malformed]
        self.malformed += len(lines)
        self.malformed_lines = [*self.malformed_lines, *lines][:MOST_LINES_KEPT]
        self.skipped.update(row.reason for row in chunk.set_aside if not row.malformed)
        for note in chunk.notes:
            if note.warning:
                text = f"{note.column}: {note.text}" if note.column else note.text
                first = self.remarks.setdefault(note.column, text).removesuffix(MORE)
                self.remarks[note.column] = first + MORE if first != text else self.remarks[note.column]

    def _count_unseen(self, inputs: ModelInputs, X: pd.DataFrame, results: pd.DataFrame) -> None:
        for name, categories in inputs.known.items():
            new = (X[name].notna() & ~X[name].isin(categories)).to_numpy()
            if new.any() and (name in self.unseen or _uses_column(inputs, X, results, name, new)):
                self.unseen[name] += int(new.sum())

    def _tally(self, results: pd.DataFrame) -> None:
        before, self.rows = self.rows, self.rows + len(results)
        if "prediction" not in results:
            return
        predicted = results["prediction"]
        if predicted.dtype.kind == "f" and not hasattr(self.saved.model, "classes_"):
            self.mean = ((self.mean or 0) * before + float(predicted.sum())) / self.rows
        elif hasattr(self.saved.model, "classes_"):
            self.classes.update({str(label): int(rows) for label, rows in predicted.value_counts().items()})


def _reasons(inputs: ModelInputs, first: LoadedTable) -> "Reasons":
    # Imported here, since it brings in the engine, which plain predictions should not wait for.
    from trynext.tasks.predict.reasons import Reasons

    return Reasons(inputs, inputs.of(first))


def result_columns(model: Any, X: Any) -> pd.DataFrame:
    """The model's own annotations of each row, or its predictions, or else its transformed columns."""
    if hasattr(model, "annotate"):
        return model.annotate(X)
    if hasattr(model, "predict"):
        results = _columns(model.predict(X), "prediction")
        if hasattr(model, "predict_proba") and results.shape[1] == 1:
            names = [f"probability_{label}" for label in model.classes_] if hasattr(model, "classes_") else None
            results = pd.concat([results, _columns(model.predict_proba(X), "probability", names)], axis=1)
        return results
    if hasattr(model, "transform"):
        return _columns(model.transform(X), "component")
    raise InputError(f"The saved {type(model).__name__} cannot predict or transform. Open it with trynext.load_model.")


def _uses_column(inputs: ModelInputs, X: pd.DataFrame, results: pd.DataFrame, name: str, new: np.ndarray) -> bool:
    """Whether the model uses the column `name`, tested by putting random known categories in it.

    Reading the pipeline would not tell, since there are too many ways to drop a column. `new` rows are tried first.
    """
    rows = np.resize(np.argsort(~new, kind="stable"), TRIED_ROWS)
    others = pd.Series(inputs.known[name]).sample(TRIED_ROWS, replace=True, random_state=0, ignore_index=True)
    changed, before = X.take(rows).reset_index(drop=True), results.take(rows).reset_index(drop=True)
    changed[name] = others
    try:
        # The categories come from the model file, so they may not name images.
        with only_images_in(X):
            after = result_columns(inputs.saved.model, inputs.as_fitted(changed))
        pd.testing.assert_frame_equal(after, before, check_exact=False, rtol=ROUNDING, atol=0)
    except Exception:
        # The results differ, or the user's model fails on these made-up rows. Either way it reads the column.
        return True
    return False


def _columns(values: Any, stem: str, names: list[str] | None = None) -> pd.DataFrame:
    values = values.toarray() if sparse.issparse(values) else np.asarray(values)
    values = values.reshape(len(values), -1)
    width = values.shape[1]
    return pd.DataFrame(values, columns=names or [f"{stem}_{n + 1}" if width > 1 else stem for n in range(width)])
