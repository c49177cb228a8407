"""A job for every public call."""

from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.decomposition import PCA

import trynext
from benchmarks import map_reduce, recommend, shortcuts, stream
from benchmarks.scaling import inputs, peers
from benchmarks.scaling.inputs import FILE
from benchmarks.scaling.job import Job

# These hold three numbers and a message. Nothing about them can grow.
WITHOUT_INPUT = ("Estimate", "InputError")
EVERY_AXIS, TABLE = tuple(inputs.AXES), ("rows", "columns")
STRENGTHS = [0.001, 0.01, 0.1, 1, 10, 100]
BUDGET = 10


def analysis(name: str, X: pd.DataFrame, y: pd.Series, **options: Any) -> None:
    """`to_dict` reads whatever the result works out only when it is read."""
    getattr(trynext, name)(peers.linear(X), X, y, n_jobs=1, **options).to_dict()


def errors(X: pd.DataFrame, y: pd.Series) -> Any:
    """What the peer makes. The command of this name reads every other part too."""
    result = trynext.error_analysis(peers.linear(X), X, y, n_jobs=1)
    return result.confusion, result.slices, result.suspect_labels


def mismatch(model: Any, X: pd.DataFrame, y: pd.Series, *later: Any) -> Any:
    return trynext.evaluate(model, X, y, later=later, n_jobs=1).mismatch.to_dict()


def next_labels(X: pd.DataFrame, y: pd.Series, pool: pd.DataFrame, _: pd.Series) -> Any:
    return trynext.label_next(peers.linear(X), X, y, pool, n_jobs=1).to_dict()


def sizes(library: Any, X: pd.DataFrame, y: pd.Series) -> Any:
    return shortcuts.sizes(peers.linear(X), library, X, y)


def curve(library: Any, X: pd.DataFrame, y: pd.Series) -> Any:
    return shortcuts.curve(peers.linear(X), "logisticregression__C", STRENGTHS, library, X, y)


def losses(library: Any, X: pd.DataFrame, y: pd.Series) -> Any:
    return shortcuts.losses(peers.linear(X), "accuracy", library, X.to_numpy(), y.to_numpy())


def jittered(X: pd.DataFrame) -> pd.DataFrame:
    return X + np.random.default_rng(0).normal(size=X.shape)


def predicted_ratings(ratings: pd.DataFrame) -> np.ndarray:
    return trynext.recommend(ratings).predict(ratings["user"], ratings["item"])


def svdpp(ratings: pd.DataFrame) -> np.ndarray:
    return recommend.svdpp(ratings, ratings.rename(columns={"item": "movie"}))


def river(path: Path) -> None:
    stream.river(path, classify=True, window=1_000)


def both_curves(folder: Path, result: Any) -> None:
    map_reduce.scikit_learn(folder, "ridge", result)


def paired(right: np.ndarray) -> Any:
    return peers.interval(right[1] * 1.0 - right[0])


