"""Whether planted patterns are named first, and how much of the gap to the best rival ten readable terms close."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import HELD_OUT, arguments, split
from trynext.advice.diagnose import run
from trynext.advice.search.remedy import TERMS
from trynext.models import Terms

TUNING = ["titanic", "telco_churn", "phoneme", "ames", "insurance", "abalone", "letters"]
TUNING += ["dplyr/storms", "modeldata/mlc_churn", "AER/CPS1988"]
REPORTED = [name for name in HELD_OUT if name not in ("german_credit", "attrition", "parkinson_speech", "mammography")]
REPORTED += ["Ecdat/BudgetFood", "modeldata/deliveries", "modeldata/hotel_rates", "Ecdat/HI"]
ROWS, PLANTED_ROWS = 2_000, 1_000
# A rival that removes less of the linear model's error than this leaves no gap to close.
SMALLEST_GAP = 0.02

# Each takes two standardized columns and a category.
PLANTS: dict[str, tuple[list[str], Callable[..., Any]]] = {
    "square": (["a"], lambda a, b, kind: a**2),
    "kink": (["a"], lambda a, b, kind: np.abs(a - 0.5)),
    "wave": (["a"], lambda a, b, kind: np.sin(2.5 * a)),
    "step": (["a"], lambda a, b, kind: a > 0.6),
    "product": (["a", "b"], lambda a, b, kind: a * b),
    "corner": (["a", "b"], lambda a, b, kind: (a > 0) & (b < 0)),
    "slopes": (["a", "kind"], lambda a, b, kind: a * (kind == "east")),
    "nothing": ([], lambda a, b, kind: 0 * a),
}


def planted(name: str, classify: bool, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Eight correlated numbers, two of them skewed, and a category. Without the plant, a linear model is right."""
    rng = np.random.default_rng(seed)
    numbers = 0.85 * rng.normal(size=(PLANTED_ROWS, 8)) + 0.5 * rng.normal(size=(PLANTED_ROWS, 1))
    numbers[:, -2:] = np.exp(0.6 * numbers[:, -2:])
    kind = rng.choice(["north", "east", "south", "west"], PLANTED_ROWS)
    plant = PLANTS[name][1](numbers[:, 0], numbers[:, 1], kind).astype(float)
    # Only the part that a line cannot follow counts toward the plant's size.
    line = np.column_stack([numbers, pd.get_dummies(kind, dtype=float)])
    plant -= line @ np.linalg.lstsq(line, plant)[0]
    score = (
        numbers @ rng.normal(0, 0.4, 8)
        + 0.5 * (kind == "west")
        + (1.0 if classify else 0.6) * plant / (plant.std() or 1)
    )
    y = rng.random(PLANTED_ROWS) < expit(score - score.mean()) if classify else score + rng.normal(size=PLANTED_ROWS)
    return pd.DataFrame(10 * numbers + 50, columns=list("abcdefgh")).assign(kind=kind), pd.Series(y, name="y")


def plant_case(name: str, classify: bool, seed: int) -> dict[str, Any]:
    missed = trynext.diagnose("linear", *planted(name, classify, seed), n_jobs=1, store=False).missed
    named = [sorted(columns) for columns in missed["columns"]]
    wanted = [PLANTS[name][0]] if PLANTS[name][0] else []
    print(name, "classes" if classify else "numbers", named, flush=True)
    return {"plant": name, "right": named[:1] == wanted}


def timed(owner: Any, name: str, spent: list[float]) -> Any:
    """While this context is open, the CPU time of each call of the function is added to `spent`."""
    function = getattr(owner, name)

    def measured(*given: Any) -> Any:
        began = time.process_time()
        result = function(*given)
        spent.append(time.process_time() - began)
        return result

    return patch.object(owner, name, measured)


def real_case(data: Path, name: str) -> dict[str, Any]:
    """Gains are on the diagnosis's folds. `unseen` is the gain of the terms on rows that the diagnosis never saw."""
    rows = split(data, name, ROWS, 0)
    began = time.process_time()
    spent: list[float] = []
    with timed(Terms, "fit", spent), timed(run, "missed_by", spent):
        diagnosis = trynext.diagnose("linear", *rows.train, keep_model=True, n_jobs=1, store=False)
    seconds, tried = time.process_time() - began, diagnosis.tried
    rivals = tried[(tried["kind"] == "change_model") & ~tried["measured_on"].str.contains(" of ")]
    step = next((each for each in diagnosis.steps if each.topic == TERMS), None)
    # Terms that are not advised close nothing.
    gain = step.score.value - diagnosis.start.score if step else 0.0
    unseen = rows.error(diagnosis.start.trial.estimator) - rows.error(step.estimator) if step else np.nan
    gap = rivals["gain"].max()
    return {
        "table": name,
        "error": diagnosis.start.shortfall,
        "gap": gap,
        "gain": gain,
        "unseen": unseen,
        "closed": gain / gap,
        "named": diagnosis.missed["share"].sum(),
        "seconds": seconds,
        "time_share": sum(spent) / seconds,
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables and seeds that were tuned on")
    parser.add_argument("--only", choices=["planted", "real"])
    options = parser.parse_args()
    if options.only != "real":
        names = [*PLANTS, "nothing", "nothing"]
        cases = [(name, classify) for name in names for classify in (False, True)]
        plants = pd.DataFrame(
            plant_case(*case, seed) for seed, case in enumerate(cases, 100 if options.tuning else 700)
        )
        print(plants.groupby(plants["plant"] != "nothing")["right"].agg(["sum", "size"]).rename_axis("planted"))
    if options.only != "planted":
        real = pd.DataFrame(real_case(options.data, name) for name in (TUNING if options.tuning else REPORTED))
        print(real.round(3).to_string(index=False))
        with_gap = real[real["gap"] >= SMALLEST_GAP * real["error"]]
        print(f"Medians over {len(with_gap)} tables with a gap:")
        print(with_gap[["closed", "named", "time_share"]].median().round(2).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
