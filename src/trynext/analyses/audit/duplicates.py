"""Finds exact and near copies of rows that lie on both sides of a split."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances

from trynext.analyses.audit import image_copies
from trynext.analyses.audit.case import Case, CheckResult, codes_of, floats_of
from trynext.analyses.audit.resplit import kept_together, linked_sets, purged
from trynext.analyses.finding import Finding
from trynext.data.frames import as_frame
from trynext.data.images import short_name
from trynext.data.schema import Kind
from trynext.display.words import count, percent
from trynext.keywords import keyword
from trynext.problem.problem import Problem

# Copies are reported once this share of the test rows also occur in training.
MIN_SHARE = 0.05
# Equal rows count as chance if, with independent columns, the table would be expected to hold this many of them.
CHANCE = 0.02
# Copies share their target, and rows that are equal by chance do not. Copies may disagree at most this often, relative
# to two random rows.
MAX_DISAGREEMENT = 0.4
# Near copies need this many continuous columns of MIN_VALUES values each. In fewer dimensions, some rows lie very close
# together by chance.
MIN_MEASURES = 4
MIN_VALUES = 50
# A near copy lies within this share of the distance to the row's tenth nearest neighbor.
CLOSENESS = 0.06
NEIGHBOR = 10
# Real tables hold some very similar rows, so it takes more near copies than exact ones.
MIN_NEAR_SHARE = 0.15
_SCREENED = 100
_MAX_MEASURES = 12


def check(case: Case) -> CheckResult:
    problem = case.problem
    noun, sets, copied = copies_across(case)
    share, equal = _share_across(problem, sets, copied), problem.rows - sets.max() - 1
    images, shown = image_copies.image_column(case), []
    if share < MIN_SHARE and images is not None:
        sets = image_copies.copy_sets(case.frame[images])
        if not (copied := np.bincount(sets)[sets] > 1).any():
            return CheckResult(remark="No image is a near copy of another.")
        repeats = np.flatnonzero(pd.Series(sets).duplicated())
        shown = [image_copies.pairs_shown(case.frame[images], sets, repeats)]
        # One photograph may serve many rows that have their own targets, as a product's does in a table of sales.
        agree = _targets_agree(problem, sets, copied)
        noun, share = "near copy", agree * _share_across(problem, sets, copied)
        if share < MIN_SHARE:
            why = "too few cross a split to matter" if agree else "their targets differ"
            remark = f"Near copies of an earlier image are in {count(len(repeats), 'row')}, but {why}."
            return CheckResult(remark=remark, blocks=shown)
    if share < MIN_SHARE:
        few = f"{count(equal, 'row')} equal to an earlier one: chance, on one side of each split, or too few to matter."
        return CheckResult(remark=few if equal else "No two rows are equal.")
    repeats = np.flatnonzero(pd.Series(sets).duplicated().to_numpy() & copied)
    summary = (
        f"{len(repeats):,} of the {problem.rows:,} rows are a {noun} of an earlier row, beyond what chance gives, "
        f"so {percent(share)} of the test rows were seen in training."
    )
    free = problem.groups is None and problem.time_index is None
    return CheckResult(
        Finding("duplicates", summary, rows=problem.positions[repeats].tolist()),
        replace(kept_together(problem, sets), groups=sets) if free else purged(problem, sets),
        way_out="Remove the copies, or make them only after splitting. If new rows really repeat old ones, "
        f"use {keyword('keep', ['duplicates'])}.",
        blocks=shown,
    )


def copies_across(case: Case, near: bool = True) -> tuple[str, np.ndarray, np.ndarray]:
    """The kind of copy, a label shared by each row and its copies, and a mask of the rows that have a copy.

    Near copies are looked for only if few exact ones cross the folds, and are given only if they do.
    """
    sets, copied = _exact_copies(case)
    if near and _share_across(case.problem, sets, copied) < MIN_SHARE and (close := _near_copies(case)) is not None:
        has_copy = np.bincount(close)[close] > 1
        if _share_across(case.problem, close, has_copy) >= MIN_SHARE:
            return "near copy", close, has_copy
    return "copy", sets, copied


def check_test_images(case: Case) -> CheckResult:
    """Whether the test set has copies of training pictures. The folds' score is not affected, so it closes nothing."""
    name = image_copies.image_column(case)
    if name is None or case.test_X is None or name not in (test := as_frame(case.test_X)):
        return CheckResult()
    cells, known = pd.concat([case.frame[name], test[name]], ignore_index=True), len(case.frame)
    sets = image_copies.copy_sets(cells)
    if not len(seen := np.flatnonzero(np.isin(sets[known:], sets[:known]))):
        return CheckResult(remark="No test image is a near copy of a training image.")
    summary = (
        f"Near copies of training images are in {count(len(seen), 'row')} of the test set "
        f"({percent(len(seen) / len(test))}), such as {short_name(cells[known + seen[0]])}."
    )
    shown = [image_copies.pairs_shown(cells, sets, known + seen)]
    if len(seen) < MIN_SHARE * len(test):
        return CheckResult(remark=summary, blocks=shown)
    rows = case.problem.positions[np.isin(sets[:known], sets[known:])].tolist()
    return CheckResult(
        Finding("duplicates", f"{summary} The test score may be too high.", [name], rows),
        way_out="Remove those images from the training rows, or from the test set.",
        blocks=shown,
    )


