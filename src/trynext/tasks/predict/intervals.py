"""Adds intervals to a file's predictions, and measures their coverage where the file has the target."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.intervals.bands import IntervalBands, frame_of
from trynext.analyses.intervals.coverage import (
    ALL_ROWS,
    MIN_SLICE_ROWS,
    as_percent,
    coverage_table,
    held_out_coverage,
    shortfalls,
    shown,
)
from trynext.analyses.intervals.predicting import beyond_the_horizon, interval_ends
from trynext.data.convert import to_numbers
from trynext.display.blocks import Block, Text
from trynext.display.words import count
from trynext.io.names import matches
from trynext.io.table import LoadedTable
from trynext.store.saved import Saved

SLICES_SHOWN = 6


class FileIntervals:
    def __init__(self, saved: Saved, level: float) -> None:
        self.saved, self.level, self.bands, self.beyond = saved, level, IntervalBands.of(saved.model), 0
        self.held_out = held_out_coverage(self.bands, level)
        # For each slice: the rows with a target, those whose interval holds it, and the sum of their widths.
        self.sums: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))

    def added(self, results: pd.DataFrame, X: Any, chunk: LoadedTable) -> pd.DataFrame:
        predictions = results["prediction"].to_numpy(dtype=float)
        ends, beyond = interval_ends(self.saved.model, X, self.bands, predictions, self.level)
        self.beyond += beyond
        for name in matches([self.saved.target] if self.saved.target else [], chunk.frame.columns).values():
            truth, (low, high) = to_numbers(chunk.frame[name], coerce=True), ends.to_numpy().T
            counted = np.column_stack([np.ones(len(truth)), (low <= truth) & (truth <= high), high - low])
            known = np.isfinite(truth)
            for label, rows in {ALL_ROWS: known, **self.bands.terms.slices(frame_of(X), predictions)}.items():
                self.sums[label] += counted[rows & known].sum(axis=0)
        return pd.concat([results, ends.set_axis(results.index)], axis=1)

    @property
    def on_the_file(self) -> bool:
        return ALL_ROWS in self.sums and bool(self.sums[ALL_ROWS][0] >= MIN_SLICE_ROWS)

    @property
    def whose(self) -> str:
        return "this file's rows with a target" if self.on_the_file else "the held-out rows in training"

    @property
    def slices(self) -> pd.DataFrame:
        if not self.on_the_file:
            return self.held_out
        large = {name: sums for name, sums in self.sums.items() if sums[0] >= MIN_SLICE_ROWS}
        return coverage_table(
            ((name, int(n), held / n, width / n) for name, (n, held, width) in large.items()), self.level
        )

    @property
    def warnings(self) -> list[str]:
        return [beyond_the_horizon(self.beyond)] * bool(self.beyond) + shortfalls(self.slices, self.level, self.whose)

    def blocks(self) -> list[Block]:
        whole = self.slices.iloc[0]
        text = f"Among {self.whose}, {as_percent(self.level)} intervals held the truth for {whole['coverage']:.1%}"
        caption = "Coverage by slice, the least covered first"
        return [Text(f"{text} of {count(whole['rows'], 'row')}."), shown(self.slices, caption, SLICES_SHOWN)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "measured_on": "file" if self.on_the_file else "training",
            "coverage": self.slices["coverage"].iloc[0],
            "slices": self.slices,
        }
