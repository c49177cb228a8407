"""`reduce`: PCA or ICA of a table or a sparse matrix."""

from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from trynext.data.frames import Features, row_count, take
from trynext.display.words import count, percent
from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.options import seed_of
from trynext.tasks.reduce import charts
from trynext.tasks.reduce.ica import independent
from trynext.tasks.reduce.model import ComponentModel, SparseScale, TableScale
from trynext.tasks.reduce.pca import NEGLIGIBLE, principal
from trynext.tasks.reduce.result import Reduction

# ICA keeps nearly all the variance, because a source can matter however faint it is.
DEFAULT_VARIANCE = {"pca": 0.99, "ica": 0.9999}


@with_shared_parameters
def reduce(
    X: Features,
    variance: float | None = None,
    *,
    n_components: int | None = None,
    method: Literal["pca", "ica"] = "pca",
    scale: bool = True,
    image_shape: tuple[int, ...] | None = None,
    random_state: Any = 0,
) -> Reduction:
    """Replace the columns by a few principal or independent components.

    Parameters
    ----------
    X : frame, array or sparse matrix
        The rows. Categories become columns of 0 and 1; ids and free text are left out.
    variance : float, optional
        Keep the fewest components that hold this share of the variance. By default 0.99, and 0.9999 for ICA.
    n_components : int, optional
        Keep this many components instead.
    method : {"pca", "ica"}, default "pca"
        Principal components, or independent sources.
    scale : bool, default True
        Standardize the columns. False leaves them in their own units, which suits pixels.
    image_shape : tuple of int, optional
        (height, width) or (height, width, 3), if each row is an image. The report then draws the components and some
        reconstructions.

    Returns
    -------
    Reduction
        The components of each row, and a model that transforms new rows and rebuilds them.

    Examples
    --------
    >>> import numpy as np, trynext
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 2)) @ rng.normal(size=(2, 6))
    >>> trynext.reduce(X).transformed.shape
    (100, 2)
    """
    _check(variance, n_components, method)
    random_state = seed_of(random_state)
    share = variance or DEFAULT_VARIANCE[method]
    scaler = SparseScale.of(X, scale) if sparse.issparse(X) else TableScale.of(X, scale)
    points = scaler.place(X)
    mean, spread = _moments(points)
    if not (total := float(spread.sum())):
        raise InputError("No column can be used: the finite values of each are all equal. Give rows that differ.")
    axes, principal_variances = principal(points, mean, total, share, n_components, random_state)
    shares = principal_variances / total
    usable = min(len(axes), (shares > NEGLIGIBLE).sum()) if method == "ica" else len(axes)
    if n_components and usable < n_components:
        raise InputError(f"These rows and columns give only {count(usable, 'component')}. Ask for that many or fewer.")
    model = ComponentModel(scaler, mean, axes, axes, "PC")
    notes = _notes(scaler, scale)
    if not n_components and (kept := shares[:usable].sum()) < share - 2 * NEGLIGIBLE * len(mean):
        short = f"The limit for a matrix this large keeps {percent(kept)}, not {percent(share)}."
        notes.insert(0, f"{short} For more, give {keyword('n_components')}.")
    if method == "ica":
        model, remarks = independent(model, model.project(points), random_state)
        notes += remarks
    components = model.project(points)
    pictures = []
    if image_shape:
        pictures = charts.images(model, take(X, charts.example_rows(row_count(X))), image_shape)
    # Components are uncorrelated, so the parts that they keep of each column's variance add up.
    variances = components.var(axis=0) if method == "ica" else principal_variances[: len(axes)]
    parts = variances[:, None] * model.mixing**2
    ratio = parts.sum(axis=1) / total
    lost = np.clip(1 - np.divide(parts.sum(axis=0), spread, out=np.ones_like(spread), where=spread > 0), 0, 1)
    return Reduction(method, components, ratio, shares.cumsum(), lost, notes, model, pictures)


def _check(variance: float | None, n_components: int | None, method: str) -> None:
    if method not in DEFAULT_VARIANCE:
        raise InputError(f'There is no method "{method}". {did_you_mean(method, DEFAULT_VARIANCE)}')
    if variance is not None and n_components is not None:
        raise InputError("Both the variance and the number of components are given. Give one of them.")
    if variance is not None and not 0 < variance <= 1:
        raise InputError(f"The variance to keep is {variance}. Give a share such as 0.95, or a number of components.")
    if n_components is not None and (not isinstance(n_components, Integral) or n_components < 1):
        raise InputError(f"The number of components is {n_components}. Give a whole number of at least 1.")


def _moments(points: Features) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance. A table's points are centered already."""
    if sparse.issparse(points):
        return mean_variance_axis(points, 0)
    return np.zeros(points.shape[1]), np.einsum("ij,ij->j", points, points) / len(points)


def _notes(scaler: TableScale | SparseScale, scale: bool) -> list[str]:
    notes = ["Numbers are standardized." if scale else "Numbers are in their own units, so the widest columns lead."]
    if isinstance(scaler, TableScale):
        notes[0] += " A gap counts as its column's mean."
        if scaler.space.one_hot.any():
            notes.append("Each category is a column of 0 and 1, named column=category.")
        notes += scaler.space.fields.notes()
    return notes
