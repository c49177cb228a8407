"""Reads the course's files."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

import trynext

Rows: TypeAlias = tuple[np.ndarray, np.ndarray]


def table(path: Path, header: bool = False) -> Rows:
    """X and y from a file of numbers whose last column is the target."""
    frame = trynext.read_table(path, header=header)
    if frame.shape[1] < 2 or frame.select_dtypes("number").shape != frame.shape:
        raise trynext.InputError(f"{path} is not in the course's form: numbers only, with the target last.")
    values = frame.to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def matrix(path: Path, name: str = "X") -> np.ndarray:
    try:
        with path.open("rb") as file:
            return loadmat(file, variable_names=[name])[name]
    except (OSError, ValueError, KeyError, MatReadError) as error:
        raise trynext.InputError(f"Cannot read {name} from {path} ({error}). Give the course's own file.") from error


def labelled(path: Path, part: str = "") -> Rows:
    """X and y from a MATLAB file, or with `part` Xval and yval, or Xtest and ytest."""
    return matrix(path, f"X{part}"), matrix(path, f"y{part}").ravel()


def with_validation(path: Path) -> tuple[np.ndarray, np.ndarray, list[Rows]]:
    """The training and validation rows together, and the `cv` of one split that keeps them apart."""
    (X, y), (X_val, y_val) = labelled(path), labelled(path, "val")
    rows = np.arange(len(y) + len(y_val))
    return np.vstack([X, X_val]), np.append(y, y_val), [(rows[: len(y)], rows[len(y) :])]
