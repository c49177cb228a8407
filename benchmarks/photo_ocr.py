"""The photo reader beside Tesseract on the same labelled photos: F1, and the time for one photo."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.measure import cpu_seconds, show
from examples.photo_ocr.commands import MODEL
from examples.photo_ocr.measure import f1, tally, true_words
from examples.photo_ocr.photos import PARTS, labelled_photos
from examples.photo_ocr.reader import Reader
from examples.photo_ocr.spell import Word

LEAST_CONFIDENCE = 60
DRAWS = 4000


def child(command: list) -> tuple[float, str]:
    """The CPU seconds of a command on one thread, and what it prints."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    one_thread = os.environ | {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.run(command, env=one_thread, capture_output=True, text=True, check=True).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, printed


def tesseract(path: Path) -> tuple[float, list[Word]]:
    seconds, printed = child(["tesseract", path, "-", "--psm", "11", "tsv"])
    rows = [line.split("\t") for line in printed.splitlines()[1:]]
    return seconds, [Word(row[-1], (0, 0, 0, 0)) for row in rows if float(row[-2]) >= LEAST_CONFIDENCE]


def main() -> None:
    parser = data.arguments(__doc__)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--part", choices=PARTS, default="held-out")
    given = parser.parse_args()
    reader, labelled = Reader.load(given.model), labelled_photos(given.data / "scene_text", given.part)
    paths, photos = list(labelled), list(labelled.values())
    runs = {
        "photo_ocr": [cpu_seconds(lambda photo=photo: reader.read(photo.pixels)) for photo in photos],
        "Tesseract": [tesseract(path) for path in paths],
    }
    resamples = np.random.default_rng(0).integers(len(photos), size=(DRAWS, len(photos)))
    rows, draws = [], []
    for name, each in runs.items():
        seconds, readings = zip(*each, strict=True)
        tallies = np.array([tally(words, true_words(photo)) for words, photo in zip(readings, photos, strict=True)])
        right, found, true = tallies.sum(axis=0)
        draws.append(np.array([f1(*totals) for totals in tallies[resamples].sum(axis=1)]))
        low, high = np.quantile(draws[-1], [0.05, 0.95])
        rows.append(
            {"reader": name, "F1": f1(right, found, true), "low": low, "high": high}
            | {"precision": right / found, "recall": right / true, "F1 a photo": np.mean([f1(*x) for x in tallies])}
            | {"median s": np.median(seconds), "slowest s": max(seconds)}
        )
    show(rows)
    print(f"{len(photos)} photos, {true} words. Lead, 90% interval: {np.quantile(draws[0] - draws[1], [0.05, 0.95])}")
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "examples.photo_ocr", "read", "--model", given.model, "--out", out]
        seconds = [child([*command, path])[0] for path in paths[::5]]
    print(f"The whole `read` command, in CPU seconds: median {np.median(seconds):.2f}, slowest {max(seconds):.2f}")


if __name__ == "__main__":
    main()
