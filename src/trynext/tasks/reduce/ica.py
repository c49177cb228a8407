"""Turns principal components into independent ones."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from trynext.display.words import listing
from trynext.tasks.reduce.model import ComponentModel
from trynext.tasks.reduce.pca import signs_of
from trynext.tasks.space import sample_rows

FIT_ROWS = 100_000
MAX_STEPS = 500
TOLERANCE = 1e-6
# A source looks Gaussian if its Jarque-Bera p-value is above this. The level is low because ICA seeks out the least
# Gaussian directions, even in Gaussian data.
GAUSSIAN_P = 1e-4


def independent(model: ComponentModel, components: np.ndarray, seed: int) -> tuple[ComponentModel, list[str]]:
    """Rotate the components by FastICA. Returns the model of the sources, strongest first, and notes for the user."""
    deviations = components.std(axis=0)
    white = components[sample_rows(len(components), FIT_ROWS, seed)] / deviations
    ica = FastICA(whiten=False, max_iter=MAX_STEPS, tol=TOLERANCE, random_state=seed)
    # The result's notes say so instead.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rotation = ica.fit(white).components_
    mixing = (rotation * deviations) @ model.mixing
    rotation = (rotation * signs_of(mixing))[np.argsort(-(mixing**2).sum(axis=1))]
    model = replace(
        model,
        unmixing=(rotation / deviations) @ model.unmixing,
        mixing=(rotation * deviations) @ model.mixing,
        prefix="IC",
    )
    notes = ["Sources have variance 1: mixing hides their own size and sign."]
    gaussian = np.array(model.names)[stats.jarque_bera(white @ rotation.T, axis=0).pvalue > GAUSSIAN_P]
    if len(gaussian) > 1:
        notes.append(
            f"{listing(gaussian)} look Gaussian. No method can separate those, so their directions mean nothing."
        )
    if ica.n_iter_ >= MAX_STEPS:
        notes.append(f"The search had not settled after {MAX_STEPS} steps. Try fewer components.")
    return model, notes
