"""The winner's curse: the best of many measured gains looks better than it truly is."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from trynext.problem.stats.intervals import Measurement

_DRAWS = 2_000


def selection_bias(gains: Sequence[Measurement], seed: int = 0) -> np.ndarray:
    """For each gain, the amount to subtract because it was picked for its rank among the others.

    This is the bootstrap bias correction of Tsamardinos et al. (2018), with normal draws in place of resamples: add
    noise to the gains, see which one takes each rank, and average the noise that lifted it there.
    """
    if len(gains) < 2:
        return np.zeros(len(gains))
    values = np.array([gain.value for gain in gains])
    errors = np.array([gain.error for gain in gains])
    shifts = _correlated_noise(gains, errors, seed)
    ranked = np.argsort(-(values + shifts), axis=1)
    # Noise that a gain shares with the likely winners does not help it win, so its bias scales with the rest.
    rivals = (np.bincount(ranked[:, 0], minlength=len(gains)) + 1e-3) * (1 - np.eye(len(gains)))
    unshared = (shifts - shifts @ (rivals / rivals.sum(axis=1, keepdims=True)).T).std(axis=0)
    lift_by_rank = np.take_along_axis(shifts, ranked, axis=1).mean(axis=0)
    lift_by_rank /= np.maximum(unshared[ranked].mean(axis=0), 1e-300)
    # One very noisy rival inflates the average lift. No gain can be lifted by more than about the expected maximum
    # of this many normal draws, in its own standard errors.
    most = errors * ndtri(len(gains) / (len(gains) + 0.6))
    return np.clip(unshared * lift_by_rank[np.argsort(np.argsort(-values, kind="stable"))], 0, most)


def _correlated_noise(gains: Sequence[Measurement], errors: np.ndarray, seed: int) -> np.ndarray:
    """Normal draws with these standard errors, a column for each gain, correlated as the gains are."""
    by_rows = any(gain.noise.any() for gain in gains)
    noise = np.array([gain.noise.ravel() if by_rows else gain.scores - gain.value for gain in gains])
    lengths = np.linalg.norm(noise, axis=1)
    noise *= (errors / np.where(lengths > 0, lengths, 1))[:, None]
    return np.random.default_rng(seed).standard_normal((_DRAWS, noise.shape[1])) @ noise.T
