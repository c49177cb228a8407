"""Near copies of images that are found, others that are linked, and what shifted copies gain.

    python benchmarks/images.py FOLDER_OR_TABLE ...

Each argument is a folder with a subfolder for each class, a folder of images, or a table with a column of paths.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageEnhance
from sklearn.model_selection import train_test_split

import trynext
from trynext.analyses.audit.image_copies import copy_sets
from trynext.data.images import image_columns, open_image
from trynext.models import AugmentedImages

COPIES = 50
TRAINING_ROWS = 500
EDITS = {
    "saved as JPEG": lambda image: image,
    "resized to 70%": lambda image: image.resize([max(1, round(0.7 * side)) for side in image.size]),
    "20% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "2% cropped from each edge": lambda image: image.resize(
        image.size, box=tuple(np.outer([0.02, 0.98], image.size).flat)
    ),
}


def near_copies(paths: pd.Series, folder: Path) -> None:
    print(f"  linked with no copy added: {pd.Series(copy_sets(paths)).duplicated().mean():.1%}")
    chosen = np.random.default_rng(0).choice(len(paths), COPIES, replace=False)
    for name, edit in EDITS.items():
        copies = [str(folder / f"{name} {row}.jpg") for row in chosen]
        for row, copy in zip(chosen, copies, strict=True):
            edit(open_image(paths[row])).save(copy, quality=75)
        sets = copy_sets(pd.Series([*paths, *copies]))
        print(f"  {name}: {(sets[chosen] == sets[len(paths) :]).mean():.0%} found")


def shifts(X: pd.DataFrame, y: pd.Series) -> None:
    X, X_test, y, y_test = train_test_split(X, y, train_size=TRAINING_ROWS, random_state=0)
    for name, model in {
        "svm": trynext.model("svm"),
        "shifted": AugmentedImages(trynext.model("svm"), copies=2),
    }.items():
        print(f"  {name}: accuracy {(model.fit(X, y).predict(X_test) == y_test).mean():.3f}")


if __name__ == "__main__":
    for source in sys.argv[1:]:
        table = trynext.read_table(source)
        column = image_columns(table)[0]
        began = time.process_time()
        trynext.Columns().fit(table[[column]])
        print(f"{source}: {len(table):,} images, decoded in {time.process_time() - began:.1f} CPU seconds")
        with tempfile.TemporaryDirectory() as scratch:
            near_copies(table[column], Path(scratch))
        if "label" in table:
            shifts(table[[column]], table["label"])
