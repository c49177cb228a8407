"""Pretrained encoders of texts and images: choosing them, encoding the rows once, and the models to try on them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import pandas as pd
from sklearn.pipeline import FeatureUnion

from trynext.advice.remedies.rivals import RivalBuilder, own_builder
from trynext.advice.search.remedy import ENCODER, Remedy, Untried
from trynext.advice.search.view import SearchView
from trynext.data.convert import to_texts
from trynext.data.images import image_columns
from trynext.data.schema import ColumnSchema, Kind, holds_lists
from trynext.data.words import split_words
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models import embedding_networks as networks
from trynext.models.embedding import Embedding, embeddings_in
from trynext.models.named import linear
from trynext.pipelines.parts import Estimator, chain
from trynext.pipelines.penalty import penalty_setting
from trynext.problem.problem import Problem

Embed: TypeAlias = bool | str | os.PathLike[str] | None

FOR_ENGLISH = "intfloat/e5-small-v2"
FOR_ANY_LANGUAGE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FOR_IMAGES = "facebook/dinov2-small"
# The commonest English words that are not also common in another language, as "in", "was" and "to" are.
_ENGLISH_WORDS = frozenset({"the", "and", "you", "your", "it", "that", "this", "with", "are", "not", "have", "but"})
_LEAST_ENGLISH_SHARE = 0.03
# The vectors have unit length on average, so the same penalties suit every encoder.
_PENALTIES = (1.0, 0.1)
_SAMPLED_CELLS = 300


def with_encoders(
    problem: Problem, embed: Embed, models: Sequence[Estimator] = (), test: Problem | None = None
) -> tuple[Problem, Problem | None]:
    """Both problems with the encoders to try, and the vectors of their rows for those and for any in `models`.

    `test` is the problem that scores on the test rows.
    """
    encoders = _chosen(problem, embed)
    held = [each for model in models for each in embeddings_in(model) if _reads_the_rows(each, problem)]
    if not (encoders or held):
        return problem, test
    frames = [each.frame for each in (problem, test) if each and each.frame is not None]
    tables = [
        table
        for encoder in (*encoders, *held)
        for frame in frames
        for name in encoder.columns_of(frame)
        for table in encoder.precompute(frame[name])
    ]
    vectors = tuple(dict.fromkeys(tables))
    return replace(problem, encoders=tuple(encoders), vectors=vectors), test and replace(test, vectors=vectors)


def _reads_the_rows(encoder: Embedding, problem: Problem) -> bool:
    """False for one that is fed by an earlier step, with columns that cannot be known before a fit."""
    if problem.frame is None:
        return False
    if encoder.columns is None:
        return len(problem.columns) == 1
    return set([encoder.columns] if isinstance(encoder.columns, str) else encoder.columns) <= set(problem.columns)


def _chosen(problem: Problem, embed: Embed) -> list[Embedding]:
    """An encoder for each kind of column, pinned to the version that is found now."""
    if embed is None or embed is False:
        return []
    if not isinstance(embed, bool | str | os.PathLike):
        raise InputError(f"embed must be True, a name on Hugging Face or a folder, not {type(embed).__name__}.")
    texts, images = encodable_columns(problem)
    if not (texts or images):
        raise InputError(f"No column holds free text or the paths of images, so leave out {keyword('embed')}.")
    if isinstance(embed, bool):
        wanted = [(_default_for(problem, texts), texts, False), (FOR_IMAGES, images, True)]
        found = [(networks.find(name)[0], columns, kind) for name, columns, kind in wanted if columns]
    else:
        checkpoint, folder = networks.find(os.fspath(embed))
        for_images = networks.takes_images(folder)
        if not (columns := images if for_images else texts):
            takes, given = ("images", "texts") if for_images else ("texts", "images")
            raise InputError(
                f"{embed} encodes {takes}, and these rows hold {given}. For a default, use {keyword('embed', True)}."
            )
        found = [(checkpoint, columns, for_images)]
    return [Embedding(*checkpoint, columns=columns, images=kind) for checkpoint, columns, kind in found]


def encodable_columns(problem: Problem) -> tuple[list[Any], list[Any]]:
    """The names of the columns of free text, and of those with paths of images."""
    if problem.frame is None:
        return [], []
    images = [name for name in image_columns(problem.frame) if name not in problem.hidden]
    texts = [
        name
        for name, dtype in problem.frame.dtypes.items()
        if dtype.kind == "O" and name not in (*problem.hidden, *images) and _is_text(problem.frame[name])
    ]
    return texts, images


def _is_text(cells: pd.Series) -> bool:
    return ColumnSchema(cells).kind == Kind.TEXT and not holds_lists(cells)


def _sample(cells: pd.Series) -> list[str]:
    return [text for text in to_texts(cells.iloc[:: max(1, len(cells) // _SAMPLED_CELLS)]) if text]


def _default_for(problem: Problem, texts: Sequence[Any]) -> str:
    assert problem.frame is not None
    words = [word for name in texts for text in _sample(problem.frame[name]) for word in split_words(text.lower())]
    is_english = sum(word in _ENGLISH_WORDS for word in words) >= _LEAST_ENGLISH_SHARE * len(words)
    return FOR_ENGLISH if is_english else FOR_ANY_LANGUAGE


def untried_encoder(search: SearchView) -> Untried | None:
    """Says how to try an encoder, if the rows have running text or images and none was asked for."""
    if search.problem.encoders or embeddings_in(search.model):
        return None
    texts, images = encodable_columns(search.problem)
    if not (images or (texts and search.problem.text_length)):
        return None
    install = "" if networks.is_installed() else f"run {networks.INSTALL} in your clone of trynext, and "
    return Untried(ENCODER.capitalize(), f"it needs a download: {install}add {keyword('embed', True)}")


def encoded_rivals(search: SearchView) -> Iterator[Remedy]:
    """A linear model on the vectors alone, and on the vectors joined to the model's words and other columns."""
    if not (encoders := _open_encoders(search)):
        return
    names = " and ".join(each.model for each in encoders)
    steps = [(f"{'image' if each.images else 'text'}_embedding", each) for each in encoders]
    alone = steps[0] if len(steps) == 1 else ("features", FeatureUnion(steps))
    forms = {ENCODER: (alone, f" on embeddings by {names}")}
    if not embeddings_in(search.model):
        joined = FeatureUnion([("own", chain(own_builder(search).steps)), *steps])
        forms[f"{ENCODER} beside your features"] = ("features", joined), f" on your features and embeddings by {names}"
    for topic, (step, suffix) in forms.items():
        builder = RivalBuilder(search, [step], suffix)
        for alpha in _PENALTIES:
            final = linear(search.classify).set_params(
                **(penalty_setting(alpha) if search.classify else {"alpha": alpha})
            )
            rival = builder.rival("Logistic regression" if search.classify else "Ridge regression", topic, final=final)
            yield replace(rival, kind="more_features", includes=tuple(forms))


def _open_encoders(search: SearchView) -> list[Embedding]:
    """The encoders that were asked for, without any columns that the audit has since taken away."""
    if not search.problem.encoders:
        return []
    left = [name for names in encodable_columns(search.problem) for name in names]
    narrowed = [(each, [name for name in each.columns if name in left]) for each in search.problem.encoders]
    return [Embedding(**each.get_params() | {"columns": columns}) for each, columns in narrowed if columns]
