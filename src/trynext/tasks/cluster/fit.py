"""`cluster`: weigh the evidence on a sample, then fit and describe the clusters on every row."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from trynext.data.frames import Features
from trynext.display.words import count, listing
from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.options import seed_of
from trynext.tasks.cluster.charts import cluster_map
from trynext.tasks.cluster.evidence import Choice, KSelection, ViewEvidence
from trynext.tasks.cluster.model import ClusterModel, nearest
from trynext.tasks.cluster.partitions import cut, means, refined, restarted, tightest, ward_tree
from trynext.tasks.cluster.profiles import describe_clusters
from trynext.tasks.cluster.result import Clustering
from trynext.tasks.cluster.separation import Border, busiest_border
from trynext.tasks.cluster.views import filled, views
from trynext.tasks.fields import Fields, dense_frame
from trynext.tasks.patterns import unreadable_notes
from trynext.tasks.space import sample_rows

METHODS = ("kmeans", "ward")
# k is chosen on this many rows, which can show a cluster of 1%. Ward's tree needs memory for the square of it.
EVIDENCE_ROWS = 2000
WARD_ROWS = 5000
# Rows outside the tree join the nearest of this many of its branches.
WARD_BRANCHES = 300
RESTARTS = 10
# Restarts are tried on a sample of max(RESTART_ROWS, k * RESTART_ROWS_EACH) rows.
RESTART_ROWS = 5000
RESTART_ROWS_EACH = 20
MAX_K = 100


@with_shared_parameters
def cluster(
    X: Features,
    k: int | None = None,
    *,
    method: Literal["kmeans", "ward"] = "kmeans",
    max_k: int = 20,
    scale: bool = True,
    random_state: Any = 0,
) -> Clustering:
    """Find groups of similar rows, or say that there are none.

    Parameters
    ----------
    X : frame or array
        The rows. Numbers, categories, dates and images are used; ids and free text are left out.
    k : int, optional
        Cut the rows into this many segments, whether or not gaps divide them. By default the number is chosen.
    method : {"kmeans", "ward"}, default "kmeans"
        k-means, or Ward's hierarchical clustering.
    max_k : int, default 20
        The most clusters to try, up to 100.
    scale : bool, default True
        Standardize the columns. False measures distances in their own units.

    Returns
    -------
    Clustering
        Each row's cluster, a description of each cluster, the evidence for their number, and a model for new rows.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> trynext.cluster(X, max_k=6).k
    3
    """
    _check(k, method, max_k)
    random_state = seed_of(random_state)
    frame = dense_frame(X)
    fields = Fields.of(frame)
    values = fields.read(frame)
    values = np.where(np.isinf(values), np.nan, values)
    *others, whole = views(fields, values[sample_rows(len(values), EVIDENCE_ROWS, random_state)], scale)
    tried = [ViewEvidence(view, max_k, random_state) for view in others]
    tried.append(tried[0] if others and whole is others[0] else ViewEvidence(whole, max_k, random_state))
    selection = KSelection(tried, k, any_shape=method == "kmeans")
    choice = selection.choice
    encoder = choice.evidence.view.encoder
    points = encoder.place(values)
    if method == "ward":
        prototypes, owners, tree = _ward(points, choice.k, random_state)
    else:
        (prototypes, owners), tree = _kmeans(points, choice, random_state), None
    model, labels = _largest_first(ClusterModel(fields, encoder, prototypes, owners), points)
    if labels.max() + 1 < (k or 1):
        raise _too_many(k or 1, labels.max() + 1)
    images = frame[list(fields.images)]
    notes = _notes(fields, values, points, selection, max_k) + unreadable_notes(images)
    drawn = cluster_map(encoder.space, points, labels)
    border = _border(model, choice, values, labels, random_state) if choice.structure == "separated" else None
    profiles = describe_clusters(fields, values, labels)
    return Clustering(labels, selection, border, tree, notes, model, drawn, images, **vars(profiles))


def _check(k: int | None, method: str, max_k: int) -> None:
    if method not in METHODS:
        raise InputError(f'There is no clustering method "{method}". {did_you_mean(method, METHODS)}')
    if k is not None and (not isinstance(k, Integral) or k < 1):
        raise InputError(f"k is {k}. Give a whole number of at least 1, or leave it out to have it chosen.")
    if not isinstance(max_k, Integral) or not 2 <= max_k <= MAX_K:
        raise InputError(f"max_k is {max_k}. Give a whole number from 2 to {MAX_K}, or set k itself.")


def _too_many(k: int, rows: int) -> InputError:
    return InputError(f"Cannot make {k} clusters from {count(rows, 'distinct row')}. Choose a smaller k.")


def _kmeans(points: np.ndarray, choice: Choice, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The k-means centers, and the cluster that each belongs to."""
    evidence, k = choice.evidence, choice.cells
    if k > choice.k:
        return evidence.partitions.at(k).centers, evidence.owners[k - 1]
    starts = [(choice.partition or evidence.partitions.at(k)).centers] if k <= evidence.max_k else []
    # Restart only for segments. Where gaps were found, a fit with lower inertia might cut through a real cluster.
    if choice.structure == "segments":
        if k > len(points):
            raise _too_many(k, len(points))
        rows = sample_rows(len(points), max(RESTART_ROWS, RESTART_ROWS_EACH * k), seed)
        sample = points[rows]
        if np.isnan(sample).any():
            sample = _completed(sample, evidence.partitions.at(evidence.max_k).centers)
        starts.append(restarted(sample, k, RESTARTS, seed).centers)
        starts = [tightest(refined(sample, start) for start in starts).centers]
    centers = refined(_completed(points, starts[0]), starts[0]).centers
    return centers, np.arange(len(centers))


