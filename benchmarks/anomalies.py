"""ROC AUC of `anomalies` without labels on ten ADBench sets, beside isolation forest and PyOD's detectors."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from pyod.models.ecod import ECOD
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.mcd import MCD
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import scale

import trynext
from benchmarks.data import arguments
from benchmarks.measure import cpu_seconds, show
from trynext.tasks.anomalies.labelled import f1_curve

# The method was chosen on the first half. The two thyroid sets share their source, so they stay together.
HALVES = {
    "tuning": ["annthyroid", "thyroid", "mammography", "pendigits", "vowels"],
    "held out": ["cardio", "pageblocks", "satellite", "shuttle", "wilt"],
}
PEERS = {
    "forest": partial(IForest, random_state=0),
    "ECOD": ECOD,
    "KNN": KNN,
    "LOF": LOF,
    "HBOS": HBOS,
    "MCD": partial(MCD, random_state=0),
}
# The peers that do the work which trynext combines.
SAME_WORK = ["forest", "KNN", "MCD"]


def measure(frame: pd.DataFrame) -> dict[str, float]:
    X, truth = frame.drop(columns="anomaly"), frame["anomaly"]
    seconds, result = cpu_seconds(partial(trynext.anomalies, X))
    row, peer_seconds = {"trynext": roc_auc_score(truth, result.scores)}, {}
    for name, peer in PEERS.items():
        peer_seconds[name], fitted = cpu_seconds(partial(peer().fit, scale(X)))
        row[name] = roc_auc_score(truth, fitted.decision_scores_)
    flags = {"flagged": result.flags.mean(), "F1": f1_score(truth, result.flags)}
    flags |= {f"F1 at {sigmas}": f1_score(truth, result.scores > sigmas) for sigmas in (3, 2)}
    flags["best F1"] = f1_curve(truth.to_numpy(), result.scores).f1.max()
    return row | flags | {"seconds": seconds, "peers' seconds": sum(peer_seconds[name] for name in SAME_WORK)}


def false_alarms() -> None:
    rng = np.random.default_rng(1)
    show(
        {"clean data": name}
        | {f"{d} columns": trynext.anomalies(getattr(rng, name)(size=(2000, d))).flags.mean() for d in (1, 2, 8, 40)}
        for name in ("normal", "uniform", "lognormal")
    )


def main() -> None:
    # MCD warns at length about sets with many equal rows.
    warnings.filterwarnings("ignore", module="sklearn.covariance")
    folder = arguments(__doc__).parse_args().data / "anomalies"
    table = show(
        {"half": half, "set": name, **measure(pd.read_parquet(folder / f"{name}.parquet"))}
        for half, names in HALVES.items()
        for name in names
    )
    parts = {**dict(tuple(table.groupby("half", sort=False))), "all": table}
    show({"mean of": name, **part.mean(numeric_only=True)} for name, part in parts.items())
    false_alarms()


if __name__ == "__main__":
    main()
