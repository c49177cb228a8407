"""A blend of the confirmed models, scored from the out-of-fold predictions that they have already made."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from trynext.advice.search.remedy import BLEND, Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.display.words import listing
from trynext.engine.in_time import needs_times
from trynext.engine.predicting import scored
from trynext.engine.run import run
from trynext.engine.trial import Fit, Outcome, Trial
from trynext.models.blend import BlendClassifier, BlendRegressor
from trynext.models.forecasting import Forecaster
from trynext.pipelines.parts import Estimator, chain, signature, split
from trynext.pipelines.routing import fit_arguments
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem

# A diagnosis advises a blend that is easy to read. `improve` wants the best one.
MOST_MEMBERS = 4
MOST_MEMBERS_IN_IMPROVE = 6
MIN_WEIGHT = 0.05
# A ridge penalty on the weights, which on a few thousand rows predicts better than the exact optimum.
_SHRINKAGE = 0.12
# Beyond this many rows, the penalty falls as 1 / rows.
_FEW_ROWS = 3_000
# Two models are near copies if their squared difference is at most this share of the squared error.
_NEAR_COPY = 0.01
# A single validation set is cut into this many parts for cross-fitting.
_PARTS = 5


def blend(search: Search) -> Attempt | None:
    """The best weighted mean of the start model and the confirmed ones, or None if one model gets all the weight."""
    problem, start = search.problem, search.reference
    # The start model may be among the earlier ones, with the same predictions under another outcome.
    names = {each: name for each, name in search.blendable().items() if each.trial.estimator is not search.model}
    names[start] = "the model so far" if search.earlier else "your model"
    outcomes = [each for each in names if each.ok and _outputs(each) is not None and not _needs_params(each)]
    if outcomes and _forecasts_the_change(max(outcomes, key=lambda each: each.score)):
        # A model that forecasts the change copes with a jump to a new level. Any other member does not.
        outcomes = list(filter(_forecasts_the_change, outcomes))
    if len(outcomes) < 2:
        return None
    outputs = np.array([_outputs(each) for each in outcomes])
    residuals = _residuals(problem, start.rows, outputs)
    weights = _weights(residuals, search)
    chosen = [index for index in np.argsort(-weights, kind="stable") if weights[index]]
    if len(chosen) < 2:
        return None
    estimator = _estimator(
        search, [(round(float(weights[index]), 2), outcomes[index].trial.estimator) for index in chosen]
    )
    kinds = Counter(names[outcomes[index]] for index in chosen)
    listed = listing(name if number == 1 else f"{name} (×{number})" for name, number in kinds.items())
    title = f"Blend {len(chosen)} models: {listed}"
    if problem.metric.needs == "estimator":
        # A scorer needs a real fit. With equal weights, only the choice of members has seen the scored rows.
        estimator = _estimator(search, [(1.0, outcomes[index].trial.estimator) for index in chosen])
        outcome = next(iter(run(problem, [Trial(estimator, folds=tuple(start.fits))], "Blending").values()))
    else:
        outcome = _outcome(
            start, estimator, _cross_fitted(search, outputs, residuals), [outcomes[index] for index in chosen]
        )
    return Attempt(Remedy("ensemble", title, estimator, BLEND), outcome, start)


def members_of(outcomes: Sequence[Outcome], search: Search) -> list[Outcome]:
    """Those that a blend of these would use, heaviest first. All are for the same rows."""
    usable = [each for each in outcomes if _outputs(each) is not None]
    if len(usable) < 2:
        return usable
    weights = _weights(
        _residuals(search.problem, usable[0].rows, np.array([_outputs(each) for each in usable])), search
    )
    return [usable[index] for index in np.argsort(-weights, kind="stable") if weights[index]]


def _outputs(outcome: Outcome) -> np.ndarray | None:
    if outcome.prediction is None or outcome.problem.metric.out_of_range(outcome.prediction):
        return None
    return (
        outcome.prediction.values[:, None] if outcome.problem.task == "regression" else outcome.prediction.probabilities
    )


def _forecasts_the_change(outcome: Outcome) -> bool:
    final = split(outcome.trial.estimator)[1]
    return isinstance(final, Forecaster) and final.predicts != "level"


def _needs_params(outcome: Outcome) -> bool:
    estimator, problem = outcome.trial.estimator, outcome.problem
    return needs_times(estimator, problem) or bool(fit_arguments(estimator, params=problem.params))


def _residuals(problem: Problem, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each model's errors, scaled by row so that their sum of squares is close to what the score counts."""
    truth = problem.target.values[rows]
    emphasis = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    if objective := problem.metric.objective:
        best = min(outputs[:, :, 0], key=lambda values: emphasis @ objective(truth, Prediction(values)))
        truth, curvature = objective.as_least_squares(truth, best)
        emphasis = emphasis * curvature
    residuals = outputs - (
        truth[:, None] if problem.task == "regression" else truth[:, None] == np.arange(outputs.shape[2])
    )
    if problem.metric.counts_absolute_error:
        sizes = np.median(np.abs(residuals[:, :, 0]), axis=0)
        emphasis = emphasis / np.maximum(sizes, np.median(sizes) or 1)
    return residuals * np.sqrt(emphasis)[:, None]


