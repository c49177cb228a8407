"""How often the 90% intervals of folds in time hold the true score and the true gain, on generated series."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import erf
from sklearn.linear_model import Ridge

from benchmarks.measure import show
from trynext.advice.search.remedy import Attempt, Remedy
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.problem.problem import Problem

# The second column is the one whose gain is measured.
WEIGHTS = np.array([1.0, 0.6])
# In a series with spells, the log of the noise's size wanders this slowly, with this standard deviation.
SPELL_MEMORY, SPELL_SIZE = 0.98, 0.5
_LEVELS, _CHANCES = np.polynomial.hermite_e.hermegauss(20)


def wandering(rng: np.random.Generator, rows: int, memory: float) -> np.ndarray:
    """A stationary series of unit variance, whose neighbors have this correlation."""
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=rows), zi=[memory * rng.normal()])[0]


def true_score(outcome: Outcome, spells: bool) -> float:
    """The mean, over the folds' fits, of minus the absolute error that each would have on an endless future."""
    problem, errors = outcome.problem, []
    kept = [column not in outcome.trial.without for column in problem.columns]
    for fold in problem.folds:
        model = Ridge().fit(problem.X[fold.train] * kept, problem.target.values[fold.train])
        spreads = np.sqrt(((WEIGHTS - model.coef_) ** 2).sum() + np.exp(2 * SPELL_SIZE * spells * _LEVELS))
        # The mean of a folded normal variable, for each size that the noise can have.
        offsets = model.intercept_ / spreads
        folded = (2 / np.pi) ** 0.5 * np.exp(-(offsets**2) / 2) + offsets * erf(offsets / 2**0.5)
        errors.append(np.average(spreads * folded, weights=_CHANCES))
    return -float(np.mean(errors))


def covered(rows: int, memory: float, spells: bool, seed: int) -> dict[str, bool]:
    """The columns and the noise all have this memory. The gain is that of a model with the second column."""
    rng = np.random.default_rng([seed, rows])
    X = np.column_stack([wandering(rng, rows, memory) for _ in WEIGHTS])
    noise = wandering(rng, rows, memory) * np.exp(SPELL_SIZE * spells * wandering(rng, rows, SPELL_MEMORY))
    problem = Problem.of(X, X @ WEIGHTS + noise, time=np.arange(rows), scoring="mae", n_jobs=1)
    start, step = run(problem, [Trial(Ridge(), without=(1,)), Trial(Ridge())]).values()
    score = true_score(step, spells)
    gain, attempt = (
        score - true_score(start, spells),
        Attempt(Remedy(title="add the column", kind="more_features", topic="columns", estimator=Ridge()), step, start),
    )
    checks = {
        "score": (step.estimate, score),
        "gain": (attempt.gain.estimate(), gain),
        "step": (attempt.corrected, gain),
    }
    return {name: estimate.low <= truth <= estimate.high for name, (estimate, truth) in checks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200, help="series for each row of the table")
    seeds = range(parser.parse_args().repeats)
    cases = product((300, 2_000), (0.6, 0.97), (False, True))
    show(
        dict(zip(("rows", "memory", "spells"), case, strict=True))
        | pd.DataFrame(covered(*case, seed) for seed in seeds).mean().to_dict()
        for case in cases
    )


if __name__ == "__main__":
    main()