def _completed(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    gaps = np.isnan(points)
    return np.where(gaps, centers[nearest(points, centers)], points) if gaps.any() else points


def _ward(points: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Prototypes, the cluster of each, and the tree. If the tree holds every row, each row is a prototype."""
    sample = filled(points[sample_rows(len(points), WARD_ROWS, seed)])
    if k > len(sample):
        raise _too_many(k, len(sample))
    tree = ward_tree(sample)
    labels = cut(tree, k)
    if len(sample) == len(points):
        return sample, labels, tree
    branches = cut(tree, max(k, WARD_BRANCHES))
    return means(sample, branches), labels[np.unique(branches, return_index=True)[1]], tree


def _largest_first(model: ClusterModel, points: np.ndarray) -> tuple[ClusterModel, np.ndarray]:
    """Number the clusters by size, and label the rows."""
    cells = nearest(points, model.prototypes)
    empty = np.isnan(points).all(axis=1)
    sizes = np.bincount(model.owners[cells[~empty]], minlength=model.owners.max() + 1)
    owners = np.argsort(np.argsort(-sizes, kind="stable"))[model.owners]
    order = np.argsort(owners, kind="stable")
    order = order[sizes[model.owners[order]] > 0]
    return replace(model, prototypes=model.prototypes[order], owners=owners[order]), np.where(empty, 0, owners[cells])


def _border(model: ClusterModel, choice: Choice, values: np.ndarray, labels: np.ndarray, seed: int) -> Border:
    """Measure the borders of the final clusters, which may not follow the valleys that were found in the sample."""
    encoder, rows = model.encoder, sample_rows(len(values), EVIDENCE_ROWS, seed)
    rows = rows[~np.isnan(values[rows][:, encoder.columns]).all(axis=1)]
    points = encoder.place(values[rows])
    pieces = nearest(points, model.prototypes) if choice.cells > choice.k else labels[rows]
    cells, points = np.unique(pieces, return_inverse=True)[1], filled(points)
    unclipped = encoder.space.place(values[rows][:, encoder.columns])
    return busiest_border(points, np.where(np.isnan(unclipped), points, unclipped), cells, labels[rows])


def _notes(fields: Fields, values: np.ndarray, points: np.ndarray, selection: KSelection, max_k: int) -> list[str]:
    choice = selection.choice
    view = choice.evidence.view
    encoder, used = view.encoder, view.encoder.space.fields.names
    notes = [f"Distances use {listing(used, 8)}; numbers are {view.units}.", *fields.notes()]
    among = set(used)
    if unused := [name for name in fields.names if name not in among]:
        notes.append(f"Described but not used, since using them showed no more clusters: {listing(unused, 8)}.")
    if len(values) > EVIDENCE_ROWS:
        notes.append(
            f"The evidence is from {EVIDENCE_ROWS:,} random rows. A cluster under 1% of the rows can be missed."
        )
    measured, (low, high) = values[:, encoder.columns], encoder.limits
    if extreme := ((measured < low) | (measured > high)).sum():
        notes.append(f"To measure distances, {count(extreme, 'extreme value')} moved closer to the rest.")
    if incomplete := int(np.isnan(points).any(axis=1).sum()):
        notes.append(f"{count(incomplete, 'row')} with gaps went by the values present, or with none to cluster 0.")
    if choice.cells > choice.k:
        notes.append(f"k-means made {choice.cells} pieces, and those with no gap between them were joined.")
    if choice.k == max_k and selection.structure != "segments":
        notes.append(f"{max_k} is the most that was tried. Raise {keyword('max_k')} to look for more.")
    return notes
