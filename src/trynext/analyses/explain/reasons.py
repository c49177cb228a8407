"""The reasons for single predictions, as a table."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.explain.contributions import Contributions, contributions
from trynext.analyses.explain.mixing import Mixer, asking_the_model, classifies, outputs
from trynext.analyses.explain.words import without_words, words_in
from trynext.data.convert import to_texts
from trynext.data.frames import Features
from trynext.pipelines.parts import Estimator

_WORDS_SHOWN = 3
# Only the start of a long text is searched for the words that matter.
_WORDS_TRIED = 200
_CHARACTERS_SHOWN = 40


def reasons_for(
    model: Estimator,
    X: Features,
    background: int,
    *,
    texts: Collection[int] = (),
    label: Any = None,
    most: int | None = None,
    names: Sequence[Any] | None = None,
) -> pd.DataFrame:
    """A line for each row and column, or for the `most` columns that move the row most.

    `X` holds `background` typical rows and then those to explain. `texts` are the positions of its free text.
    """
    with asking_the_model():
        mixer = Mixer(model, X)
        found = contributions(mixer, background, label)
        places = np.argsort(-np.abs(found.values), axis=1, kind="stable")[:, :most]
        rows, places = np.repeat(np.arange(len(places)), places.shape[1]), places.ravel()
        values, words = np.empty(len(rows), dtype=object), np.full(len(rows), "", dtype=object)
        for place in np.unique(places):
            lines = np.flatnonzero(places == place)
            values[lines] = mixer.column(place).to_numpy(dtype=object)[background + rows[lines]]
            if place in texts and mixer.used[place]:
                words[lines] = _words_behind(model, mixer, place, found, rows[lines], background)
    table = {
        "row": rows,
        "column": pd.Index(mixer.columns if names is None else names)[places],
        "value": pd.Series(values, dtype=object),
        "contribution": found.values[rows, places],
        **({"words": words} if texts else {}),
        **({"class": np.asarray(model.classes_)[found.explained[rows]]} if classifies(model) else {}),
        "baseline": found.baseline[rows],
        "prediction": found.prediction[rows],
    }
    return pd.DataFrame(table)


def _words_behind(
    model: Estimator, mixer: Mixer, place: int, found: Contributions, rows: np.ndarray, background: int
) -> list[str]:
    """For each row, the words whose deletion undoes most of what its text contributes."""
    texts = to_texts(mixer.column(place))
    tried = pd.DataFrame(
        [(row, word) for row in rows for word in words_in(texts.iloc[background + row])[:_WORDS_TRIED]],
        columns=["row", "word"],
    )
    if tried.empty:
        return [""] * len(rows)
    at = tried["row"].to_numpy()
    after = outputs(model, without_words(mixer.X, place, texts, background + at, tried["word"].tolist()))
    change = found.prediction[at] - after[np.arange(len(at)), found.explained[at]]
    tried["share"] = change * np.sign(found.values[at, place])
    helping = tried[tried["share"] > 1e-6 * np.abs(found.values[at, place])]
    best = helping.sort_values("share", ascending=False, kind="stable").groupby("row").head(_WORDS_SHOWN)
    return best.groupby("row")["word"].agg(", ".join).reindex(rows, fill_value="").tolist()


def shown_value(value: Any) -> str:
    """A cell as a person would write it."""
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if float(value).is_integer() or abs(float(value)) >= 1e4 else f"{value:.4g}"
    text = " ".join(str(value).removesuffix(" 00:00:00").split())
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[: _CHARACTERS_SHOWN - 1]}…"


def in_words(reasons: pd.DataFrame) -> list[str]:
    """Each line as "age = 52", or for a text as "review has awful, broke"."""
    words = reasons.get("words", [""] * len(reasons))
    return [
        f"{column} has {found}" if found else f"{column} = {shown_value(value)}"
        for column, value, found in zip(reasons["column"], reasons["value"], words, strict=True)
    ]
