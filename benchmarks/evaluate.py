"""Does `evaluate` name a planted fault, leave sound models alone, and give steps whose gains hold?

The columns are those of real tables. The labels are drawn from a boosted model of each, so that this model is the best
there is, a fault's cost is known, and a step's true gain can be measured on as many fresh labels as needed.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn import metrics

import trynext
from benchmarks.data import LARGE, arguments, table
from trynext.problem.target import detect_task

ROWS = 3_000
FRESH_ROWS = 40_000
SCORES = {
    "roc_auc": metrics.roc_auc_score,
    "log_loss": lambda y, p: -metrics.log_loss(y, p),
    "accuracy": lambda y, p: np.mean(y == (p > 0.5)),
    "r2": metrics.r2_score,
}
GAPS = {"high_variance": 1, "data_mismatch": 2, "dev_overfit": 3}


class Fault(NamedTuple):
    """`scores` are log-odds or numbers. A first step of one of the `kinds`, which blames `column`, names the fault."""

    name: str
    scores: np.ndarray
    scoring: str
    kinds: tuple[str, ...]
    column: Any = None


class World:
    def __init__(self, data: Path, name: str, seed: int, resampled: bool = False) -> None:
        self.resampled = resampled
        X, y = table(data, name)
        self.rng, self.classify = np.random.default_rng(seed), detect_task(y) == "classification"
        order = self.rng.permutation(np.flatnonzero(~X.duplicated()))
        self.X, y = X.iloc[order].reset_index(drop=True), y.iloc[order].to_numpy()
        self.real = 1 * (y == pd.Series(y).value_counts().index[-1]) if self.classify else y
        # The model is fitted on the last rows, and the first are evaluated.
        self.size = min(ROWS, len(y) // 2)
        fitted = slice(self.size, self.size + 10_000)
        self.model = trynext.model("boosting", n_estimators=60, num_leaves=12, n_jobs=1)
        self.model.fit(self.X[fitted], self.real[fitted])
        self.sound = self.scores(self.X)
        self.noise = float(np.std((self.real - self.sound)[: self.size]))
        self.scoring = "roc_auc" if self.classify else "r2"

    def scores(self, X: pd.DataFrame) -> np.ndarray:
        return logit(self.model.predict_proba(X)[:, 1]) if self.classify else self.model.predict(X)

    def output(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores) if self.classify else scores

    def labels(self, rows: np.ndarray) -> np.ndarray:
        if self.classify:
            return 1 * (self.rng.random(len(rows)) < expit(self.sound[rows]))
        return self.sound[rows] + self.noise * self.rng.normal(size=len(rows))

    def faults(self) -> Iterator[Fault]:
        sound, X = self.sound, self.X
        if self.classify:
            yield Fault("overconfidence", 2.5 * sound, "log_loss", ("recalibrate",))
            yield Fault("wrong threshold", sound + 3, "accuracy", ("move_threshold", "adjust_priors"))
        numbers = X.select_dtypes("number").columns
        blind = {name: X.head(500).assign(**{name: X[name].median()}) for name in numbers}
        used = max(numbers, key=lambda name: np.std(self.scores(blind[name]) - sound[:500]))
        ignoring = self.scores(X.assign(**{used: X[used].median()}))
        yield Fault("ignored column", ignoring, self.scoring, ("correcting_model",), used)
        column = self.rng.choice([name for name in numbers if (X[name] > X[name].quantile(0.8)).mean() > 0.15])
        mirrored = np.where(X[column] > X[column].quantile(0.8), 2 * sound.mean() - sound, sound)
        yield Fault("bad slice", mirrored, self.scoring, ("correcting_model",), column)


def with_steps(world: World, fault: Fault) -> dict[str, Any]:
    seen, fresh = np.arange(world.size), world.rng.integers(world.size, len(world.X), FRESH_ROWS)
    if world.resampled:
        seen = world.rng.integers(world.size, len(world.X), world.size)
    given, y = world.output(fault.scores), world.labels(fresh)
    result = trynext.evaluate(given[seen], world.X.iloc[seen], world.labels(seen), scoring=fault.scoring)
    score = SCORES[fault.scoring]
    before = score(y, given[fresh])
    cost = score(y, world.output(world.sound[fresh])) - before
    steps = [step for step in result.steps if step.scoring == result.predicted.data.metric.plain_label]
    gains = [score(y, step.apply(given[fresh], world.X.iloc[fresh]).astype(float)) - before for step in steps]
    named = bool(steps) and steps[0].kind in fault.kinds and str(fault.column or "") in steps[0].title
    if fault.name == "bad slice":
        named |= any(each.kind == "weak_slice" and fault.column in each.columns for each in result.findings)
    covered = sum(step.gain.low <= gain <= step.gain.high for step, gain in zip(steps, gains, strict=True))
    return {"named": named, "steps": len(steps), "covered": covered, "recovered": gains[0] / cost if gains else 0.0}


def cases(world: World) -> Iterator[tuple[str, dict[str, Any]]]:
    for fault in world.faults():
        yield fault.name, with_steps(world, fault)
    seen = np.arange(world.size)
    X, y, sound = world.X.iloc[seen], world.labels(seen), world.output(world.sound[seen])
    for name, labels in (("sound", y), ("sound, real labels", world.real[seen])):
        yield name, {"any step": bool(trynext.evaluate(sound, X, labels).steps)}
    if world.classify:
        flipped = trynext.evaluate(sound, X, np.where(world.rng.random(len(y)) < 0.1, 1 - y, y))
        yield "flipped labels", {"named": any(each.kind == "label_noise" for each in flipped.findings)}
    # From one split on, a third of the rows get the prediction of another row.
    place = seen % 4
    split = np.array(["train", "train-dev", "dev", "test"])[place]
    worse = np.where(world.rng.random(len(y)) < 1 / 3, world.rng.permutation(sound), sound)
    human = SCORES[world.scoring](y, sound)
    for verdict, start in {"high_bias": 0, **GAPS}.items():
        found = trynext.evaluate(np.where(place >= start, worse, sound), None, y, split=split, human=human)
        yield f"gap: {verdict}", {"named": found.verdict == verdict}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=LARGE)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--resampled", action="store_true", help="draw the evaluated rows as the fresh ones are drawn")
    given, rows = parser.parse_args(), []
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        for name in given.tables:
            for case, found in cases(World(given.data, name, seed, given.resampled)):
                rows.append({"table": name, "case": case, **found})
                print(rows[-1], flush=True)
    results = pd.DataFrame(rows).drop(columns="table").set_index("case").astype(float)
    by_case = results.groupby("case", sort=False)
    print(by_case[["named", "any step", "recovered"]].mean().assign(cases=by_case.size()).round(2).to_string())
    print(f"{results['covered'].sum():.0f} of {results['steps'].sum():.0f} steps' intervals hold the true gain.")


if __name__ == "__main__":
    main()
