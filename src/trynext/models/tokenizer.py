"""Words in any script, for scikit-learn's text vectorizers."""

from collections.abc import Iterable

from trynext.data.words import split_words
from trynext.models.base import TextTransformer


class Tokenizer(TextTransformer):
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

    def transform(self, X: Iterable[str]) -> list[list[str]]:
        """The words of each text, as `FeatureHasher(input_type="string")` takes them."""
        return [self(text) for text in X]
