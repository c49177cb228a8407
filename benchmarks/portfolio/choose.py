"""Chooses the portfolio greedily from the records, and tests that choice and the rules for stopping.

Each round adds the model that most lowers the error, at a price for its time. The error of a portfolio's length is
measured on tables that were left out while it was chosen.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.measure import show
from benchmarks.portfolio.replay import Plan, Replay

# Every diagnosis tries these, whatever they gain, since a person can read them.
READABLE = ("line 250", "line 25", "line 2.5", "line 0.25", "small tree")
# A second of CPU time is worth this share of the error.
PRICE = 0.004
RULES = {"screening_folds": (1, 2, 3), "leaders": (1, 2, 3), "confirming_folds": (2, 3, 5), "members": (2, 3, 4, 6)}


class Tables:
    def __init__(self, replays: Sequence[Replay]) -> None:
        self.replays = replays
        self.menu = list(dict.fromkeys(name for replay in replays for name in replay.names))
        self.results = cache(lambda plan: np.array([replay.play(plan) for replay in replays]))

    def greedy(self, tables: np.ndarray, length: int) -> list[Plan]:
        """Portfolios that each have one more model, chosen on these tables."""
        plans = [Plan(READABLE)]
        for _ in range(length):
            longer = [Plan((*plans[-1].models, name)) for name in self.menu if name not in plans[-1].models]
            plans.append(min(longer, key=lambda plan: self.results(plan)[tables].mean(axis=0) @ [1, PRICE]))
        return plans[1:]


def figures(results: np.ndarray) -> dict[str, float]:
    return {"error ÷ menu": np.exp(results[:, 0].mean()), "seconds": results[:, 1].mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=1_500)
    parser.add_argument("--length", type=int, default=8)
    given = parser.parse_args()
    tables = Tables(Replay.of_folder(given.records, given.rows))
    every = np.arange(len(tables.replays))
    left_out = np.zeros((given.length, len(every), 2))
    for train, test in KFold(5, shuffle=True, random_state=0).split(every):
        left_out[:, test] = [tables.results(plan)[test] for plan in tables.greedy(train, given.length)]
    plans = tables.greedy(every, given.length)
    show(
        {"adds": plan.models[-1], **figures(tables.results(plan)), "on tables left out": figures(each)["error ÷ menu"]}
        for plan, each in zip(plans, left_out, strict=True)
    )
    show(
        {"rule": rule, "value": value, **figures(tables.results(replace(plans[-1], **{rule: value})))}
        for rule, values in RULES.items()
        for value in values
    )


if __name__ == "__main__":
    main()
