"""Remedies that take too long for a diagnosis, and are worth it when the model is to be used."""

from collections.abc import Iterator
from itertools import product

from trynext.advice.remedies.hyperparameters import changed, with_grids
from trynext.advice.remedies.rivals import MOST_COLUMNS_FOR_A_NETWORK, best_builder
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.view import SearchView
from trynext.display.words import setting
from trynext.pipelines.boosting import has_lightgbm
from trynext.pipelines.parts import core

MANY_ROWS = 5_000


def slower_rivals(search: SearchView) -> Iterator[Remedy]:
    builder, rows = best_builder(search), search.problem.rows
    if not (builder.matrix and builder.matrix.dense_numeric):
        return
    if not builder.many_classes:
        if rows > MANY_ROWS:
            trees = {"n_estimators": 500, "learning_rate": 0.05, "num_leaves": min(rows // 150, 255)}
            yield builder.boosting(
                "Gradient boosting of large trees", "boosting of large trees", **trees, colsample_bytree=0.6
            )
        yield builder.fine_cuts(n_estimators=500, learning_rate=0.04)
    if not builder.many_classes and has_lightgbm():
        yield builder.linear_leaves(n_estimators=200, learning_rate=0.05, num_leaves=min(max(6, rows // 250), 48))
    # Each has its own seed, so that their errors differ by chance as well.
    plain = {"pieces": 3, "trees": 0, "effort": 2, "random_state": search.problem.seed + 1}
    yield builder.kernel("Kernel regression without trees", "a plain kernel model", **plain)
    finer = {"pieces": 14, "effort": 2, "random_state": search.problem.seed + 2}
    yield builder.kernel("Kernel regression with a finer distance", "a finer kernel model", **finer)
    smooth = {"pieces": 0, "trees": 0, "effort": 2, "smooth": True, "random_state": search.problem.seed + 3}
    yield builder.kernel("Smooth kernel regression without trees", "a plain smooth kernel model", **smooth)
    if rows > MANY_ROWS and builder.matrix.width <= MOST_COLUMNS_FOR_A_NETWORK:
        wide = {"hidden_layer_sizes": (128, 64), "learning_rate_init": 0.003, "alpha": 0.01, "batch_size": 256}
        yield builder.network("A large neural network", "a large network", **wide, max_iter=30)


def nearby_settings(search: SearchView) -> Iterator[Remedy]:
    """A finer grid over the two main hyperparameters together, such as C and σ, around their current values."""
    own, grid = core(search.model).get_params(), dict[str, list[float]]()
    for hyperparameter in with_grids(search)[:2]:
        value = own.get(hyperparameter.name)
        if isinstance(value, int) and all(isinstance(each, int | None) for each in hyperparameter.grid) and value > 0:
            grid[hyperparameter.name] = sorted({max(min(value, 2), round(value / 1.5)), value, round(value * 1.5)})
        elif isinstance(value, int | float) and value > 0:
            grid[hyperparameter.name] = sorted(
                {float(setting(value / 3)), value, min(hyperparameter.most, float(setting(value * 3)))}
            )
    for values in product(*grid.values()):
        if any(value != own[name] for name, value in zip(grid, values, strict=True)):
            yield changed(search, search.base_remedy(), dict(zip(grid, values, strict=True)), topic="tuning")
