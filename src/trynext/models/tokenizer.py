"""Words in any script, for scikit-learn's text vectorizers."""

from sklearn.base import BaseEstimator

from trynext.data.words import split_words


class Tokenizer(BaseEstimator):
    """Split text in any script into words, as a vectorizer's `tokenizer`.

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
