"""The cost against iterations, for one fit and for a sweep of learning rates."""

import numpy as np
import pandas as pd

from trynext.analyses.optimizer.tracing import RateSweep
from trynext.analyses.optimizer.verdict import cost_words
from trynext.display.charts import Chart, Line, Mark, Rule
from trynext.display.words import count, listing

# Values that span more than this ratio are drawn on a logarithmic axis.
_WIDE = 30
# A diverging curve is cut off at this many times the highest cost of the others, which it would otherwise flatten.
_HEADROOM = 30


def cost_chart(history: pd.DataFrame, stopped: int, reference: tuple[str, float] | None) -> Chart:
    """`stopped` is where the model's own fit ends, and `reference` names a finished fit and gives its cost."""
    history = history[np.isfinite(history["cost"])]
    steps, costs = history["iteration"].to_numpy(), history["cost"].to_numpy()
    marks: list[Mark] = [Line(steps, costs, "your optimizer"), Rule("your fit stops", x=stopped)]
    at_stop = float(np.interp(stopped, steps, costs))
    caption = f"Your fit stops after {count(stopped, 'iteration')}, near J = {cost_words(at_stop)}."
    if steps[-1] > stopped:
        caption += f" Left to run for {steps[-1]:,}, it reaches {cost_words(costs[-1])}."
    if reference:
        marks.append(Line(steps[[0, -1]], [reference[1]] * 2, reference[0], dashed=True))
        caption += f' With "{reference[0]}", J is {cost_words(reference[1])}.'
    return Chart("Cost against iterations", caption, marks, "iterations", "J", log_y=_is_wide(costs))


def sweep_chart(sweep: RateSweep) -> Chart:
    table = sweep.table.set_index("rate")
    tame = [each["cost"].max() for rate, each in sweep.histories.items() if table["judgement"][rate] != "diverging"]
    ceiling = _HEADROOM * max(tame, default=np.inf)
    marks = [
        Line(
            each["iteration"],
            each["cost"].clip(upper=ceiling),
            f"{rate:g}{' (yours)' * bool(table['yours'][rate])}: {table['judgement'][rate]}",
            dashed=table["judgement"][rate] != "right",
        )
        for rate, each in sweep.histories.items()
    ]
    caption = " ".join(
        f"{str(judgement).capitalize()}: {listing(f'{rate:g}' for rate in rates.index)}."
        for judgement, rates in table.groupby("judgement", sort=False)
    )
    wide = _is_wide(np.concatenate([line.y for line in marks]))
    return Chart("Cost at each learning rate", caption, marks, "iterations", "J", log_y=wide)


def _is_wide(costs: np.ndarray) -> bool:
    return bool(costs.min() > 0 and costs.max() > _WIDE * costs.min())
