"""Generated inputs of any size. Files are written to the current folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_sample_image
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import trynext
from benchmarks import map_reduce, reading, recommend, stream
from benchmarks.clusters import planted
from benchmarks.scaling import peers
from trynext.analyses.errors import ErrorAnalysis

Labelled = tuple[pd.DataFrame, pd.Series]
FILE = "rows.csv"


@dataclass(frozen=True)
class Size:
    """`words` is the length of each text. With none, a table has no column of texts."""

    rows: int
    columns: int
    classes: int = 2
    words: int = 0


# The smallest input for each way of growing.
AXES = {
    "rows": Size(500, 20),
    "columns": Size(1_000, 10),
    "classes": Size(4_000, 10),
    "words": Size(500, 5, words=20),
}


def grown(axis: str, times: int) -> Size:
    return replace(AXES[axis], **{axis: getattr(AXES[axis], axis) * times})


def texts(size: Size) -> list[str]:
    """Made-up words with English endings, as unevenly used as real ones."""
    rng = np.random.default_rng(0)
    roots = ["".join(letters) for letters in rng.choice(list("aeioubdklmnrst"), (5_000, 6))]
    words = np.array([root + ending for root in roots for ending in ("", "s", "ing", "ed")])
    shares = 1 / np.arange(3, len(words) + 3)
    return [" ".join(row) for row in rng.choice(words, (size.rows, size.words or 20), p=shares / shares.sum())]


def labelled(size: Size) -> Labelled:
    """Correlated columns in different units, and classes of equal size that depend on five of them and on noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(size.rows, size.columns)) + rng.normal(size=(size.rows, 1)) / 2
    hidden = X[:, :5] @ rng.normal(size=5) + X[:, 0] * X[:, 1] / 2 + rng.normal(size=size.rows) / 2
    frame = pd.DataFrame((X * 10 ** rng.uniform(0, 2, size.columns)).round(4)).add_prefix("x")
    y = pd.Series(pd.qcut(hidden, size.classes, labels=False), name="y")
    return (frame.assign(text=texts(size)) if size.words else frame), y


def priced(size: Size) -> Labelled:
    """A quantity whose noise grows with one column."""
    X, y = labelled(replace(size, classes=100))
    return X, y + np.random.default_rng(1).normal(size=size.rows) * 20 * X["x1"].rank(pct=True)


def halves(size: Size) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """Two tables of this size, which follow the same rule."""
    X, y = labelled(replace(size, rows=2 * size.rows))
    return X[: size.rows], y[: size.rows], X[size.rows :], y[size.rows :]


def predicted(size: Size) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """A model's probabilities for rows that it has not seen, those rows, and their classes."""
    X, y, new, truth = halves(size)
    return pd.DataFrame(peers.linear(X).fit(X, y).predict_proba(new), new.index), new, truth


