"""Each column's effect, in its own units: partial dependence, or for a text the effect of its words."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.explain.importance import ModelAndRows
from trynext.analyses.explain.mixing import Mixes, asking_the_model, outputs
from trynext.analyses.explain.words import without_words, words_in
from trynext.data.convert import date_order_of, to_numbers, to_plain, to_texts, to_times
from trynext.data.schema import Kind

POINTS = 15
LABELS = 10
WORDS = 12
# The curve leaves out this share of the values at each end, where few rows support it.
_TAIL = 0.02
_MIN_ROWS_A_WORD = 5
_TEXTS_A_WORD = 30
_WITH_A_GRID: Collection[Kind] = (Kind.NUMBER, Kind.DATE, Kind.CATEGORY)


def ordered(column: pd.Series, kind: Kind) -> pd.Series:
    """A column of numbers or dates as such, however its cells are stored."""
    if kind == Kind.DATE:
        return to_times(column, date_order_of(column, "mdy"))
    return pd.Series(to_numbers(column, coerce=True)).replace([np.inf, -np.inf], np.nan)


def effects_of(samples: Sequence[ModelAndRows], kinds: dict[int, Kind], size: int) -> dict[Any, pd.DataFrame]:
    """The effect of the column at each of these positions, by its name."""
    names, curves = samples[0].problem.columns, {place: kind for place, kind in kinds.items() if kind in _WITH_A_GRID}
    with asking_the_model():
        drawn = _partial_dependence(samples, curves, size) if curves else {}
        drawn |= {place: _word_effects(samples, place) for place, kind in kinds.items() if kind == Kind.TEXT}
    return {names[place]: drawn[place] for place in kinds if place in drawn}


def _partial_dependence(samples: Sequence[ModelAndRows], kinds: dict[int, Kind], size: int) -> dict[int, pd.DataFrame]:
    """For each column, the mean output over about `size` rows when all of them are given each of its values."""
    problem = samples[0].problem
    pool = np.concatenate([sample.rows for sample in samples])
    grids = {
        place: _grid(to_plain(pd.concat([each.mixer.column(place) for each in samples], ignore_index=True)), kind)
        for place, kind in kinds.items()
    }
    # Each value of a grid is taken from a row that has it.
    donors = pool[np.concatenate([grid.index for grid in grids.values()])]
    which = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids.values()])
    means = []
    for sample in samples:
        rows = np.random.default_rng(problem.seed).permutation(sample.rows)[: -(-size // len(samples))]
        both = ModelAndRows(problem, sample.model, np.concatenate([rows, donors]), sample.units)
        point, row = np.divmod(np.arange(len(donors) * len(rows)), len(rows))
        mixes = Mixes.swapping(row, len(rows) + point, both.masks([(place,) for place in grids]), which[point])
        given = by_class(both, both.outputs(mixes)).reshape(len(donors), len(rows), -1)
        weights = problem.weights_at(rows)
        means.append(np.average(given, axis=1, weights=weights if weights is not None and weights.any() else None))
    mean = np.mean(means, axis=0)
    return {
        place: _table(samples[0], grid.to_numpy(dtype=object), "prediction", mean[which == at])
        for at, (place, grid) in enumerate(grids.items())
    }


def _grid(column: pd.Series, kind: Kind) -> pd.Series:
    """Values that the column has, each under the position of a row that has it. A missing value comes last."""
    if kind == Kind.CATEGORY:
        codes = column.array.factorize()[0]
        _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
        return column.iloc[firsts[np.argsort(-counts, kind="stable")[:LABELS]]]
    values = ordered(column, kind)
    present = values.dropna().sort_values(kind="stable")
    if present.nunique() > POINTS:
        present = present.iloc[(np.linspace(_TAIL, 1 - _TAIL, POINTS) * len(present)).astype(int)]
    return values[[*present.drop_duplicates().index, *values.index[values.isna()][:1]]]


def _word_effects(samples: Sequence[ModelAndRows], place: int) -> pd.DataFrame:
    """What a word adds to the output of the texts that have it, for the words that go most with the output."""
    texts = [to_texts(sample.mixer.column(place)) for sample in samples]
    has = [[set(words_in(text)) for text in each] for each in texts]
    given = [by_class(sample, sample.unmixed) for sample in samples]
    words = _telling_words([row for each in has for row in each], np.vstack(given))
    totals, counts = np.zeros((len(words), given[0].shape[1])), np.zeros(len(words))
    for sample, column, rows, before in zip(samples, texts, has, given, strict=True):
        found = [[at for at, row in enumerate(rows) if word in row][:_TEXTS_A_WORD] for word in words]
        which = np.repeat(np.arange(len(words)), [len(each) for each in found])
        if len(which):
            at = np.concatenate(found).astype(int)
            edited = without_words(sample.mixer.X, place, column, at, [words[each] for each in which])
            after = by_class(sample, outputs(sample.told_times(sample.model, at), edited))
            np.add.at(totals, which, before[at] - after)
            np.add.at(counts, which, 1)
    changes = totals / counts[:, None]
    best = np.argsort(-np.abs(changes).max(axis=1), kind="stable")[:WORDS]
    return _table(samples[0], np.array(words, dtype=object)[best], "change", changes[best])


def _telling_words(texts: Sequence[set[str]], given: np.ndarray) -> list[str]:
    """Candidates, by the size of the z-score of the mean output of the texts that have the word."""
    counts = Counter(word for text in texts for word in text)
    sums = {word: np.zeros(given.shape[1]) for word in sorted(counts) if counts[word] >= _MIN_ROWS_A_WORD}
    for text, output in zip(texts, given - given.mean(axis=0), strict=True):
        for word in text & sums.keys():
            sums[word] += output
    return sorted(sums, key=lambda word: -np.abs(sums[word]).max() / counts[word] ** 0.5)[: 3 * WORDS]


def by_class(sample: ModelAndRows, given: np.ndarray) -> np.ndarray:
    """Outputs with a column for each of the problem's classes. A training fold may have lacked a rare one."""
    target = sample.problem.target
    if target.task == "regression":
        return given
    every = np.zeros((len(given), len(target.classes)))
    every[:, target.encode(sample.model.classes_)] = given
    return every


def _table(sample: ModelAndRows, values: np.ndarray, name: str, numbers: np.ndarray) -> pd.DataFrame:
    """A line for each value and class. Where one class is of interest, only its lines."""
    target = sample.problem.target
    if target.task == "regression":
        return pd.DataFrame({"value": values, name: numbers[:, 0]}).infer_objects()
    chosen = list(range(len(target.classes))) if target.positive is None else [target.positive]
    table: dict[str, Any] = {"value": np.tile(values, len(chosen)), "class": target.classes[chosen].repeat(len(values))}
    return pd.DataFrame(table | {name: numbers[:, chosen].T.ravel()}).infer_objects()
