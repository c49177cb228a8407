"""The code that a scikit-learn user would write for each job."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import joblib
import numpy as np
import pandas as pd
import skops.io
import snowballstemmer
import surprise
from cleanlab.filter import find_label_issues
from flaml import AutoML
from mapie.regression import CrossConformalRegressor
from PIL import Image
from scipy import stats
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.covariance import MinCovDet
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import classification_report, confusion_matrix, silhouette_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score, cross_validate, learning_curve
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize, scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.starts import menu

RESAMPLES = 1_000


def prepared(X: pd.DataFrame) -> Any:
    if len(X.select_dtypes("number").columns) == X.shape[1]:
        return StandardScaler()
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector("^x")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector("^c")),
        *([(TfidfVectorizer(), "text")] if "text" in X else []),
    )


def linear(X: pd.DataFrame) -> Pipeline:
    return make_pipeline(prepared(X), LogisticRegression())


def ten_models(X: pd.DataFrame, y: Any) -> float:
    models = menu("classification")
    for model in models:
        # LightGBM takes every core whatever the limit on thread pools, and its waiting threads count as CPU time.
        model.set_params(**{name: 1 for name in model.get_params() if name.endswith("n_jobs")})
    return max(cross_val_score(model, X, y).mean() for model in models)


def flaml(X: pd.DataFrame, y: Any, seconds: float) -> None:
    AutoML().fit(X, y, task="classification", time_budget=seconds, n_jobs=1, verbose=0)


def audit(X: pd.DataFrame, y: pd.Series) -> None:
    """The model's score, what a small tree makes of each column alone, and the rows that are copies."""
    cross_val_score(linear(X), X, y)
    for name in X.select_dtypes("number"):
        cross_val_score(DecisionTreeClassifier(max_depth=4), X[[name]], y, cv=2)
    X.duplicated()


