"""How many planted faults the audit names, how often it raises a false alarm, and what it costs."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.frozen import FrozenEstimator

import trynext
from benchmarks.data import HELD_OUT, TUNING, arguments, table
from benchmarks.measure import cpu_seconds, show
from benchmarks.planted import FAULTS
from trynext.analyses.audit import examine, pretrained
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.pipelines.parts import seeded
from trynext.problem.target import detect_task

ALARMS = {"leak", "duplicates", "group_leak", "time_leak", "drift"}
# The catalog says that these hold copies, so they are not clean.
WITH_COPIES = {"white_wine", "spambase"}
PLANTED_ROWS = 2_000
TRAINED_ROWS = 300
KNOWN: list[tuple[str, dict[str, str]]] = [
    ("white_wine", {}),
    ("wage_panel", {}),
    ("wage_panel", {"groups": "nr"}),
    ("wage_panel", {"groups": "nr", "time": "year"}),
    ("bikeshare", {}),
    ("bikeshare", {"time": "day"}),
    ("chicago_ridership", {}),
    ("chicago_ridership", {"time": "service_date"}),
]

Case = tuple[str, Any, Any]


def alarms(X: Any, y: Any, **options: Any) -> set[str]:
    return {finding.kind for finding in trynext.audit("linear", X, y, n_jobs=1, **options).findings} & ALARMS


def planted(data: Path, names: list[str], seed: int) -> Iterator[dict[str, Any]]:
    for position, name in enumerate(names):
        X, y = table(data, name)
        rng = np.random.default_rng([seed, position])
        rows = rng.permutation(np.flatnonzero(~X.duplicated()))[:PLANTED_ROWS]
        X, y = X.iloc[rows].reset_index(drop=True).copy(), y.iloc[rows].reset_index(drop=True)
        for kind, plant in FAULTS:
            found = alarms(*plant(X, y, rng))
            yield {"table": name, "fault": plant.__name__, "named": kind in found, "others": len(found - {kind})}


def easy_tables(seed: int) -> Iterator[Case]:
    """Tables in which one column, or a few, predict nearly everything, and none leaks."""
    for load in (datasets.load_iris, datasets.load_wine, datasets.load_digits, datasets.load_diabetes):
        yield load.__name__, *load(return_X_y=True, as_frame=True)
    for state in range(10 * seed, 10 * seed + 3):
        for width in (2, 5, 12):
            yield f"two blobs, {width} columns", *datasets.make_blobs(400, width, centers=2, random_state=state)
        for used in (1, 2, 5):
            X, y = datasets.make_regression(600, 8, n_informative=used, noise=2, random_state=state)
            yield f"linear in {used} columns", X, y
        yield "far classes", *datasets.make_classification(800, 10, class_sep=2.5, flip_y=0, random_state=state)
        yield "friedman", *datasets.make_friedman2(800, noise=5, random_state=state)


def clean(data: Path, names: list[str], seed: int) -> Iterator[dict[str, Any]]:
    """A random fifth of each table is the test set, so that the drift check can raise a false alarm too."""
    real = [(name, *table(data, name)) for name in names if name not in WITH_COPIES]
    for source, cases in (("real", real), ("easy", easy_tables(seed))):
        for name, X, y in cases:
            X, y = pd.DataFrame(X), pd.Series(y)
            held = np.random.default_rng(seed).random(len(y)) < 0.2
            yield {"source": source, "table": name, "alarms": sorted(alarms(X[~held], y[~held], test=X[held]))}


def trained(data: Path, names: list[str], seed: int) -> Iterator[dict[str, Any]]:
    """A frozen forest or booster is audited on rows of which it has seen all, four fifths or none."""
    seen = {"all": slice(TRAINED_ROWS), "four fifths": slice(TRAINED_ROWS * 4 // 5), "none": slice(TRAINED_ROWS, 3_000)}
    for name in names:
        X, y = table(data, name)
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(~X.duplicated()))
        if len(rows) < 2 * TRAINED_ROWS:
            continue
        X, y = X.iloc[rows], y.iloc[rows]
        for family, (share, part) in product(("forest", "boosting"), seen.items()):
            model = seeded(trynext.model(family).pipeline(detect_task(y)), seed).fit(X.iloc[part], y.iloc[part])
            estimator, problem = set_up(FrozenEstimator(model), X[:TRAINED_ROWS], y[:TRAINED_ROWS], n_jobs=1)
            trial = Trial(estimator)
            evidence = pretrained.check(run(problem, [trial])[trial])
            yield {"seen": share, "answer": "leak" if evidence.finding else "doubt" if evidence.doubt else "nothing"}


def known(data: Path) -> Iterator[dict[str, Any]]:
    for name, roles in KNOWN:
        result = trynext.audit("boosting", *table(data, name), scoring="r2", n_jobs=1, **roles)
        yield {
            "table": name,
            "declared": ", ".join(roles),
            "findings": ", ".join(finding.kind for finding in result.findings),
            "verdict": result.verdict,
            "score": result.score.value,
            "honest": result.honest.score,
        }


def costs() -> Iterator[dict[str, Any]]:
    for rows, columns in ((1_000, 20), (10_000, 20), (200_000, 20), (750, 750)):
        estimator, problem = set_up("linear", *datasets.make_classification(rows, columns, random_state=0), n_jobs=1)
        trial = Trial(estimator)
        start = run(problem, [trial])[trial]
        yield {"rows": rows, "columns": columns, "CPU seconds": cpu_seconds(lambda start=start: examine(start))[0]}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that the thresholds were set on")
    parser.add_argument("--only", choices=["planted", "clean", "trained", "known", "costs"])
    given = parser.parse_args()
    names, seeds = (TUNING, [0]) if given.tuning else (HELD_OUT, [1, 2])
    if given.only in (None, "planted"):
        show_planted(pd.DataFrame(planted(given.data, names, seeds[0])))
    if given.only in (None, "clean"):
        show_clean(pd.DataFrame(row for seed in seeds for row in clean(given.data, names, seed)))
    if given.only in (None, "trained"):
        answers = pd.DataFrame(trained(given.data, names, seeds[0]))
        print(pd.crosstab(answers.seen, answers.answer))
    if given.only in (None, "known"):
        show(known(given.data))
    if given.only in (None, "costs"):
        show(costs())


def show_planted(faults: pd.DataFrame) -> None:
    show(
        faults.groupby("fault")
        .agg(cases=("named", "size"), named=("named", "sum"), others=("others", "sum"))
        .reset_index()
        .to_dict("records")
    )
    missed = faults[~faults.named][["table", "fault"]].to_numpy().tolist()
    print(f"Named {faults.named.sum()} of {len(faults)}. Missed: {missed}")


def show_clean(tables: pd.DataFrame) -> None:
    for source, rows in tables.groupby("source"):
        raised = rows[rows.alarms.map(bool)]
        print(
            f"Alarms on {len(raised)} of {len(rows)} {source} tables: {raised[['table', 'alarms']].to_numpy().tolist()}"
        )


if __name__ == "__main__":
    main()
