"""Stores one small file of every kind that a release writes, with its outputs, for `test_released.py`.

Run it with that release installed: `python record.py FOLDER`. It writes FOLDER/scikit-learn-X.Y.zip.
The archives beside this file come from commit 78a2572. They stand for users' files, so they are never made again:
a later release adds archives of its own. All the data in them is generated here.
"""

import contextlib
import io
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from lightgbm import LGBMRegressor
from PIL import Image
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

import trynext
from trynext.cli.app import run

ROWS, NEW_ROWS = 160, 20
OWN_CODE = """def doubled(X):
    return X.assign(doubled=2 * X["a"])


def jittered(X, rng):
    return X.assign(a=X["a"] + rng.normal(0, 0.1, len(X)))
"""
COMMANDS = {
    "improve": "improve rows.csv --target label --drop amount --budget 15 --jobs 1 --no-cache",
    "kmeans": "cluster rows.csv --k 3",
    "ward": "cluster rows.csv --k 3 --method ward",
    "pca": "reduce rows.csv --n-components 2",
    "ica": "reduce numbers.csv --n-components 2 --method ica",
    "recommend": "recommend ratings.csv",
    "implicit": "recommend clicks.csv",
    "stream_classes": "stream rows.csv --target label --checkpoint checkpoint_classes.skops",
    "stream_numbers": "stream rows.csv --target amount --checkpoint checkpoint_numbers.skops",
    "summed_classes": "map-reduce parts --target label --jobs 1",
    "summed_numbers": "map-reduce parts --target amount --jobs 1",
    "palette": "palette picture.png --colors 4",
}


def command(line):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert not run(line.split()), line
    return printed.getvalue()


def write_data():
    rng, size = np.random.default_rng(0), ROWS + NEW_ROWS
    rows = pd.DataFrame(rng.uniform(1, 9, (size, 3)).round(2), columns=list("abc"))
    rows.iloc[:ROWS].to_csv("numbers.csv", index=False)
    words = ["good", "bad", "fine", "poor", "running", "shop", "late", "quick"]
    rows["color"], rows["shop"] = rng.choice(["red", "green", "blue"], size), [f"s{n % 45}" for n in range(size)]
    rows["day"], rows["key"] = pd.date_range("2020-01-01", periods=size), [f"k{n}x" for n in range(size)]
    rows["note"] = [" ".join(rng.choice(words, 5)) for _ in range(size)]
    rows["gappy"] = np.where(rng.random(size) < 0.1, np.nan, rng.normal(size=size).round(2))
    rows["amount"] = (5 + 4 * rows.a / rows.b + 3 * (rows.color == "red") + rng.normal(size=size)).round(2)
    rows["label"] = np.where(rows.a - rows.b + rng.normal(size=size) > 0, "yes", "no")
    rows.iloc[:ROWS].to_csv("rows.csv", index=False)
    rows.iloc[ROWS:].to_csv("new.csv", index=False)
    rows.to_csv("longer.csv", index=False)
    Path("parts").mkdir()
    rows.iloc[:ROWS].to_parquet("parts/0.parquet")
    pairs = [(f"u{user}", f"i{item}") for user in range(30) for item in rng.choice(20, 10, replace=False)]
    ratings = pd.DataFrame(pairs, columns=["user", "item"])
    ratings.to_csv("clicks.csv", index=False)
    ratings.assign(rating=rng.integers(1, 6, len(pairs))).to_csv("ratings.csv", index=False)
    ratings.iloc[::15].to_csv("new_pairs.csv", index=False)
    Image.fromarray(rng.integers(256, size=(12, 12, 3), dtype=np.uint8)).save("picture.png")
    Path("own_code.py").write_text(OWN_CODE)


