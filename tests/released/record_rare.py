"""Stores the classes that the files of `record.py` do not hold, with their outputs, for `test_released.py`.

Run it with the release and the oldest dependencies installed: `python record_rare.py FOLDER`.
The archive in rare/ comes from commit 78a2572, and is never made again. All the data in it is generated here.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from record import command
from scipy import sparse

import trynext

OWN_MODELS = """from sklearn.linear_model import SGDClassifier, SGDRegressor

label = SGDClassifier(loss="log_loss", eta0=0.01, random_state=0)
amount = SGDRegressor(random_state=0)
"""
STREAMS = {
    "partial_label": "--target label --drop amount --model own_models.py:label",
    "partial_amount": "--target amount --drop label --model own_models.py:amount",
    "drifting": "--target amount --drop label",
}


def write_data():
    """A stream with a malformed line, whose relation turns around halfway."""
    rng, size = np.random.default_rng(0), 4_200
    rows = pd.DataFrame({"a": rng.integers(-9, 10, size), "color": rng.choice(["red", "blue"], size)})
    rows["amount"] = (
        np.where(rows.index < 2_000, rows.a, -rows.a) + 3 * (rows.color == "red") + rng.integers(2, size=size)
    )
    rows["label"] = np.where(rows.amount > 0, "yes", "no")
    lines = rows.to_csv(index=False).splitlines(keepends=True)
    lines.insert(500, "1,red,2,yes,too,many\n")
    Path("rows.csv").write_text("".join(lines[:-200]))
    Path("longer.csv").write_text("".join(lines))
    rows.tail(20).to_csv("new.csv", index=False)
    Path("own_models.py").write_text(OWN_MODELS)


def record():
    write_data()
    Path("expected").mkdir()
    for name, options in STREAMS.items():
        command(f"stream rows.csv {options} --checkpoint {name}.skops --out scratch")
        command(f"predict {name}.skops new.csv --to expected/{name}.csv")
        shutil.copy(f"{name}.skops", "scratch/resumed.skops")
        command(f"stream longer.csv {options} --checkpoint scratch/resumed.skops --out scratch")
        command(f"predict scratch/model.skops new.csv --to expected/resumed_{name}.csv")
    matrix = sparse.random(40, 8, density=0.4, format="csr", random_state=0)
    model = trynext.reduce(matrix, n_components=2).model
    trynext.save_model(model, "sparse_components.skops")
    sparse.save_npz("matrix.npz", matrix)
    np.save("expected/sparse_components.npy", np.asarray(model.transform(matrix)))
    for folder in ("scratch", "__pycache__", ".trynext"):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute() / "files"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        record()
        shutil.make_archive(str(archive), "zip")
