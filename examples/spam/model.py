"""The filter: TF-IDF of each family of features, and a linear model."""

from collections.abc import Iterable

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

import trynext

SVM = LinearSVC(random_state=0)


def logistic(families: Iterable[str], giveaways: pd.DataFrame) -> Pipeline:
    """Each family is scaled to length one on its own, so that a long body does not drown a short subject."""
    readers = [(name, _reader(giveaways["word"][giveaways["place"] == name].tolist()), name) for name in families]
    # The cost J is tiny here, so the default tolerance would stop the solver 10% above its minimum.
    final = trynext.model("linear", C=100, tol=1e-6).pipeline("classification")[-1]
    return Pipeline([("families", ColumnTransformer(readers)), ("model", final)])


def _reader(ignored: list[str]) -> TfidfVectorizer:
    return TfidfVectorizer(token_pattern=r"\S+", lowercase=False, binary=True, min_df=2, stop_words=ignored or None)