def _share_across(problem: Problem, sets: np.ndarray, copied: np.ndarray) -> float:
    seen = [np.isin(sets[fold.test], sets[fold.train]) & copied[fold.test] for fold in problem.folds]
    return float(np.concatenate(seen).mean())


def _exact_copies(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """A label shared by rows that are equal apart from ids, and a mask of those too rare to recur by chance."""
    problem, rng = case.problem, case.rng()
    names = [name for name, kind in case.kinds.items() if kind != Kind.ID] or list(case.kinds)
    keys, rarity = np.zeros(problem.rows, dtype=np.uint64), np.zeros(problem.rows)
    if problem.frame is None:
        keys, rarity = _sparse_keys(problem.X, rng)
        names = []
    parts = []
    for name in names:
        codes = codes_of(case.frame[name])
        parts.append(rng.integers(2**63, size=codes.max() + 1, dtype=np.uint64)[codes])
        keys += parts[-1]
        rarity += _rarity(case, name, codes)
    sets = pd.factorize(keys)[0]
    copied = (np.bincount(sets)[sets] > 1) & (rarity > np.log(problem.rows / CHANCE))
    if copied.mean() < MIN_SHARE or not _targets_agree(problem, sets, copied):
        return sets, np.zeros(problem.rows, dtype=bool)
    # The surprisal assumes independent columns. Where some other row differs in only one column, the region is dense,
    # and equal rows can be chance too.
    firsts = np.unique(sets, return_index=True)[1]
    crowded = np.zeros(len(firsts), dtype=bool)
    for part in parts if len(parts) > 1 else ():
        crowded |= pd.Series((keys - part)[firsts]).duplicated(keep=False).to_numpy()
    return sets, copied & ~crowded[sets]


def _rarity(case: Case, name: object, codes: np.ndarray) -> np.ndarray:
    """Each value's surprisal, -log(frequency), tripled for free text and continuous numbers, which seldom recur.

    Missing values count for nothing, since one outage leaves them in many columns at once.
    """
    shares = np.bincount(codes)[codes] / len(codes)
    distinctive = case.kinds[name] == Kind.TEXT or (codes.max() > len(codes) / 4 and case.frame[name].dtype.kind == "f")
    return -np.log(shares) * (3 if distinctive else 1) * ~case.is_missing(name)


def _sparse_keys(X: sparse.spmatrix, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = sparse.csr_matrix(X, dtype=float).sorted_indices()
    filled = (X != 0).astype(float)
    shares = np.maximum(np.asarray(filled.mean(axis=0)).ravel(), 1e-12)
    return pd.util.hash_array(X @ rng.random(X.shape[1])), filled @ -np.log(shares)


def _targets_agree(problem: Problem, sets: np.ndarray, copied: np.ndarray) -> bool:
    values = pd.Series(problem.target.values[copied])
    earlier = values.groupby(sets[copied]).shift().dropna()
    by_chance = 1 - np.square(pd.Series(problem.target.values).value_counts(normalize=True)).sum()
    return bool((earlier != values[earlier.index]).mean() <= MAX_DISAGREEMENT * by_chance)


def _near_copies(case: Case) -> np.ndarray | None:
    """A label shared by rows that nearly coincide and have the same target. None unless there are many such rows."""
    head = case.frame.head(20 * MIN_VALUES)
    floats = (name for name, kind in case.kinds.items() if kind == Kind.NUMBER and head[name].dtype.kind == "f")
    names = [name for name in floats if head[name].nunique() >= max(MIN_VALUES, len(head) / 3)][:_MAX_MEASURES]
    if len(names) < MIN_MEASURES or case.problem.frame is None:
        return None
    # Distances are between ranks, so that the dense end of a skewed column does not look like one point.
    points = pd.DataFrame({name: floats_of(case.frame[name]) for name in names}).rank(pct=True).fillna(0.5).to_numpy()
    asked = case.rng().permutation(len(points))[:_SCREENED]
    nearest = np.array(
        [np.sort(np.partition(row, NEIGHBOR)[: NEIGHBOR + 1]) for row in pairwise_distances(points[asked], points)]
    )
    radius = CLOSENESS * np.median(nearest[:, -1])
    if (nearest[:, 1] < CLOSENESS * nearest[:, -1]).mean() < MIN_NEAR_SHARE:
        return None
    distances, others = KDTree(points).query(points, NEIGHBOR, distance_upper_bound=radius)
    rows, places = np.nonzero(np.isfinite(distances))
    others, values = others[rows, places], case.problem.target.values
    alike = np.abs(values[rows] - values[others]) <= (
        CLOSENESS * values.std() if case.problem.task == "regression" else 0
    )
    if alike[rows != others].sum() <= 0.9 * (rows != others).sum():
        return None
    return linked_sets(rows[alike], others[alike], len(points))
