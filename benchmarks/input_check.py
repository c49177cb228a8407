"""How often `predict` stops on a spoiled main column, and on sound rows that differ from the training rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import HELD_OUT, TUNING, arguments, split
from trynext.io.options import ReadOptions
from trynext.store.saved import Saved, open_saved
from trynext.tasks.predict.apply import Predictions


def files(new: pd.DataFrame, leading: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    rows, main = new[:400], leading[0]
    yield "spoiled: blank", rows.assign(**{main: np.nan})
    yield "spoiled: #REF!", rows.assign(**{main: "#REF!"})
    if rows[main].dtype.kind in "if":
        for factor in (2.54, 12, 100, 0.001):
            yield f"spoiled: times {factor}", rows.assign(**{main: rows[main] * factor})
    else:
        yield "spoiled: other labels", rows.assign(**{main: "code " + rows[main].astype(str)})
    for size in (1, 10, 40, 400):
        yield "sound: random rows", new[:size]
    for name in leading:
        ordered = new.dropna(subset=name).sort_values(name)
        for part in (ordered[:40], ordered[-40:]):
            yield "sound: the 40 rows at one end of a column", part


def outcome(saved: Saved, rows: pd.DataFrame, file: Path) -> str:
    rows.to_csv(file, index=False)
    result = Predictions(saved)
    try:
        list(result.rows_of(result.chunks(str(file), None, ReadOptions()), lambda _: None))
    except trynext.InputError:
        return "stopped"
    return "warned" if result.departures else "silent"


@threadpool_limits.wrap(1)
def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that the rules were set on")
    given, found = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in TUNING if given.tuning else HELD_OUT:
            rows = split(given.data, name, 1_500, 0)
            (X, y), (new, truth) = rows.train, rows.test
            if X.shape[1] > 60:
                continue
            model = trynext.model("linear").fit(X, y)
            saved = open_saved(trynext.save_model(model, Path(folder, "model.skops"), columns=X))
            importance = permutation_importance(model, new[:500], truth[:500], n_repeats=1, random_state=0)
            leading = list(X.columns[np.argsort(-importance.importances_mean)[:3]])
            found += [(name, kind, outcome(saved, each, Path(folder, "new.csv"))) for kind, each in files(new, leading)]
    table = pd.DataFrame(found, columns=["table", "file", "outcome"])
    print(pd.crosstab(table["file"], table["outcome"]).to_string())
    print(table[table["file"].str.startswith("sound") == (table["outcome"] == "stopped")].to_string(index=False))


if __name__ == "__main__":
    main()
