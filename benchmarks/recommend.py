"""`recommend` beside Surprise's SVD++ and implicit's ALS on MovieLens 100K, and on millions of generated ratings."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import surprise
from implicit.als import AlternatingLeastSquares
from scipy import sparse
from sklearn.model_selection import KFold

import trynext
from benchmarks.data import arguments
from benchmarks.measure import cpu_seconds, show, whole_process

LIKED = 4
# implicit's defaults, and the best settings of a small search.
ALS = {"ALS": {}, "tuned ALS": {"factors": 16, "regularization": 10, "alpha": 2}}
AT_SCALE = "import sys, pandas, trynext; trynext.recommend(pandas.read_parquet(sys.argv[1])).top_for_all()"


def rmse(predicted: np.ndarray, test: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((predicted - test["rating"]) ** 2)))


def svdpp(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    data = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(1, 5)))
    model = surprise.SVDpp(random_state=0, cache_ratings=True).fit(data.build_full_trainset())
    return np.array([model.predict(user, movie).est for user, movie in zip(test["user"], test["movie"], strict=True)])


def peer_hits(train: pd.DataFrame, liked: pd.DataFrame, shape: tuple[int, int]) -> dict[str, int]:
    def matrix(rows: pd.DataFrame) -> sparse.csr_matrix:
        return sparse.csr_matrix((np.ones(len(rows)), (rows["user"], rows["movie"])), shape=shape)

    rated, good = matrix(train), matrix(train[train["rating"] >= LIKED])
    scores = {"popularity": np.asarray(good.sum(axis=0))}
    for name, settings in ALS.items():
        model = AlternatingLeastSquares(random_state=0, num_threads=1, **settings)
        model.fit(good if settings else rated, show_progress=False)
        scores[name] = model.user_factors @ model.item_factors.T
    lists = {name: np.argsort(-np.where(rated.toarray(), -np.inf, each))[:, :10] for name, each in scores.items()}
    return {name: int(np.take_along_axis(matrix(liked).toarray(), top, 1).sum()) for name, top in lists.items()}


def one_fold(train: pd.DataFrame, test: pd.DataFrame, shape: tuple[int, int]) -> dict[str, float]:
    def fit_and_predict() -> tuple:
        result = trynext.recommend(train)
        return result, result.predict(test["user"], test["movie"])

    seconds, (result, predicted) = cpu_seconds(fit_and_predict)
    liked = test[test["rating"] >= LIKED]
    hits = len(result.top_for_all().merge(liked, left_on=["user", "item"], right_on=["user", "movie"]))
    ours = {"factors": result.factors, "RMSE": rmse(predicted, test), "seconds": seconds, "hits": hits}
    return ours | cpu_seconds(lambda: peer_hits(train, liked, shape))[1]


def movielens(data: Path) -> None:
    ratings = pd.read_csv(data / "ratings" / "movielens_100k.csv")
    shape = ratings["user"].max() + 1, ratings["movie"].max() + 1
    folds = [(ratings.iloc[a], ratings.iloc[b]) for a, b in KFold(5, shuffle=True, random_state=0).split(ratings)]
    trynext.recommend(ratings[:1000])
    table = show(one_fold(train, test, shape) for train, test in folds)
    mean = table.mean()
    show([{"RMSE": mean["RMSE"], **{f"hits ÷ {name}": mean["hits"] / mean[name] for name in ("popularity", *ALS)}}])
    seconds, predicted = cpu_seconds(lambda: svdpp(*folds[0]))
    speed = seconds / table["seconds"][0]
    show([{"first fold: SVD++ RMSE": rmse(predicted, folds[0][1]), "seconds": seconds, "trynext is faster by": speed}])


def generated(rows: int, users: int, items: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    weights = 1 / (np.arange(items) + 100)
    pairs = rng.integers(users, size=rows * 11 // 10) * items
    pairs += rng.choice(items, len(pairs), p=weights / weights.sum())
    user, item = np.divmod(pd.unique(pairs)[:rows], items)
    taste = sum(rng.normal(size=users)[user] * rng.normal(size=items)[item] for _ in range(6)) / 3
    stars = np.clip(np.round(3.5 + taste + rng.normal(0, 0.6, len(user))), 1, 5)
    return pd.DataFrame({"user": user, "item": item, "rating": stars})


def at_scale(rows: int) -> None:
    ratings = generated(rows, users=130_000, items=5_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "ratings.parquet"
        ratings.to_parquet(path)
        before = os.times().children_user
        seconds, megabytes = whole_process([sys.executable, "-c", AT_SCALE, path])
    times = {"wall seconds": seconds, "CPU seconds": os.times().children_user - before}
    show([{"fit and every user's top 10: ratings": len(ratings), **times, "peak MB": megabytes}])


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--ratings", type=int, default=10_000_000, help="how many to generate; 0 skips that part")
    options = parser.parse_args()
    movielens(options.data)
    if options.ratings:
        at_scale(options.ratings)
