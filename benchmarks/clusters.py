"""How often `cluster` finds a planted k and invents none."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import trynext
from benchmarks.measure import show

# The nearest two centers are this many standard deviations apart.
SEPARATION = 7


def planted(k: int, columns: int, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaussian clusters, with every column in a unit of its own."""
    centers = max((rng.uniform(size=(k, columns)) for _ in range(20)), key=lambda each: pdist(each).min())
    points = np.repeat(centers * SEPARATION / pdist(centers).min(), sizes, axis=0)
    return rng.permutation(points + rng.normal(size=points.shape)) * 10 ** rng.uniform(-1, 3, columns)


def with_categories(points: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    rows = len(points)
    extra = {
        "region": rng.choice(list("NSEW"), rows),
        "member": rng.integers(0, 2, rows),
        "stars": rng.integers(1, 6, rows),
    }
    return pd.DataFrame(points).assign(id=np.arange(rows), **extra)


NOISE: dict[str, Callable[[np.random.Generator, tuple[int, int]], object]] = {
    "uniform": lambda rng, shape: rng.uniform(size=shape),
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated Gaussian": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1])),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "Gaussian with an id and categories": lambda rng, shape: with_categories(rng.normal(size=shape), rng),
}


def recovery(rng: np.random.Generator) -> None:
    rows = []
    for columns in (2, 3, 8, 30):
        found = {k: trynext.cluster(planted(k, columns, rng.integers(25, 120, k), rng)).k for k in range(2, 16)}
        misses = {k: got for k, got in found.items() if got != k}
        rows.append({"columns": columns, "right": len(found) - len(misses), "of": len(found), "misses": misses})
    show(rows)


def inventions(rng: np.random.Generator) -> None:
    shapes = [(rows, columns) for rows in (20, 50, 150, 400, 1500) for columns in (1, 2, 5, 30)]
    show(
        {
            "noise": name,
            "with clusters": sum(trynext.cluster(make(rng, each)).k > 1 for each in shapes),
            "of": len(shapes),
        }
        for name, make in NOISE.items()
    )


def main() -> None:
    parts = {"recovery": recovery, "inventions": inventions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
