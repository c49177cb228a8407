"""A default `diagnose` of a real table beside skore's checks, as whole processes. It needs a quiet machine."""

import sys
import tempfile
from pathlib import Path

from benchmarks.data import arguments, split
from benchmarks.measure import show, whole_process

CASES = {"magic": 8_000, "adult": 8_000, "california_housing": 10_000}
MODELS = {
    "linear": "LogisticRegression(max_iter=1000) if classify else Ridge()",
    "boosting": "(HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor)(random_state=0)",
    "forest": "(RandomForestClassifier if classify else RandomForestRegressor)(random_state=0)",
}
SET_UP = """
import sys
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import *
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

X = pd.read_parquet(sys.argv[1])
y = X.pop("target")
classify = y.nunique() == 2
numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
words = OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")
model = make_pipeline(make_column_transformer(numbers, words), {model})
"""
TOOLS = {
    "trynext": "import trynext; print(trynext.diagnose(model, X, y))",
    "skore": "import skore; print(skore.evaluate(model, X, y, splitter=5).checks.summarize())",
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=CASES, choices=CASES)
    parser.add_argument("--models", nargs="+", default=["linear", "boosting"], choices=MODELS)
    given, found = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.parquet")
        for name in given.tables:
            X, y = split(given.data, name, CASES[name], 0).train
            X.assign(target=y).to_parquet(file)
            for model in given.models:
                scripts = {tool: SET_UP.format(model=MODELS[model]) + call for tool, call in TOOLS.items()}
                seconds = {tool: whole_process([sys.executable, "-c", each, file])[0] for tool, each in scripts.items()}
                faster = seconds["skore"] / seconds["trynext"]
                found.append({"table": name, "rows": len(y), "model": model, **seconds, "faster by": faster})
    show(found)


if __name__ == "__main__":
    main()
