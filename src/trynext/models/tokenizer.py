"""Words in any script, for scikit-learn's text vectorizers."""

from collections.abc import Iterable
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from trynext.data.words import split_words


class Tokenizer(TransformerMixin, BaseEstimator):
    """Split text in any script into words, as a vectorizer's `tokenizer` or as a step.

    Combining marks, as in Hindi or Tamil, stay in their words. Scripts without spaces, such as Chinese, Japanese and
    Thai, give each character and each pair of neighbors.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from trynext.models import Tokenizer
    >>> vectorizer = CountVectorizer(tokenizer=Tokenizer(), token_pattern=None)
    >>> vectorizer.fit(["WiFi很好"]).get_feature_names_out().tolist()
    ['wifi', '好', '很', '很好']
    """

    def __call__(self, text: str) -> list[str]:
        return split_words(text)

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        return self

    def transform(self, X: Iterable[str]) -> list[list[str]]:
        """The words of each text, as `FeatureHasher(input_type="string")` takes them."""
        return [self(text) for text in X]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags
