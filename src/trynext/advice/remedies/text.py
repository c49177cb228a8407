"""Other ways to turn text into columns: for the model's own vectorizer, and then for the models that suit text."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import FeatureUnion
from sklearn.svm import LinearSVC

from trynext.advice.remedies.rivals import RivalBuilder, best_builder
from trynext.advice.search.remedy import ENCODER, FOR_THE_OPTIMIZER, Remedy, StepKind
from trynext.advice.search.view import SearchView
from trynext.data.convert import to_texts
from trynext.data.words import needs_splitting
from trynext.engine.sampling import ROWS as SAMPLED_ROWS
from trynext.introspection.networks import needs_its_columns
from trynext.models.bayes_weights import BayesWeights
from trynext.models.columns import Columns
from trynext.models.encoders import Words
from trynext.models.named import linear
from trynext.models.stems import Stems
from trynext.models.tokenizer import Tokenizer
from trynext.pipelines.parts import Estimator, chain, parts, with_last
from trynext.pipelines.penalty import penalty_setting

# Character n-grams cost some ten times what words do, so they are tried on no more text than this.
MOST_CHARACTERS = 2_000_000
_VOCABULARY = 2_000
_TFIDF, _PAIRS, _CHARACTERS, _WEIGHTED = "TF-IDF", "pairs of words", "character n-grams", "naive Bayes weights"
_SCRIPTS = "words in any script"
_WEIGHTS = "bayes_weights", BayesWeights()


def own_vectorizer(search: SearchView) -> Iterator[Remedy]:
    # Beside an encoder's clear gain, small changes are not worth their time. `rich_rivals` still tries the largest.
    for leader in search.leaders(search.keeps_model)[:1]:
        if leader.remedy.topic.startswith(ENCODER) and leader.gain.estimate().low > 0:
            return
    base = search.base_remedy(*FOR_THE_OPTIMIZER)
    # Most changes to a vectorizer change its number of columns, unless a later step fixes that.
    if needs_its_columns(search.model) and not any(isinstance(part, TruncatedSVD) for part in parts(search.model)):
        return
    if (found := _vectorizer_of(search, base.estimator)) is not None:
        for kind, topic, words, vectorizer in _changes(search, found[1], base.estimator):
            estimator = clone(base.estimator).set_params(**{found[0]: vectorizer})
            yield base.then(words, estimator, kind=kind, topic=topic, includes=(_PAIRS,) * (topic == _CHARACTERS))
        linear_on_counts = search.family_name == "linear" and search.matrix and search.matrix.counts
        if linear_on_counts and _can_weigh(search, base.estimator):
            weighted = with_last(base.estimator, _WEIGHTS)
            yield base.then(f"give words {_WEIGHTED}", weighted, kind="more_features", topic=_WEIGHTED)


def rich_rivals(search: SearchView) -> Iterator[Remedy]:
    """The models that suit text, on the richest features. They share a vectorizer, so it is fitted once for all."""
    builder = best_builder(search)
    reader = chain([*builder.steps, ("model", "passthrough")])
    if (found := _vectorizer_of(search, reader)) is None or not (builder.matrix and builder.matrix.sparse):
        return
    counts, topics = builder.matrix.counts, list[str]()
    if _can_enrich(found[1], reader):
        words, vectorizer = _richest(search, _as_tfidf(found[1]))
        suffix = f" on {words}" + (f",{builder.suffix}" if builder.suffix and len(search.problem.columns) > 1 else "")
        builder = RivalBuilder(search, reader.set_params(**{found[0]: vectorizer}).steps[:-1], suffix)
        topics = [_TFIDF, _PAIRS, *[_CHARACTERS] * _affords_characters(search)]
    for title, topic, final in _text_models(search, counts):
        yield replace(builder.rival(title, topic, final=final), includes=tuple(topics))
        if counts and _can_weigh(search, reader) and not isinstance(final, MultinomialNB):
            weighted = builder.rival(f"{title} with {_WEIGHTED}", topic, _WEIGHTS, final=final)
            yield replace(weighted, includes=(*topics, _WEIGHTED))


def _text_models(search: SearchView, counts: bool) -> Iterator[tuple[str, str, Estimator]]:
    """TF-IDF rows have unit length, so one fixed penalty suits each model."""
    if not search.classify:
        yield "Ridge regression", "a linear model", linear(False)
        return
    yield "Logistic regression", "a linear model", linear(True).set_params(**penalty_setting(0.1))
    if counts:
        yield "Naive Bayes", "naive Bayes", MultinomialNB(alpha=0.3)
    if search.problem.metric.needs != "probabilities":
        yield "Linear SVM", "a linear SVM", LinearSVC(C=0.5)


def _can_weigh(search: SearchView, model: Estimator) -> bool:
    """Naive Bayes weights depend on whether a word is present, so they suit only a table that is all text."""
    weighed = any(isinstance(part, BayesWeights) for part in parts(model))
    return search.classify and len(search.problem.columns) == 1 and not weighed


def _can_enrich(own: Estimator, model: Estimator) -> bool:
    has_characters = any(getattr(part, "analyzer", None) in ("char", "char_wb") for part in parts(model))
    return own.analyzer == "word" and not has_characters


def _vectorizer_of(search: SearchView, estimator: Estimator) -> tuple[str, Estimator] | None:
    """The address and value of the first vectorizer. `Columns` has one of its own if it finds text."""
    settings = estimator.get_params()
    for address, part in settings.items():
        if type(part) in (CountVectorizer, TfidfVectorizer):
            return address, part
    first = next(((address, part) for address, part in settings.items() if isinstance(part, Columns)), None)
    if first and first[1].text is None and search.problem.text_length and (prepared := search.sample_after(first[1])):
        for _, encoder in getattr(prepared.steps[0], "encoders_", ()):
            if isinstance(encoder, Words) and encoder.vectorizer is not None:
                return f"{first[0]}__text", clone(encoder.vectorizer)
    return None


def _affords_characters(search: SearchView) -> bool:
    return 0 < search.problem.rows * search.problem.text_length <= MOST_CHARACTERS


def _changes(search: SearchView, own: Estimator, model: Estimator) -> Iterator[tuple[StepKind, str, str, Estimator]]:
    def changed(**settings: Any) -> Estimator:
        return clone(own).set_params(**settings)

    # `max_features` has no effect above the size of the vocabulary, which is known if the sample holds every row.
    matrix = search.matrix if search.problem.rows <= SAMPLED_ROWS else None
    selects = any(isinstance(part, SelectorMixin) for part in parts(model))
    most_words = matrix.width if matrix and matrix.sparse and not selects else inf
    capped = own.max_features is not None and own.max_features <= most_words
    if own.vocabulary is None and (capped or own.min_df > 1 or isinstance(own.min_df, float)):
        yield "more_features", "a larger vocabulary", "use every word", changed(max_features=None, min_df=1)
    if own.vocabulary is None and min(own.max_features or inf, most_words) > _VOCABULARY:
        words = f"keep the {_VOCABULARY:,} most common words"
        yield "fewer_features", "a smaller vocabulary", words, changed(max_features=_VOCABULARY)
    if type(own) is CountVectorizer and not any(isinstance(part, TfidfTransformer) for part in parts(model)):
        yield "more_features", _TFIDF, "weigh words by TF-IDF", _as_tfidf(own)
    if own.analyzer != "word" or own.vocabulary is not None:
        return
    if _cuts_words_apart(search, own):
        yield "more_features", _SCRIPTS, "split words in any script", changed(tokenizer=Tokenizer(), token_pattern=None)
    if own.ngram_range[1] == 1:
        yield "more_features", _PAIRS, "add pairs of words", changed(ngram_range=(1, 2))
    if own.stop_words is None:
        yield "fewer_features", "stop words", "leave out English stop words", changed(stop_words="english")
    else:
        yield "more_features", "stop words", "keep the stop words", changed(stop_words=None)
    if own.preprocessor is None and isinstance(own.tokenizer, Tokenizer | None) and own.stop_words is None:
        yield "fewer_features", "stemming", "cut words to their English stems", changed(preprocessor=Stems())
    if _affords_characters(search) and _can_enrich(own, model):
        words, vectorizer = _richest(search, own)
        yield "more_features", _CHARACTERS, f"use {words}", vectorizer


def _cuts_words_apart(search: SearchView, own: Estimator) -> bool:
    """Whether the vectorizer has scikit-learn's default pattern, and the texts' script does not suit it."""
    frame = search.problem.frame
    if frame is None or own.tokenizer is not None or own.token_pattern != CountVectorizer().token_pattern:
        return False
    sample = frame.iloc[:: max(1, len(frame) // SAMPLED_ROWS)]
    return any(needs_splitting(to_texts(cells)) for _, cells in sample.items() if cells.dtype.kind == "O")


def _as_tfidf(own: Estimator) -> Estimator:
    settings = {name: value for name, value in own.get_params().items() if name != "dtype"}
    return TfidfVectorizer(**{**settings, "sublinear_tf": True})


def _richest(search: SearchView, own: Estimator) -> tuple[str, Estimator]:
    pairs = clone(own).set_params(ngram_range=(1, 2), stop_words=None, max_features=None, vocabulary=None)
    if _cuts_words_apart(search, own):
        pairs.set_params(tokenizer=Tokenizer(), token_pattern=None)
    if not _affords_characters(search):
        return "words and pairs of words", pairs.set_params(min_df=2)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    return "words, pairs of words and character n-grams", FeatureUnion([("words", pairs), ("characters", characters)])