def estimators():
    """Each by its name, with its target."""
    from trynext.models.added import Added
    from trynext.models.blank import Blank
    from trynext.models.blend import BlendClassifier, BlendRegressor
    from trynext.models.brief import Brief
    from trynext.models.distance import LearnedDistance
    from trynext.models.expansions import LinearScore, Splines
    from trynext.models.forecasting import Naive
    from trynext.models.kernel import AdaptiveKernelClassifier, AdaptiveKernelRegressor
    from trynext.models.labels import EncodedLabels
    from trynext.models.landmarks import Landmarks
    from trynext.models.loading import import_file
    from trynext.models.logarithm import Logarithm
    from trynext.models.named import NAMES
    from trynext.models.ratios import Ratios
    from trynext.models.relevance import Strongest
    from trynext.models.reweighted import ClassWeighted, LeastAbsolute
    from trynext.models.stopping import EarlyStopping
    from trynext.models.suspects import WithoutSuspects
    from trynext.models.trimming import WithoutOutliers

    def prepared(*steps, **settings):
        return make_pipeline(trynext.Columns(**settings), *steps)

    own, line, logistic = import_file("own_code.py"), prepared(Ridge()), prepared(LogisticRegression())
    few = {"ignore": ["shop", "day", "note"]}
    small = {"forest": {"n_estimators": 3}, "boosting": {"n_estimators": 3}, "polynomial": {"limit": 6}}
    small["network"] = {"hidden_layer_sizes": (3,)}
    named = {name: trynext.model(name, **small.get(name, {})) for name in NAMES}
    stemmed = TfidfVectorizer(preprocessor=trynext.Stems())
    for_numbers = {
        "added": make_pipeline(Added(own.doubled), Ridge()),
        "blank": make_pipeline(Blank(["c", "color"]), line),
        "blend": BlendRegressor([(1, line), (2, prepared(Ridge(9)))]),
        "brief": prepared(Brief(MLPRegressor(hidden_layer_sizes=(3,), max_iter=20, random_state=0))),
        "cycles": prepared(Ridge(), cycles=True),
        "descent": named["descent"],
        "distance": prepared(LearnedDistance(mix=True, pieces=3), Ridge(), **few),
        "expansions": prepared(Splines(), LinearScore(), Strongest(8), Ridge()),
        "forecaster": trynext.Forecaster(line, time="day", step="1D", horizon=2, season=7),
        "kernel": prepared(AdaptiveKernelRegressor(trees=3), **few),
        "landmarks": prepared(Landmarks(10), Ridge(), **few),
        "least_absolute": LeastAbsolute(line),
        "logarithm": TransformedTargetRegressor(line, transformer=Logarithm(), check_inverse=False),
        "naive": Naive(time="day", step="1D"),
        "ratios": make_pipeline(Ratios(), line),
        "stopping": prepared(EarlyStopping(LGBMRegressor(n_estimators=5, early_stopping_round=2, verbose=-1))),
        "without_outliers": WithoutOutliers(line, target=True),
    }
    for_classes = named | {
        "augmented": trynext.Augmented(logistic, own.jittered),
        "bayes_weights": prepared(
            trynext.BayesWeights(), LogisticRegression(), scale=False, ignore=["gappy", "shop", "day"]
        ),
        "blend": BlendClassifier([(1, logistic), (2, logistic)]),
        "class_weighted": ClassWeighted(logistic),
        "encoded_labels": EncodedLabels(logistic),
        "kernel": prepared(AdaptiveKernelClassifier(trees=3), **few),
        "stems": prepared(LogisticRegression(), text=stemmed),
        "thresholded": trynext.Thresholded(logistic, 0.3, "yes"),
        "without_suspects": WithoutSuspects(logistic, logistic),
    }
    return {
        f"{target}_{name}": (estimator, target)
        for target, group in (("amount", for_numbers), ("label", for_classes))
        for name, estimator in group.items()
    }


def record():
    from trynext.models.code import module_for
    from trynext.tasks.anomalies.detectors import METHODS

    write_data()
    for folder in ("models", "steps", "expected"):
        Path(folder).mkdir()
    table = trynext.read_table("rows.csv")
    X = table.drop(columns=["amount", "label"])
    for name, (estimator, target) in estimators().items():
        code = module_for(estimator, title=name).replace(str(Path.cwd()), ".")
        Path(f"steps/{name}.py").write_text(code)
        trynext.save_model(sklearn.clone(estimator).fit(X, table[target]), f"models/{name}.skops", columns=X)
    anomalies = {f"anomalies_{method}": f"anomalies rows.csv --method {method}" for method in METHODS}
    for name, line in (COMMANDS | anomalies).items():
        command(f"{line} --out scratch/{name}")
        Path(f"scratch/{name}/model.skops").rename(f"models/{name}.skops")
    for kind in ("classes", "numbers"):
        checkpoint = Path(f"checkpoint_{kind}.skops").read_bytes()
        line = COMMANDS[f"stream_{kind}"].replace("rows.csv", "longer.csv")
        command(f"{line} --out scratch/resumed")
        command(f"predict scratch/resumed/model.skops new.csv --to expected/resumed_{kind}.csv")
        Path(f"checkpoint_{kind}.skops").write_bytes(checkpoint)
    pd.DataFrame({"red": [0, 90, 250], "green": [5, 200, 250], "blue": [9, 30, 250]}).to_csv("pixels.csv", index=False)
    for path in Path("models").iterdir():
        rows = {"recommend": "new_pairs.csv", "implicit": "new_pairs.csv", "palette": "pixels.csv"}
        line = f"predict {path} {rows.get(path.stem, 'new.csv')} --to expected/{path.stem}.csv"
        command(f"{line} --trust own_code.py")
    for model in ("linear", "tree"):
        command(f"audit rows.csv --target label --drop amount --model {model} --jobs 1 --note {model} --out out")
    Path("expected/history.json").write_text(command("history --json"))
    Path("expected/compare.json").write_text(command("compare 2 3 --json"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    minor = ".".join(sklearn.__version__.split(".")[:2])
    archive = Path(sys.argv[1]).absolute() / f"scikit-learn-{minor}.zip"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        record()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as written:
            for path in sorted(Path().rglob("*")):
                if path.is_file() and not {"scratch", "__pycache__", "trynext-out"} & set(path.parts):
                    written.write(path)