CALLS = [
    Job(
        "diagnose",
        inputs.labelled,
        partial(analysis, "diagnose"),
        "ten models, cross-validated",
        peers.ten_models,
        EVERY_AXIS,
    ),
    Job(
        "evaluate",
        inputs.predicted,
        lambda *given: trynext.evaluate(*given, n_jobs=1).to_dict(),
        "bootstrap, a tree of the errors, cleanlab",
        peers.evaluation,
        EVERY_AXIS,
    ),
    Job("evaluate later", inputs.shifted, mismatch, "KS tests, a classifier of the sets", peers.drift, EVERY_AXIS),
    Job(
        "explain",
        inputs.labelled,
        partial(analysis, "explain"),
        "permutation_importance, partial_dependence",
        peers.explanation,
        EVERY_AXIS,
    ),
    Job("label_next", inputs.halves, next_labels, "learning_curve, margins", peers.by_margin, EVERY_AXIS),
    Job(
        "intervals",
        inputs.priced,
        lambda X, y: trynext.intervals(peers.ridge(X), X, y, n_jobs=1).to_dict(),
        "MAPIE",
        peers.conformal,
        (*TABLE, "words"),
    ),
    Job(
        "predict_interval",
        inputs.fitted_intervals,
        lambda model, _, X: trynext.predict_interval(model, X),
        "MAPIE",
        lambda _, model, X: model.predict_interval(X, aggregate_predictions=None),
        (*TABLE, "words"),
    ),
    Job(
        "review",
        inputs.to_review,
        lambda errors, *_: trynext.review(errors).table,
        "DataFrame.sample",
        lambda _, __, rows: peers.sampled_mistakes(rows),
        EVERY_AXIS,
    ),
    Job(
        "tally",
        inputs.to_review,
        lambda errors, table, _: trynext.tally(errors, table).to_dict(),
        "SciPy's bootstrap",
        lambda _, table, __: peers.counted_tags(table),
        EVERY_AXIS,
    ),
    Job(
        "improve",
        inputs.labelled,
        partial(analysis, "improve", budget=BUDGET),
        "FLAML, same budget",
        partial(peers.flaml, seconds=BUDGET),
    ),
    Job("audit", inputs.labelled, partial(analysis, "audit"), "a tree on each column", peers.audit, EVERY_AXIS),
    Job(
        "error_analysis",
        inputs.labelled,
        errors,
        "a tree of the errors, cleanlab",
        peers.errors,
        EVERY_AXIS,
    ),
    Job(
        "optimizer_or_objective",
        inputs.labelled,
        partial(analysis, "optimizer_or_objective"),
        "four objectives, cross-validated",
        peers.other_objectives,
        EVERY_AXIS,
    ),
    *(
        Job(name, inputs.labelled, partial(work, trynext), peer, partial(work, model_selection), axes)
        for name, work, peer, axes in [
            ("learning_curve", sizes, "scikit-learn's", EVERY_AXIS),
            ("validation_curve", curve, "scikit-learn's", EVERY_AXIS),
            ("ablate", losses, "cross_val_score without each column", (*TABLE, "classes")),
        ]
    ),
    Job("ceiling", inputs.stages, trynext.ceiling, "a loop, SciPy's bootstrap", peers.ceiling),
    Job("compare", inputs.two_runs, lambda _: trynext.compare(1, 2).to_dict(), "SciPy's bootstrap", paired),
    Job(
        "history",
        inputs.many_runs,
        lambda: trynext.history().runs,
        "read_csv of a log",
        partial(pd.read_csv, FILE),
        unit="runs",
        per_row=1 / 500,
    ),
    Job("cluster", inputs.clusters, trynext.cluster, "KMeans and silhouette", peers.by_silhouette, TABLE),
    Job("cluster k=8", inputs.clusters, partial(trynext.cluster, k=8), "KMeans", partial(peers.segments, k=8), TABLE),
    Job("reduce", inputs.clusters, trynext.reduce, "StandardScaler, PCA", peers.components, TABLE),
    Job(
        "reduce sparse",
        inputs.sparse_rows,
        partial(trynext.reduce, n_components=50, scale=False),
        "PCA",
        PCA(50, random_state=0).fit_transform,
    ),
    Job("anomalies", inputs.clusters, trynext.anomalies, "forest, MinCovDet, neighbors", peers.three_detectors, TABLE),
    Job(
        "anomalies forest",
        inputs.clusters,
        partial(trynext.anomalies, method="forest"),
        "IsolationForest",
        peers.forest,
        TABLE,
    ),
    Job("palette", inputs.photo, trynext.palette, "KMeans", peers.palette, unit="pixels", per_row=10),
    Job("recommend", inputs.ratings, predicted_ratings, "Surprise's SVD++", svdpp, unit="ratings"),
    Job("stream", inputs.events, lambda path: deque(trynext.stream(path, "y"), 1), "river", river),
    Job(
        "map_reduce",
        inputs.parquet_files,
        lambda folder, _: map_reduce.fit(folder, "ridge", n_jobs=1),
        "both curves and a fit",
        both_curves,
        per_row=10,
    ),
    Job(
        "model",
        inputs.mixed,
        lambda X, y: trynext.model("linear").fit(X, y).predict(X),
        "ColumnTransformer, LogisticRegression",
        lambda X, y: peers.linear(X).fit(X, y).predict(X),
        EVERY_AXIS,
    ),
    Job(
        "Columns",
        inputs.mixed,
        lambda X, y: trynext.Columns().fit_transform(X, y),
        "ColumnTransformer",
        lambda X, y: peers.prepared(X).fit_transform(X),
        (*TABLE, "words"),
    ),
    Job(
        "Augmented",
        inputs.labelled,
        lambda X, y: trynext.Augmented(peers.linear(X), jittered).fit(X, y),
        "concat and fit",
        lambda X, y: peers.augmented(peers.linear(X), jittered, X, y),
    ),
    Job(
        "Thresholded",
        inputs.labelled,
        lambda X, y: trynext.Thresholded(peers.linear(X), 0.3).fit(X, y).predict(X),
        "FixedThresholdClassifier",
        lambda X, y: model_selection.FixedThresholdClassifier(peers.linear(X), threshold=0.3).fit(X, y).predict(X),
    ),
    Job(
        "BayesWeights",
        lambda size: (inputs.sparse_rows(size), np.arange(size.rows) % 2),
        lambda X, y: trynext.BayesWeights().fit_transform(X, y),
        "MultinomialNB, normalize",
        peers.bayes_weights,
    ),
    Job("Stems", inputs.texts, trynext.Stems().transform, "Snowball, once a word", peers.stems, ("rows", "words")),
    Job("Forecaster", inputs.series, lambda X, y: inputs.forecaster().fit(X, y), "shift, Ridge", peers.forecaster),
    Job(
        "observe",
        inputs.fitted_forecasters,
        lambda model, _, X, y: trynext.observe(model, X[100:], y[100:]).predict(X[100:]),
        "shift, predict",
        lambda _, model, X, y: model.predict(peers.lagged(X, y)[100:]),
    ),
    Job(
        "read_table",
        inputs.mixed_file,
        partial(trynext.read_table, FILE),
        "read_csv",
        partial(pd.read_csv, FILE),
        (*TABLE, "words"),
    ),
    *(
        Job(name, inputs.forest, ours, "skops", theirs, unit="trees", per_row=1 / 100)
        for name, ours, theirs in [
            ("save_model", partial(trynext.save_model, path="new.skops"), partial(peers.save, path="new.skops")),
            ("load_model", lambda _: trynext.load_model("ours.skops"), lambda _: peers.load("theirs.skops")),
        ]
    ),
    Job(
        "Folder",
        lambda size: "\n".join(inputs.texts(size)),
        lambda text: trynext.Folder("out").write_text("texts.txt", text),
        "write_text",
        Path("texts.txt").write_text,
    ),
]
