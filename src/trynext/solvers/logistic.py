"""Logistic regression from sums over rows: the log loss, its derivatives, and Newton's method.

`theta` has a row of weights for each class, with the intercept last. Two classes have a single row, for the second.
A margin is θ·x, and margins are indexed by [model,] output and row. `codes` are positions among the classes.
"""

from collections.abc import Callable, Sequence

import numpy as np

# The margins of this many rows, for a few dozen models, stay in the processor's cache.
_BLOCK_ROWS = 2_048
# With more classes than this, a block has fewer rows.
_OUTPUTS_A_BLOCK = 64
# With fewer rows than this on its left, a matrix product takes longer than one product for each row.
_FEW_VECTORS = 3
# A fit that starts near its optimum takes under ten steps.
MAX_STEPS = 40
# A cost that rises by less than this share has only been rounded.
_ROUNDING = 1e-12
# Beyond this margin, the sigmoid rounds to 1 and log(1 + exp(margin)) to the margin.
_CERTAIN = 40.0


def probabilities_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sigmoid or softmax of these margins, in the same shape, and each row's log-sum-exp."""
    if values.shape[-2] == 1:
        raised = np.exp(np.minimum(values, _CERTAIN))
        total = 1 + raised
        raised /= total
        return raised, np.maximum(np.log(total, out=total), values, out=total)[..., 0, :]
    top = values.max(axis=-2, keepdims=True)
    raised = values - top
    total = np.exp(raised, out=raised).sum(axis=-2, keepdims=True)
    raised *= 1 / total
    return raised, (np.log(total) + top)[..., 0, :]


def one_hot(codes: np.ndarray, outputs: int) -> np.ndarray:
    """For each output and row, whether the row is of that output's class."""
    return codes == np.arange(outputs)[:, None] + (outputs == 1)


