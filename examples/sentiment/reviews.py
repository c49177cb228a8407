"""Reads labelled sentences."""

from pathlib import Path

import trynext
from trynext import InputError

WHERE = (
    "Give a table with a column of text and a column of labels, or the folder of Pang and Lee's sentence polarity "
    "data set v1.0, from https://www.cs.cornell.edu/people/pabo/movie-review-data/."
)
_FILES = {"positive": "rt-polarity.pos", "negative": "rt-polarity.neg"}


def read(path: Path, text: str, target: str) -> tuple[list[str], list[str]]:
    """The sentences and their labels, without rows that lack either."""
    if not path.exists():
        raise InputError(f"There is no {path}. {WHERE}")
    if path.is_dir():
        rows = [(line, label) for label, name in _FILES.items() for line in _lines(path / name)]
        return [line for line, _ in rows], [label for _, label in rows]
    table = trynext.read_table(path)
    for option, name in {"--text": text, "--target": target}.items():
        if name not in table:
            raise InputError(f'{path} has no column "{name}". Choose one of {", ".join(table.columns)} with {option}.')
    table = table.dropna(subset=[text, target])
    return list(map(str, table[text])), list(map(str, table[target]))


def _lines(file: Path) -> list[str]:
    try:
        lines = file.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. {WHERE}") from error
    return [line.decode("cp1252", errors="replace").strip() for line in lines if line.strip()]
