"""The pictures behind an error analysis: its worst mistakes, confused classes, suspect labels and slices."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trynext.analyses.errors.parts import ErrorParts
from trynext.display.blocks import Gallery
from trynext.display.pictures import gallery
from trynext.display.words import count, number

PAIRS_SHOWN = 3
PICTURES_A_GROUP = 8


def mistake_pictures(result: ErrorParts) -> Iterator[Gallery]:
    if (predicted := result.predicted) is None or result.image_column is None:
        return
    yield _answers(result, "The worst mistakes, each with its label and then the prediction.", result.worst_rows)
    for pair in result.confused_pairs.head(PAIRS_SHOWN).itertuples():
        classes = predicted.data.target.classes
        given, answers = classes[predicted.truth], classes[predicted.prediction.values]
        table = result.mistakes_among((given == pair.given) & (answers == pair.predicted))
        caption = f'"{pair.given}" taken for "{pair.predicted}": {count(pair.rows, "row")}.'
        yield _answers(result, caption, table.head(PICTURES_A_GROUP))


def suspect_pictures(result: ErrorParts) -> Iterator[Gallery]:
    if result.image_column is not None:
        table = result.suspect_labels.rename(columns={"suggested": "predicted"})
        yield _answers(result, "The most suspect, each with its label and then the one suggested.", table)


def slice_pictures(result: ErrorParts) -> Iterator[Gallery]:
    for each in result.found if result.image_column is not None else ():
        yield _answers(
            result, f"Mistakes where {each.rule}.", result.mistakes_among(each.inside).head(PICTURES_A_GROUP)
        )


def _answers(result: ErrorParts, caption: str, table: pd.DataFrame) -> Gallery:
    assert result.data.frame is not None
    paths = result.data.frame[result.image_column].take(np.searchsorted(result.data.positions, table["row"]))
    spell = number if result.task == "regression" else str
    labels = (
        f"{spell(given)} → {spell(answer)}" for given, answer in zip(table["given"], table["predicted"], strict=True)
    )
    return gallery(caption, paths, labels)