def loss_and_residuals(
    values: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The log loss of these margins, summed over the rows, and its gradient by each: weight × (probability − truth).

    `truth` is one-hot. The gradient by a column's weight is the sum of the residuals times that column.
    """
    residuals, normalizers = probabilities_of(values)
    if weights is not None:
        residuals *= weights
        truth = truth * weights
    residuals -= truth
    total = normalizers.sum(axis=-1) if weights is None else normalizers @ weights
    return np.subtract(total, values.reshape(*values.shape[:-2], -1) @ truth.ravel(), dtype=float), residuals


def loss_and_gradient(
    X: np.ndarray, codes: np.ndarray, weights: np.ndarray, thetas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sum of the log loss, and its gradient, at each of a stack of `thetas`."""
    models, outputs, width = thetas.shape
    loss, gradient = np.zeros(models), np.zeros((models * outputs, width))
    for block in blocks(len(X), _BLOCK_ROWS // (1 + outputs // _OUTPUTS_A_BLOCK)):
        part, residuals = loss_and_residuals(margins(X[block], thetas), one_hot(codes[block], outputs), weights[block])
        loss += part
        gradient[:, :-1] += _product(residuals.reshape(len(gradient), -1), X[block])
        gradient[:, -1] += residuals.sum(axis=-1).ravel()
    return loss, gradient.reshape(thetas.shape)


def hessian(X: np.ndarray, weights: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """The Hessian of that sum, for `theta.ravel()`."""
    outputs, width = theta.shape
    total = np.zeros((theta.size, theta.size))
    for block in blocks(len(X), _BLOCK_ROWS):
        probabilities, _ = probabilities_of(margins(X[block], theta))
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


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    by_vector = len(left) < _FEW_VECTORS and isinstance(right, np.ndarray)
    return (left[:, None] @ right)[:, 0] if by_vector else left @ right


def blocks(rows: int, size: int) -> list[slice]:
    """As scikit-learn's `gen_batches`, whose check of its arguments takes longer than the work on a small block."""
    return [slice(start, start + size) for start in range(0, rows, size)]


def penalty(strength: float, shape: tuple[int, ...]) -> np.ndarray:
    """For each of `theta.ravel()`, its factor in the penalty ½ Σ factor × weight². Intercepts are not penalized."""
    factors = np.full(shape, float(strength))
    factors[:, -1] = 0
    return factors.ravel()


def curvature(summed_hessian: np.ndarray, penalties: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The matrix of a Newton step: the Hessian with the penalty, made invertible."""
    matrix = summed_hessian + np.diag(penalties)
    outputs, width = shape
    if outputs > 1:
        # Adding one number to every intercept changes no probability, so that direction has no curvature of its own.
        intercepts = matrix[width - 1 :: width, width - 1 :: width]
        intercepts += intercepts.trace() / outputs**2
    return matrix


def inverse_curvature(summed_hessian: np.ndarray, penalties: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A pseudo-inverse, so that no step is taken in the flat directions that collinear columns leave."""
    matrix = curvature(summed_hessian, penalties, shape)
    sizes = np.sqrt(np.maximum(matrix.diagonal(), np.finfo(float).eps))
    return np.linalg.pinv(matrix / np.outer(sizes, sizes), _ROUNDING, hermitian=True) / np.outer(sizes, sizes)


def minimize(
    sums: Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]],
    starts: np.ndarray,
    penalties: np.ndarray,
    gap: float | np.ndarray,
    slope: float = np.inf,
    inverses: np.ndarray | None = None,
) -> np.ndarray:
    """Newton's method for a stack of models at once. A step that raises the cost is halved and tried again.

    `sums(thetas, models)` gives the losses, gradients and Hessians of the models at those places among `starts`.
    If first `inverses` of the Hessians are given, BFGS updates them instead, and `sums` gives no Hessians. A weight
    whose row and column of `inverses` are zero stays where it starts.

    A model is done when its cost is within `gap` of the minimum and no part of its gradient is above `slope`. One that
    does not get there comes back as NaN.
    """
    shape, exact = starts.shape[1:], inverses is None
    points = starts.reshape(len(starts), -1).copy()
    inverses = np.tile(np.eye(points.shape[1]), (len(points), 1, 1)) if inverses is None else inverses.copy()
    free, active = inverses.diagonal(axis1=1, axis2=2) > 0, np.arange(len(points))
    costs, gradients = np.full(len(points), np.inf), np.full(points.shape, np.nan)
    steps, lengths, solved = np.zeros(points.shape), np.ones(len(points)), np.full(points.shape, np.nan)
    for _ in range(MAX_STEPS):
        tried = points[active] + steps
        losses, loss_gradients, *hessians = sums(tried.reshape(-1, *shape), active)
        penalty_gradients = penalties[active] * tried
        new_costs = losses + (penalty_gradients * tried).sum(axis=1) / 2
        new_gradients = (loss_gradients.reshape(tried.shape) + penalty_gradients) * free[active]
        for place, model in enumerate(active):
            if not exact:
                _bfgs_update(inverses[model], steps[place], new_gradients[place] - gradients[model])
            if not new_costs[place] <= costs[model] * (1 + _ROUNDING):
                lengths[model] /= 2
                continue
            points[model], costs[model], gradients[model] = tried[place], new_costs[place], new_gradients[place]
            lengths[model] = 1
            if exact:
                inverses[model] = inverse_curvature(hessians[0][place], penalties[model], shape)
        steps = -(inverses[active] @ gradients[active, :, None])[..., 0]
        # Half the squared Newton decrement estimates how far the cost is above its minimum.
        near = -(steps * gradients[active]).sum(axis=1) / 2 <= np.broadcast_to(gap, len(points))[active]
        done = near & (np.abs(gradients[active]).max(axis=1) <= slope)
        solved[active[done]] = points[active[done]] + steps[done]
        going = ~done & np.isfinite(costs[active])
        active, steps = active[going], steps[going] * lengths[active[going], None]
        if not len(active):
            break
    return solved.reshape(starts.shape)


def _bfgs_update(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """In place. Afterwards the inverse Hessian maps this change of the gradient to this step."""
    along_step = step @ change
    if along_step > 0:
        guess = inverse @ change
        other = ((along_step + change @ guess) / (2 * along_step) * step - guess) / along_step
        inverse += np.column_stack([step, other]) @ np.array([other, step])


def margins(X: np.ndarray, thetas: np.ndarray) -> np.ndarray:
    """Each of `thetas` ends in its intercept. In the result, the rows of `X` take the place of the weights."""
    flat = thetas.reshape(-1, thetas.shape[-1])
    values = _product(flat[:, :-1], X.T)
    values += flat[:, -1:]
    return values.reshape(*thetas.shape[:-1], len(X))
