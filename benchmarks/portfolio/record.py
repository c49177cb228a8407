"""Fits the wide menu on each table, and keeps its out-of-fold predictions, and those for rows that it never saw.

What is already in the `--records` folder is not fitted again.
"""

import pickle
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks.data import FURTHER, HELD_OUT, TUNING, Split, arguments, split
from benchmarks.portfolio.menu import wide_menu
from benchmarks.starts import menu
from benchmarks.tables import MEASUREMENTS, TO_LEARN_ON
from trynext.models import Columns
from trynext.pipelines.parts import seeded

TABLES = [*TUNING, *MEASUREMENTS, *HELD_OUT, *FURTHER, *TO_LEARN_ON]
UNSEEN_ROWS = 4_000
MOST_COLUMNS = 300


@dataclass
class Record:
    """`truth`, and each model's `predictions`, have an array for each fold, and a last one for the unseen rows.

    `seconds` is a model's CPU time for one fold, and `menu_error` the least error of the ten ordinary models.
    """

    name: str
    rows: int
    width: int
    classes: int
    truth: list[np.ndarray]
    menu_error: float
    predictions: dict[str, list[np.ndarray]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def prepared_parts(rows: Split) -> list[tuple[Any, ...]]:
    """The training columns and target, and the test columns and target, of each fold and of the unseen rows."""
    (X, y), classes = rows.train, rows.problem.target.classes
    parts = [
        (X.iloc[fold.train], y.iloc[fold.train], X.iloc[fold.test], y.iloc[fold.test]) for fold in rows.problem.folds
    ]
    prepared = []
    for train_X, train_y, test_X, test_y in [*parts, (*rows.train, *rows.test)]:
        columns = Columns(dense=True)
        train = columns.fit_transform(train_X, train_y)[:, :MOST_COLUMNS]
        known, unknown = (
            np.searchsorted(classes, each) if len(classes) else each.to_numpy(float) for each in (train_y, test_y)
        )
        prepared.append((train, known, columns.transform(test_X)[:, :MOST_COLUMNS], unknown))
    return prepared


def predicted(model: Any, classes: int, X: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    fitted = clone(seeded(model, 0)).fit(X, y)
    if not classes:
        return fitted.predict(rows).astype(np.float32)[:, None]
    probabilities = np.zeros((len(rows), classes), np.float32)
    probabilities[:, fitted.classes_] = fitted.predict_proba(rows)
    return probabilities


def record(data: Path, name: str, most_rows: int, folder: Path, only: list[str] | None) -> None:
    rows = split(data, name, most_rows, 0)
    rows = Split(rows.train, (rows.test[0][:UNSEEN_ROWS], rows.test[1][:UNSEEN_ROWS]))
    parts, file = prepared_parts(rows), folder / f"{name.replace('/', '-')}-{most_rows}.pickle"
    if file.exists():
        found = Record(**pickle.loads(file.read_bytes()))
    else:
        shape = *parts[-1][0].shape, len(rows.problem.target.classes)
        found = Record(name, *shape, [part[3] for part in parts], min(map(rows.error, menu(rows.task))))
    for title, model in wide_menu(found.classes, found.rows, found.width).items():
        # A model that cannot be fitted to a table, such as a discriminant with a tiny class, has no predictions.
        with suppress(ValueError, np.linalg.LinAlgError):
            if title not in found.predictions and (only is None or title in only):
                began = time.process_time()
                folds = [predicted(model, found.classes, *part[:3]) for part in parts[:-1]]
                found.seconds[title] = (time.process_time() - began) / len(folds)
                found.predictions[title] = [*folds, predicted(model, found.classes, *parts[-1][:3])]
    file.write_bytes(pickle.dumps(vars(found)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--records", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--models", nargs="+", help="only these of the menu")
    parser.add_argument("--rows", type=int, default=1_500)
    given = parser.parse_args()
    given.records.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in given.tables:
            record(given.data, name, given.rows, given.records, given.models)
            print(name, flush=True)


if __name__ == "__main__":
    main()