def shifted(size: Size) -> tuple[Any, pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """A fitted model, rows that it has not seen, and later rows in which one column has another unit."""
    X, y = labelled(replace(size, rows=3 * size.rows))
    seen, now, later = (slice(start, start + size.rows) for start in range(0, len(y), size.rows))
    return peers.linear(X).fit(X[seen], y[seen]), X[now], y[now], X[later].assign(x0=X["x0"] * 10), y[later]


def fitted_intervals(size: Size) -> tuple[Any, Any, pd.DataFrame]:
    """Ours and the peer, each fitted on at most 2,000 rows, and all the rows."""
    X, y = priced(size)
    ours = trynext.intervals(peers.ridge(X), X[:2_000], y[:2_000], n_jobs=1).estimator
    return ours, peers.conformal(X[:2_000], y[:2_000]), X


def to_review(size: Size) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """An analysis of predictions, a review of it with every mistake tagged, and the peer's table of the same rows."""
    chances, X, y = predicted(size)
    errors = trynext.evaluate(chances, X, y, n_jobs=1).errors
    table = trynext.review(errors).table
    table.loc[table["mistake"], "tags"] = "unclear"
    # A fresh analysis, since the review has read parts of that one.
    return ErrorAnalysis(errors.predicted), table, X.assign(y=y, predicted=chances.idxmax(axis=1))


def mixed(size: Size) -> Labelled:
    """With categories and gaps as well."""
    X, y = labelled(size)
    kinds = {f"c{seed}": np.random.default_rng(seed).choice(reading.WORDS, size.rows) for seed in range(5)}
    return X.assign(x0=X["x0"].mask(X.index % 10 == 0), **kinds), y


def clusters(size: Size) -> pd.DataFrame:
    """Eight clusters, and one row far from them all."""
    points = planted(8, size.columns, np.diff(np.linspace(0, size.rows, 9).astype(int)), np.random.default_rng(2))
    points[7] += 6 * points.std(axis=0)
    return pd.DataFrame(points.round(4)).add_prefix("x")


def sparse_rows(size: Size) -> Any:
    return sparse.random_array((size.rows, 5_000), density=0.002, format="csr", random_state=0)


def photo(size: Size) -> np.ndarray:
    """Ten pixels for each row of `size`."""
    side = round((10 * size.rows) ** 0.5)
    image = Image.fromarray(load_sample_image("flower.jpg")).resize((side, side))
    image.save("photo.png")
    return np.asarray(image)


def ratings(size: Size) -> pd.DataFrame:
    return recommend.generated(size.rows, users=size.rows // 20, items=round(5 * size.rows**0.5))


def series(size: Size) -> Labelled:
    days = np.arange(size.rows)
    sales = 10 + np.sin(2 * np.pi * days / 7) + np.random.default_rng(0).normal(size=size.rows) / 3
    return pd.DataFrame({"day": days, "price": np.cos(days)}), pd.Series(sales)


def forecaster() -> Any:
    return trynext.Forecaster(Ridge(), time="day", season=7)


def fitted_forecasters(size: Size) -> tuple[Any, Any, pd.DataFrame, pd.Series]:
    """Ours and the peer, fitted on the first 100 days, and all the days."""
    X, y = series(size)
    return forecaster().fit(X[:100], y[:100]), peers.forecaster(X[:100], y[:100]), X, y


def stages(size: Size) -> tuple[dict[str, Any], list[float], dict[str, list[int]]]:
    inputs = np.random.default_rng(0).normal(0, 10, size.rows)
    truths = {"round": np.floor(inputs), "distance": np.abs(np.floor(inputs)), "flag": np.abs(np.floor(inputs)) > 0}
    steps = {"round": round, "distance": abs, "flag": bool}
    return steps, inputs.tolist(), {name: values.tolist() for name, values in truths.items()}


def forest(size: Size) -> RandomForestClassifier:
    """A tree for every 100 rows of `size`. It is saved too, by trynext and by skops."""
    model = RandomForestClassifier(size.rows // 100, random_state=0).fit(*labelled(AXES["rows"]))
    trynext.save_model(model, "ours.skops")
    peers.save(model, "theirs.skops")
    return model


def two_runs(size: Size) -> np.ndarray:
    """Logs two runs, and returns whether each of their models is right on each row."""
    X, y = labelled(size)
    models = GaussianNB(), peers.linear(X)
    for model in models:
        trynext.ablate(model, X, y, {"one": ["x0"]}, scoring="accuracy", store=True, n_jobs=1)
    return np.array([model.fit(X, y).predict(X) == y for model in models])


def many_runs(size: Size) -> None:
    """Logs a run for every 500 rows of `size`, and keeps the same list as a CSV file."""
    X, y = labelled(Size(50, 5))
    for _ in range(size.rows // 500):
        trynext.error_analysis(GaussianNB(), X, y, cv=2, store=True, n_jobs=1)
    trynext.history().runs.to_csv(FILE)


def events(size: Size) -> Path:
    return stream.written(Path(), "classes", size.rows).rename(FILE)


def parquet_files(size: Size) -> tuple[Path, Any]:
    """Ten rows for each of `size`, and our result, from which the peer takes the values to try."""
    folder = map_reduce.written(Path(), 10 * size.rows).rename("parts")
    return folder, map_reduce.fit(folder, "ridge", n_jobs=1)


def labelled_file(size: Size) -> None:
    X, y = labelled(size)
    X.assign(y=y).to_csv(FILE, index=False)


def priced_file(size: Size) -> None:
    X, y = priced(size)
    X.assign(y=y).to_csv(FILE, index=False)


def half_labelled_file(size: Size) -> None:
    X, y, pool, _ = halves(size)
    pd.concat([X.assign(y=y.astype("Int64")), pool]).to_csv(FILE, index=False)


def predicted_file(size: Size) -> None:
    chances, X, y = predicted(size)
    X.assign(y=y).join(chances.add_prefix("p_")).to_csv(FILE, index=False)


def reviewed_file(size: Size) -> None:
    predicted_file(size)
    to_review(size)[1].to_csv("reviewed.csv", index=False)


def mixed_file(size: Size) -> None:
    mixed(size)[0].to_csv(FILE, index=False)


def clusters_file(size: Size) -> None:
    clusters(size).to_csv(FILE, index=False)


def ratings_file(size: Size) -> None:
    ratings(size).to_csv(FILE, index=False)


def saved_models(size: Size) -> None:
    X, y = labelled(size)
    X.to_csv(FILE, index=False)
    trynext.save_model(trynext.model("linear").fit(X[:4_000], y[:4_000]), "ours.skops", columns=X)
    joblib.dump(peers.linear(X).fit(X[:4_000], y[:4_000]), "theirs.joblib")
