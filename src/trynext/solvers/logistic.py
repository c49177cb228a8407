"""Logistic regression from sums over rows: the log loss, its gradient and its Hessian.

`theta` has a row of weights for each class, with the intercept last. Two classes have a single row, for the second.
`codes` are positions among the classes. The sums hold no penalty.
"""

from collections.abc import Callable

import numpy as np

from trynext.solvers.linear import margins

# The margins of this many rows, for a few dozen models, stay in the processor's cache.
_BLOCK_ROWS = 2_048
# A fit that starts near its optimum takes under ten steps.
MAX_STEPS = 40
# A cost that rises by less than this share has only been rounded.
_ROUNDING = 1e-13

Sums = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def chances(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From margins, the probabilities in the same shape, and the log of what they were divided by to sum to 1."""
    if values.shape[-2] == 1:
        small = np.exp(-np.abs(values))
        total = 1 + small
        # `small` is at most 1, so the maximum picks 1 where the margin is positive, and is faster than `where`.
        return np.maximum(small, values > 0) / total, (np.log(total) + np.maximum(values, 0))[..., 0, :]
    top = values.max(axis=-2, keepdims=True)
    raised = np.exp(values - top)
    total = raised.sum(axis=-2, keepdims=True)
    return raised / total, (np.log(total) + top)[..., 0, :]


def loss_and_gradient(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, thetas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sum of the log loss, and its gradient, at each of a stack of `thetas`."""
    models, outputs, width = thetas.shape
    classes = np.arange(outputs)[:, None] + (outputs == 1)
    loss, gradient = np.zeros(models), np.zeros((models * outputs, width))
    for block in _blocks(len(X)):
        values, truth = margins(X[block], thetas), (codes[block] == classes) * weights[block]
        misses, normalizers = chances(values)
        loss += normalizers @ weights[block] - values.reshape(models, -1) @ truth.ravel()
        misses *= weights[block]
        misses -= truth
        gradient[:, :-1] += misses.reshape(len(gradient), -1) @ X[block]
        gradient[:, -1] += misses.sum(axis=-1).ravel()
    return loss, gradient.reshape(thetas.shape)


def hessian(X: np.ndarray, weights: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """The Hessian of that sum, for `theta.ravel()`."""
    outputs, width = theta.shape
    total = np.zeros((theta.size, theta.size))
    for block in _blocks(len(X)):
        probabilities, _ = chances(margins(X[block], theta))
        rows = np.concatenate([X[block], np.ones((probabilities.shape[1], 1))], axis=1)
        if outputs == 1:
            rows *= np.sqrt(weights[block] * probabilities[0] * (1 - probabilities[0]))[:, None]
            total += rows.T @ rows
            continue
        rows *= np.sqrt(weights[block])[:, None]
        by_class = (probabilities.T[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)
        total -= by_class.T @ by_class
        each = np.arange(outputs)
        total.reshape(outputs, width, outputs, width)[each, :, each] += (by_class.T @ rows).reshape(-1, width, width)
    return total


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]


def penalty(strength: float, shape: tuple[int, ...]) -> np.ndarray:
    """For each of `theta.ravel()`, its factor in the penalty ½ Σ factor × weight². Intercepts go free."""
    factors = np.full(shape, float(strength))
    factors[:, -1] = 0
    return factors.ravel()


def curvature(summed_hessian: np.ndarray, strength: float, shape: tuple[int, ...]) -> np.ndarray:
    """The matrix of a Newton step: the Hessian with the penalty, made invertible."""
    matrix = summed_hessian + np.diag(penalty(strength, shape))
    outputs, width = shape
    if outputs > 1:
        # Adding one number to every intercept changes no probability, so that direction has no curvature of its own.
        intercepts = matrix[width - 1 :: width, width - 1 :: width]
        intercepts += intercepts.trace() / outputs**2
    return matrix


def minimize(
    sums: Sums, starts: np.ndarray, inverses: np.ndarray, penalties: np.ndarray, slope: float, gap: float
) -> np.ndarray:
    """Newton steps for a stack of models at once, each correcting its inverse Hessian as BFGS does.

    `sums` gives the loss and the gradient of a stack, and is told the places of its models among `starts`. A weight
    whose row and column of `inverses` are zero stays where it starts. A model is done when no slope is above `slope`
    and its cost is within `gap` of the least. Those that do not get there come back as NaN.
    """

    def evaluate(points: np.ndarray, models: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loss, gradient = sums(points.reshape(-1, *starts.shape[1:]), models)
        pull = penalties[models] * points
        return loss + (pull * points).sum(axis=1) / 2, (gradient.reshape(points.shape) + pull) * free[models]

    points, inverses = starts.reshape(len(starts), -1).copy(), inverses.copy()
    free, active = inverses.diagonal(axis1=1, axis2=2) > 0, np.arange(len(points))
    costs, gradients = evaluate(points, active)
    lengths, solved = np.ones(len(points)), np.full(points.shape, np.nan)
    for _ in range(MAX_STEPS):
        steps = -(inverses[active] @ gradients[active, :, None])[..., 0]
        gaps = -(steps * gradients[active]).sum(axis=1) / 2
        done = (gaps <= gap) & (np.abs(gradients[active]).max(axis=1) <= slope)
        solved[active[done]] = points[active[done]] + steps[done]
        active, steps = active[~done], steps[~done] * lengths[active[~done], None]
        if not len(active):
            break
        new_costs, new_gradients = evaluate(points[active] + steps, active)
        for model, step, cost, gradient in zip(active, steps, new_costs, new_gradients, strict=True):
            _correct(inverses[model], step, gradient - gradients[model])
            if cost <= costs[model] * (1 + _ROUNDING):
                points[model], costs[model], gradients[model], lengths[model] = points[model] + step, cost, gradient, 1
            else:
                lengths[model] /= 2
    return solved.reshape(starts.shape)


def _correct(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """The BFGS update, in place: afterwards the inverse maps this change of the gradient to this step."""
    bend = step @ change
    if bend > 0:
        guess = inverse @ change
        other = ((bend + change @ guess) / (2 * bend) * step - guess) / bend
        inverse += np.column_stack([step, other]) @ np.array([other, step])
