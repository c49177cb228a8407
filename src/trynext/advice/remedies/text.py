"""Other ways to turn text into columns: for the model's own vectorizer, and then for the models that suit text."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import FeatureUnion

from trynext.advice.remedy import FOR_THE_OPTIMIZER, Remedy, StepKind
from trynext.advice.search import Search
from trynext.engine.peek import peek
from trynext.models.columns import Columns
from trynext.models.encoders import Words
from trynext.models.kinds import kind_of
from trynext.models.stems import Stems
from trynext.models.structure import Estimator, parts

# Character n-grams cost some twenty times what words do, so they are tried on no more text than this.
MOST_CHARACTERS = 2_000_000
# Names and codes beside other columns are not worth the trials. Sentences have at least this many characters.
SHORTEST_TEXT = 35
_VOCABULARY = 2_000
_MOST_RIVALS = 3
_SAMPLE = 500


def own_vectorizer(search: Search) -> Iterator[Remedy]:
    footing = search.footing(*FOR_THE_OPTIMIZER)
    if (found := _vectorizer_of(search, footing.estimator)) is not None:
        for kind, topic, words, vectorizer in _changes(search, found[1], footing.estimator):
            estimator = clone(footing.estimator).set_params(**{found[0]: vectorizer})
            yield footing.then(words, estimator, kind=kind, topic=topic)


def for_leaders(search: Search) -> Iterator[Remedy]:
    """The best rivals on the richest columns. They share one front, so the text is read once for all of them."""
    for attempt in search.leaders(lambda remedy: remedy.rival)[:_MOST_RIVALS]:
        found = _vectorizer_of(search, attempt.remedy.estimator)
        if found and isinstance(found[1], CountVectorizer) and found[1].analyzer == "word":
            words, vectorizer = _richest(search, _as_tfidf(found[1]))
            estimator = clone(attempt.remedy.estimator).set_params(**{found[0]: vectorizer})
            yield attempt.remedy.then(f"on {words}", estimator)


def _vectorizer_of(search: Search, estimator: Estimator) -> tuple[str, Estimator] | None:
    """The address and value of the first vectorizer. `Columns` has one of its own if it finds text."""
    settings = estimator.get_params()
    for address, part in settings.items():
        if type(part) in (CountVectorizer, TfidfVectorizer):
            return address, part
    first = next(((address, part) for address, part in settings.items() if isinstance(part, Columns)), None)
    if first and first[1].text is None and _characters(search) and (prepared := peek(search.problem, [first[1]])):
        for _, encoder in getattr(prepared.steps[0], "encoders_", ()):
            if isinstance(encoder, Words) and encoder.vectorizer is not None:
                return f"{first[0]}__text", clone(encoder.vectorizer)
    return None


def _characters(search: Search) -> float:
    """About how many characters of running text the table holds."""
    frame = search.problem.frame
    sample = {} if frame is None else frame.iloc[:: max(1, len(frame) // _SAMPLE)].select_dtypes(exclude="number")
    lengths = [column.astype(str).str.len().mean() for _, column in sample.items() if kind_of(column) == "text"]
    shortest = SHORTEST_TEXT if len(search.problem.columns) > 1 else 0
    return search.problem.rows * sum(length for length in lengths if length >= shortest)


def _changes(search: Search, own: Estimator, model: Estimator) -> Iterator[tuple[StepKind, str, str, Estimator]]:
    def changed(**settings: Any) -> Estimator:
        return clone(own).set_params(**settings)

    if own.vocabulary is None and (own.max_features or own.min_df > 1 or isinstance(own.min_df, float)):
        yield "more_features", "a larger vocabulary", "use every word", changed(max_features=None, min_df=1)
    if own.vocabulary is None and (own.max_features or _VOCABULARY + 1) > _VOCABULARY:
        words = f"keep the {_VOCABULARY:,} most common words"
        yield "fewer_features", "a smaller vocabulary", words, changed(max_features=_VOCABULARY)
    if type(own) is CountVectorizer and not any(isinstance(part, TfidfTransformer) for part in parts(model)):
        yield "more_features", "TF-IDF", "weigh words by TF-IDF", _as_tfidf(own)
    if own.analyzer != "word" or own.vocabulary is not None:
        return
    if own.ngram_range[1] == 1:
        yield "more_features", "pairs of words", "add pairs of words", changed(ngram_range=(1, 2))
    if own.stop_words is None:
        yield "fewer_features", "stop words", "leave out English stop words", changed(stop_words="english")
    else:
        yield "more_features", "stop words", "keep the stop words", changed(stop_words=None)
    if own.preprocessor is None and own.tokenizer is None and own.stop_words is None:
        yield "fewer_features", "stemming", "cut words to their English stems", changed(preprocessor=Stems())
    if 0 < _characters(search) <= MOST_CHARACTERS:
        words, vectorizer = _richest(search, own)
        yield "more_features", "character n-grams", f"use {words}", vectorizer


def _as_tfidf(own: Estimator) -> Estimator:
    settings = {name: value for name, value in own.get_params().items() if name != "dtype"}
    return TfidfVectorizer(**{**settings, "sublinear_tf": True})


def _richest(search: Search, own: Estimator) -> tuple[str, Estimator]:
    pairs = clone(own).set_params(ngram_range=(1, 2), stop_words=None, max_features=None, vocabulary=None)
    if not 0 < _characters(search) <= MOST_CHARACTERS:
        return "words and pairs of words", pairs.set_params(min_df=2)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    return "words, pairs of words and character n-grams", FeatureUnion([("words", pairs), ("characters", characters)])