def _weights(residuals: np.ndarray, search: Search) -> np.ndarray:
    flat = residuals.reshape(len(residuals), -1)
    most = MOST_MEMBERS_IN_IMPROVE if search.iterative else MOST_MEMBERS
    return stacking_weights(flat @ flat.T, residuals.shape[1], most)


def stacking_weights(gram: np.ndarray, rows: int, most: int) -> np.ndarray:
    """The weights of at most `most` models that add up to one and give the least squared error.

    `gram` has the products of each pair of models' residuals, summed over the `rows`.
    """
    gram = gram / (np.diag(gram).min() or 1)
    weights, members = np.zeros(len(gram)), _distinct(gram)
    gram += np.diag(_SHRINKAGE * min(1, _FEW_ROWS / rows) * np.diag(gram) + 1e-9)
    # The second pass refits the weights of the members that the first pass kept.
    for _ in range(2):
        root = np.linalg.cholesky(gram[np.ix_(members, members)])
        # The solver's tolerance is absolute, and one model's error can be a tiny fraction of another's.
        sizes = np.linalg.norm(root, axis=1)
        weights[:] = 0
        weights[members] = nnls(root.T / sizes, np.linalg.solve(root, np.ones(len(members))))[0] / sizes
        weights /= weights.sum()
        heaviest = np.argsort(-weights, kind="stable")[:most]
        members = heaviest[weights[heaviest] >= min(MIN_WEIGHT, weights.max())]
    return weights


def _distinct(gram: np.ndarray) -> np.ndarray:
    """The models that are not near copies of a better one. The ridge penalty would give each copy its own share."""
    errors = np.diag(gram)
    order = np.argsort(errors, kind="stable")
    alike = (errors + errors[:, None] - 2 * gram <= _NEAR_COPY * errors)[np.ix_(order, order)]
    return order[~np.tril(alike, -1).any(axis=1)]


def _cross_fitted(search: Search, outputs: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Cross-fitting: each row's blended prediction, with members and weights that were chosen on other rows."""
    problem, start = search.problem, search.reference
    if len(problem.folds) == 1:
        parts = problem.units(0) % _PARTS
    else:
        # A row that several folds test stays in the part of the first.
        folds = np.repeat(list(start.fits), [len(problem.folds[fold].test) for fold in start.fits])
        _, first, back = np.unique(start.rows, return_index=True, return_inverse=True)
        parts = folds[first][back]
    blended = outputs.mean(axis=0)
    for part in np.unique(parts) if np.ptp(parts) else ():
        weights = _weights(residuals[:, parts != part], search)
        blended[parts == part] = np.tensordot(weights, outputs[:, parts == part], axes=1)
    return blended


def _outcome(start: Outcome, estimator: Estimator, blended: np.ndarray, members: Sequence[Outcome]) -> Outcome:
    problem, fits = start.problem, {}
    pieces = np.split(blended, np.cumsum([len(problem.folds[fold].test) for fold in start.fits])[:-1])
    for fold, piece in zip(start.fits, pieces, strict=True):
        prediction = (
            Prediction(piece[:, 0]) if problem.task == "regression" else Prediction(piece.argmax(axis=1), piece)
        )
        seconds = np.sum(
            [(member.fits[fold].fit_seconds, member.fits[fold].predict_seconds) for member in members], axis=0
        )
        fits[fold] = Fit(scored(problem, problem.folds[fold].test, prediction, problem.units(fold)), None, *seconds)
    return Outcome(problem, Trial(estimator), fits)


def _estimator(search: Search, members: list[tuple[float, Estimator]]) -> Estimator:
    """Transformers that all members start with are run once, in front of the blend."""
    split_up = [split(member) for _, member in members]
    shared = 0
    for steps in zip(*(steps for steps, _ in split_up), strict=False):
        if len({signature(step) for _, step in steps}) > 1:
            break
        shared += 1
    rest = [
        (weight, chain([*steps[shared:], ("model", final)]))
        for (weight, _), (steps, final) in zip(members, split_up, strict=True)
    ]
    return chain([*split_up[0][0][:shared], ("model", (BlendClassifier if search.classify else BlendRegressor)(rest))])
