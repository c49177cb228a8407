"""Names the columns that a model leans on in its training rows, and that do not hold up on new ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from trynext.analyses.explain.importance import MATERIAL, ModelAndRows, measure
from trynext.pipelines.parts import Estimator
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.problem import UNITS, Problem
from trynext.problem.stats.estimate import Estimate

COLUMNS = ["column", "train_loss", "loss", "low", "high"]
# A model overfits if its error on training rows is clearly lower, and by this share of its error on new rows.
_GAP = 0.2
# For a model with hardly any error, the gap must also be this share of what all columns together are worth.
_GAP_OF_SIGNAL = 0.03
# A column does not hold up if on new rows it is worth under this share of what it is on training rows, and surely
# under twice that share.
_HOLDS = 0.25
# Its worth on training rows must exceed that on new rows by this share of the gap.
_MATERIAL = 0.03


def metric_of(problem: Problem, model: Estimator) -> Metric:
    """The Brier score if there are probabilities, since accuracy and ROC AUC stay perfect on memorized rows."""
    smooth = problem.task == "classification" and hasattr(model, "predict_proba")
    return metric_for("neg_brier_score", problem.target) if smooth else problem.metric


def not_holding_up(
    held_out: Sequence[ModelAndRows], training_rows: Sequence[np.ndarray], losses: Mapping[int, Estimate], size: int
) -> pd.DataFrame:
    """Permutation importance on about `size` training rows against that on as many new ones, largest gap first."""
    problem = held_out[0].problem
    metric = metric_of(problem, held_out[0].model)
    rng, each = np.random.default_rng(problem.seed), -(-size // len(held_out))
    seen, new = [], []
    for sample, trained_on in zip(held_out, training_rows, strict=True):
        rows = np.sort(rng.permutation(trained_on)[:each])
        seen.append(ModelAndRows(problem, sample.model, rows, rng.permutation(len(rows)) % UNITS))
        at = np.sort(rng.permutation(len(sample.rows))[:each])
        new.append(ModelAndRows(problem, sample.model, sample.rows[at], sample.units[at]))
    (train, blind), (test,) = measure(seen, [(), tuple(losses)], metric), measure(new, [()], metric)
    gap = (train - test).estimate()
    least = max(_GAP * abs(test.value - (metric.best or 0)), _GAP_OF_SIGNAL * (train - blind).value)
    if gap.low <= 0 or gap.value < least:
        return pd.DataFrame(columns=COLUMNS)
    # A column that clearly matters on new rows holds up, whatever more the model makes of it in training.
    least = MATERIAL * max(loss.value for loss in losses.values())
    places = [place for place, loss in losses.items() if loss.low <= 0 or loss.value < least]
    if not places:
        return pd.DataFrame(columns=COLUMNS)
    lines, sets = [], [(place,) for place in places]
    for place, on_seen, on_new in zip(places, *(measure(side, sets, metric) for side in (seen, new)), strict=True):
        leaned, held = (train - on_seen).estimate(), (test - on_new).estimate()
        fails = held.value < _HOLDS * leaned.value and held.high < 2 * _HOLDS * leaned.value
        if fails and leaned.low > max(held.high, 0) and leaned.value - held.value >= _MATERIAL * gap.value:
            lines.append((problem.columns[place], leaned.value, held.value, held.low, held.high))
    return pd.DataFrame(sorted(lines, key=lambda line: line[2] - line[1]), columns=COLUMNS)