def errors(X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """Out-of-fold predictions, a small tree that finds where they are wrong, and cleanlab's suspect labels."""
    chances = cross_val_predict(linear(X), X, y, method="predict_proba")
    confusion_matrix(y, chances.argmax(axis=1))
    DecisionTreeClassifier(max_depth=3).fit(X.select_dtypes("number"), chances.argmax(axis=1) != y)
    return find_label_issues(y.to_numpy(), chances, n_jobs=1)


def evaluation(chances: pd.DataFrame, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """The score's interval, the report by class, a small tree of the errors, and cleanlab's suspect labels."""
    answers = chances.to_numpy().argmax(axis=1)
    interval((answers == y).to_numpy(dtype=float))
    classification_report(y, answers)
    DecisionTreeClassifier(max_depth=3).fit(X.select_dtypes("number"), answers != y)
    return find_label_issues(y.to_numpy(), chances.to_numpy(), n_jobs=1)


def drift(model: Any, X: pd.DataFrame, y: pd.Series, later: pd.DataFrame, truth: pd.Series) -> None:
    """Both scores, a test of each column, and a classifier that tells the two sets apart."""
    model.score(X, y), model.score(later, truth)
    both, is_later = pd.concat([X, later]).select_dtypes("number"), np.repeat([False, True], [len(X), len(later)])
    stats.ks_2samp(both[~is_later], both[is_later])
    cross_val_score(HistGradientBoostingClassifier(max_iter=30), both, is_later, cv=3)


def explanation(X: pd.DataFrame, y: pd.Series) -> None:
    """Permutation importance on each fold, and the partial dependence of the eight leading columns."""
    losses = 0
    for train, test in StratifiedKFold().split(X, y):
        model = linear(X).fit(X.iloc[train], y.iloc[train])
        rows = test[:1_000]
        losses += permutation_importance(model, X.iloc[rows], y.iloc[rows], n_repeats=1).importances_mean
    for name in X.columns[np.argsort(-losses)[:8]].drop("text", errors="ignore"):
        partial_dependence(model, X[:300], [name], grid_resolution=15)


def by_margin(X: pd.DataFrame, y: pd.Series, pool: pd.DataFrame, *_: Any) -> np.ndarray:
    """The learning curve, for what more labels would gain, and the 100 rows of the pool that are least sure."""
    learning_curve(linear(X), X, y, train_sizes=[0.25, 0.5, 1.0])
    second, first = np.sort(linear(X).fit(X, y).predict_proba(pool))[:, -2:].T
    return np.argsort(first - second)[:100]


def ridge(X: pd.DataFrame) -> Pipeline:
    return make_pipeline(prepared(X), Ridge())


def conformal(X: pd.DataFrame, y: pd.Series) -> CrossConformalRegressor:
    return CrossConformalRegressor(ridge(X), confidence_level=0.9, method="base").fit_conformalize(X, y)


def sampled_mistakes(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1).groupby(rows["y"] == rows["predicted"]).head(50)


def counted_tags(table: pd.DataFrame) -> Any:
    return [interval((table["tags"] == tag).to_numpy(dtype=float)) for tag in table["tags"].dropna().unique()]


def other_objectives(X: pd.DataFrame, y: pd.Series) -> None:
    """The model as it is, trained longer, with balanced classes, and with the hinge loss."""
    settings = {}, {"max_iter": 1_000, "tol": 1e-8}, {"class_weight": "balanced"}
    for final in (*(LogisticRegression(**each) for each in settings), LinearSVC()):
        cross_validate(make_pipeline(prepared(X), final), X, y, return_train_score=True)


def interval(differences: np.ndarray) -> Any:
    return stats.bootstrap([differences], np.mean, n_resamples=RESAMPLES, batch=50, method="percentile")


def ceiling(stages: dict[str, Callable], inputs: list, truths: dict[str, list]) -> list:
    steps, wanted = list(stages.values()), list(truths.values())[-1]
    right = [
        np.equal([reduce(lambda value, step: step(value), steps[done:], each) for each in given], wanted)
        for done, given in enumerate([inputs, *truths.values()])
    ]
    return [interval(gain) for gain in np.diff(np.array(right, dtype=float), axis=0)]


def lagged(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """The 13 columns that `Forecaster` adds for a season of a week."""
    last, seasons = y.shift(1), pd.Series(np.median([y.shift(7 * weeks) for weeks in range(1, 5)], axis=0))
    lags = [y.shift(days) for days in (1, 2, 3, 7, 14)]
    short, week, fortnight, month = (last.rolling(days, min_periods=1).mean() for days in (3, 7, 14, 28))
    changes = last.diff(), last.diff(7), week - fortnight, last - seasons.shift(1)
    past = pd.concat([*lags, short, week, month, seasons, *changes], axis=1, ignore_index=True).fillna(0)
    return X.join(past.add_prefix("past_"))


def forecaster(X: pd.DataFrame, y: pd.Series) -> Pipeline:
    return make_pipeline(StandardScaler(), Ridge()).fit(lagged(X, y), y)


def augmented(model: Any, augment: Callable, X: pd.DataFrame, y: pd.Series) -> Any:
    return clone(model).fit(pd.concat([X, augment(X)]), pd.concat([y, y]))


def bayes_weights(X: Any, y: np.ndarray) -> Any:
    first, second = MultinomialNB().fit(X != 0, y).feature_log_prob_
    return normalize(X.multiply(np.sqrt(np.abs(second - first))).tocsr())


def stems(texts: list[str]) -> list[str]:
    stem = snowballstemmer.stemmer("english").stemWord
    known = {word: stem(word) for word in {word for text in texts for word in text.lower().split()}}
    return [" ".join(known[word] for word in text.lower().split()) for text in texts]


def save(model: Any, path: str) -> None:
    skops.io.dump(model, path)


def load(path: str) -> Any:
    return skops.io.load(path, trusted=["sklearn.tree._tree.Tree"])


def predict(model: str, file: str) -> None:
    rows, fitted = pd.read_csv(file), joblib.load(model)
    chances = fitted.predict_proba(rows)
    rows.assign(prediction=chances.argmax(axis=1), chance=chances.max(axis=1)).to_csv("predictions.csv", index=False)


def by_silhouette(X: pd.DataFrame) -> np.ndarray:
    """The usual way to choose k, over the same range as ours."""
    points = scale(X)
    fits = (KMeans(k, n_init=3, random_state=0).fit_predict(points) for k in range(2, 21))
    return max(fits, key=lambda labels: silhouette_score(points, labels, sample_size=2_000, random_state=0))


def segments(X: pd.DataFrame, k: int) -> np.ndarray:
    return KMeans(k, n_init=10, random_state=0).fit_predict(scale(X))


def components(X: pd.DataFrame) -> np.ndarray:
    return make_pipeline(StandardScaler(), PCA(0.99)).fit_transform(X)


def forest(X: pd.DataFrame) -> np.ndarray:
    return IsolationForest(random_state=0).fit(X).score_samples(X)


def three_detectors(X: pd.DataFrame) -> np.ndarray:
    """The kinds of detector that `anomalies` combines, fitted on samples as large as its own."""
    points = scale(X)
    distances = MinCovDet(random_state=0).fit(points[:10_000]).mahalanobis(points)
    neighbors = NearestNeighbors(n_neighbors=10).fit(points[:2_048]).kneighbors(points)[0].mean(axis=1)
    return np.column_stack([distances, neighbors, forest(points)])


def palette(pixels: np.ndarray) -> np.ndarray:
    model = KMeans(16, random_state=0).fit(pixels.reshape(-1, 3).astype(float))
    return model.cluster_centers_.round().astype(np.uint8)[model.labels_].reshape(pixels.shape)


def palette_file(file: str) -> None:
    Image.fromarray(palette(np.asarray(Image.open(file)))).save("image.png")


def recommendations(file: str) -> None:
    """Surprise's SVD: its score on held-out ratings, a fit on them all, and each user's ten best unrated items."""
    data = surprise.Dataset.load_from_df(pd.read_csv(file), surprise.Reader(rating_scale=(1, 5)))
    train, test = surprise.model_selection.train_test_split(data, random_state=0)
    surprise.accuracy.rmse(surprise.SVD(random_state=0).fit(train).test(test), verbose=False)
    model = surprise.SVD(random_state=0).fit(whole := data.build_full_trainset())
    scores = model.pu @ model.qi.T + model.bi
    for user, item, _ in whole.all_ratings():
        scores[user, item] = -np.inf
    pd.DataFrame(np.argsort(-scores)[:, :10]).stack().to_csv("recommendations.csv")
