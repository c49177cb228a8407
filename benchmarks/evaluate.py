"""Does `evaluate` name a planted fault, leave sound models alone, and give steps whose gains hold?

The columns are those of real tables and texts. The labels are drawn from a model of each, so that this model is the
best there is, a fault's cost is known, and a step's true gain can be worked out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import trynext
from benchmarks.data import LARGE, arguments, table
from benchmarks.pretrained import labelled
from benchmarks.tables import TO_PLANT_IN
from trynext.pipelines.parts import seeded
from trynext.problem.target import detect_task

TUNING = [
    *LARGE,
    *("AER/HealthInsurance", "DAAG/nassCDS", "Ecdat/HI", "modeldata/lending_club", "stevedata/TV16"),
    *("AER/CPS1988", "Ecdat/VietNamI", "modeldata/deliveries", "sms_spam", "trump_tweets"),
]
# The tables are unseen. The texts have been used in tuning.
HELD_OUT = [*TO_PLANT_IN, "review_sentences", "mails"]
TEXTS = ["sms_spam", "trump_tweets", "review_sentences", "mails"]
ROWS = 3_000
POPULATION = 20_000
CHARACTERS = 500
IGNORED_WORDS = 10
FLIPPED = 0.1
# A test that seldom raises a false alarm finds a gap 95% of the time only if it is this many standard errors.
PLAIN_GAP = 4
SCORES = {
    "roc_auc": metrics.roc_auc_score,
    "log_loss": lambda y, p, **weights: -metrics.log_loss(y, p, **weights),
    "accuracy": lambda y, p, **weights: metrics.accuracy_score(y, p > 0.5, **weights),
    "r2": metrics.r2_score,
}
REAL_MODELS = {"linear": {}, "boosting": {"n_jobs": 1}, "forest": {}, "bayes": {}, "tree": {"min_samples_leaf": 5}}
GAPS = {"high_bias": 0, "high_variance": 1, "data_mismatch": 2, "dev_overfit": 3}


class Fault(NamedTuple):
    """`scores` are log-odds or numbers. A first step of one of the `kinds` that blames a culprit names the fault."""

    name: str
    scores: np.ndarray
    scoring: str
    kinds: tuple[str, ...]
    culprits: tuple[str, ...] = ()

    def is_named_by(self, kind: str, title: str) -> bool:
        blamed = title.partition(" misreads ")[2]
        found = (re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", blamed) for name in self.culprits)
        return kind in self.kinds and (not self.culprits or any(found))


@dataclass
class World:
    """The `sound` model was fitted on rows after the first `size`. `ignoring` and `slice` each come with culprits."""

    X: pd.DataFrame
    real: np.ndarray
    classify: bool
    size: int
    sound: np.ndarray
    ignoring: tuple[np.ndarray, tuple[str, ...]]
    slice: tuple[np.ndarray, tuple[str, ...]]

    @property
    def scoring(self) -> str:
        return "roc_auc" if self.classify else "r2"

    @property
    def noise(self) -> float:
        return float(np.std((self.real - self.sound)[: self.size]))

    def output(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores) if self.classify else scores

    def labels(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.classify:
            return 1 * (rng.random(len(rows)) < expit(self.sound[rows]))
        return self.sound[rows] + self.noise * rng.normal(size=len(rows))

    def expected_score(self, scoring: str, rows: np.ndarray, predictions: np.ndarray) -> float:
        """The score on endless labels. Each row stands for two, whose targets have the labels' mean and variance."""
        sound = self.sound[rows]
        if self.classify:
            y, weights = np.repeat([0, 1], len(rows)), expit(np.append(-sound, sound))
        else:
            y, weights = np.append(sound - self.noise, sound + self.noise), None
        return SCORES[scoring](y, np.tile(predictions, 2), sample_weight=weights)

    def faults(self) -> Iterator[Fault]:
        sound = self.sound
        if self.classify:
            yield Fault("overconfidence", 2.5 * sound, "log_loss", ("recalibrate",))
            yield Fault("wrong threshold", sound + 3, "accuracy", ("move_threshold", "adjust_priors"))
        yield Fault("ignored column", self.ignoring[0], self.scoring, ("correcting_model",), self.ignoring[1])
        mirrored = np.where(self.slice[0], 2 * sound.mean() - sound, sound)
        yield Fault("bad slice", mirrored, self.scoring, ("correcting_model",), self.slice[1])


def planted(data: Path, name: str, seed: int) -> World:
    if name in TEXTS:
        texts, y = labelled(name, data, data)
        X, y = pd.DataFrame({"text": [text[:CHARACTERS] for text in texts]}), pd.Series(list(y))
    else:
        X, y = table(data, name)
    rng, classify = np.random.default_rng(seed), detect_task(y) == "classification"
    order = rng.permutation(np.flatnonzero(~X.duplicated()))[:POPULATION]
    X, y = X.iloc[order].reset_index(drop=True), y.iloc[order].to_numpy()
    real = 1 * (y == pd.Series(y).value_counts().index[-1]) if classify else y
    size = min(ROWS, len(y) // 2)
    plant = _in_texts if name in TEXTS else _in_table
    return World(X, real, classify, size, *plant(X, real, slice(size, size + 10_000), classify, rng))


def _in_table(X: pd.DataFrame, y: np.ndarray, fitted: slice, classify: bool, rng: np.random.Generator) -> Any:
    """The column that is ignored is the most used. The slice is the top fifth of a random column."""
    model = trynext.model("boosting", n_estimators=60, num_leaves=12, n_jobs=1).fit(X[fitted], y[fitted])

    def scores(rows: pd.DataFrame) -> np.ndarray:
        return logit(model.predict_proba(rows)[:, 1]) if classify else model.predict(rows)

    def blind(name: str, rows: int | None = None) -> np.ndarray:
        blinded = X[:rows].copy()
        blinded[name] = X[name].median()
        return scores(blinded)

    sound, numbers = scores(X), X.select_dtypes("number").columns
    used = max(numbers, key=lambda name: np.std(blind(name, 500) - sound[:500]))
    column = rng.choice([name for name in numbers if (X[name] > X[name].quantile(0.8)).mean() > 0.15])
    inside = (X[column] > X[column].quantile(0.8)).to_numpy()
    return sound, (blind(used), (used,)), (inside, (str(column),))


def _in_texts(X: pd.DataFrame, y: np.ndarray, fitted: slice, _: bool, rng: np.random.Generator) -> Any:
    """A text's columns are its words. The most used are ignored, and the slice has one that is in about a fifth."""
    vectorizer = TfidfVectorizer(min_df=3).fit(X["text"][fitted])
    bags, words = vectorizer.transform(X["text"]), vectorizer.get_feature_names_out()
    # Heavy rows weaken the penalty, whose name differs between releases of scikit-learn.
    model = LogisticRegression(max_iter=1_000).fit(bags[fitted], y[fitted], np.full(len(y[fitted]), 10))
    sound, weights = model.decision_function(bags), model.coef_[0]
    used = np.argsort(-(weights**2) * np.ravel(bags.power(2).mean(axis=0)))[:IGNORED_WORDS]
    word = rng.choice(np.argsort(np.abs(np.ravel((bags > 0).mean(axis=0)) - 0.2))[:5])
    ignoring = sound - bags[:, used] @ weights[used], tuple(f'"{each}"' for each in words[used])
    return sound, ignoring, (bags[:, word].toarray().ravel() > 0, (f'"{words[word]}"',))


def with_steps(world: World, fault: Fault, rng: np.random.Generator) -> dict[str, Any]:
    """The evaluated rows are drawn with replacement, so the true gain is that on all rows, with endless labels."""
    population, given = np.arange(len(world.X)), world.output(fault.scores)
    seen = rng.choice(population, world.size)
    result = trynext.evaluate(given[seen], world.X.iloc[seen], world.labels(seen, rng), scoring=fault.scoring, n_jobs=1)

    def score(predictions: np.ndarray) -> float:
        return world.expected_score(fault.scoring, population, predictions)

    before = score(given)
    cost = score(world.output(world.sound)) - before
    steps = [step for step in result.steps if step.scoring == result.predicted.data.metric.plain_label]
    gains = [score(step.apply(given, world.X).astype(float)) - before for step in steps]
    named = bool(steps) and fault.is_named_by(steps[0].kind, steps[0].title.partition(" (or ")[0])
    if fault.name == "bad slice":
        slices = (each for each in result.findings if each.kind == "weak_slice")
        named |= any(fault.culprits[0] in (each.summary if "text" in world.X else each.columns) for each in slices)
    return {
        "named": named,
        # Also as a column that would explain nearly as much, by a later step, or by one that gains only in log loss.
        "mentioned": named or any(fault.is_named_by(step.kind, step.title) for step in result.steps),
        "recovered": gains[0] / cost if gains else 0.0,
        "label noise": _finds_noise(result),
        "cost": cost,
        "steps": len(steps),
        "below": sum(gain < step.gain.low for step, gain in zip(steps, gains, strict=True)),
        "above": sum(gain > step.gain.high for step, gain in zip(steps, gains, strict=True)),
        "titles": [f"{step.title}: {step.gain}, truly {gain:.4f}" for step, gain in zip(steps, gains, strict=True)],
    }


def with_real_models(world: World, rng: np.random.Generator) -> Iterator[tuple[str, dict[str, Any]]]:
    """Models of the real labels, which are seldom calibrated, judged on those labels with and without flips."""
    X, y, fitted = world.X[: world.size], world.real[: world.size], slice(world.size, 2 * world.size)
    flipped = np.where(rng.random(len(y)) < FLIPPED, 1 - y, y)
    for name, settings in REAL_MODELS.items():
        model = seeded(trynext.model(name, **settings), 0).fit(world.X[fitted], world.real[fitted])
        given = model.predict_proba(X)[:, 1]
        for case, labels in ((f"real labels, {name}", y), (f"real labels flipped, {name}", flipped)):
            yield case, {"label noise": _finds_noise(trynext.evaluate(given, X, labels, n_jobs=1))}


def cases(world: World, seed: list[int], parts: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    if "steps" in parts:
        for place, fault in enumerate(world.faults()):
            yield fault.name, with_steps(world, fault, np.random.default_rng([*seed, place]))
    seen, rng = np.arange(world.size), np.random.default_rng([*seed, 9])
    X, y, sound = world.X.iloc[seen], world.labels(seen, rng), world.output(world.sound[seen])
    flipped = np.where(rng.random(len(y)) < FLIPPED, 1 - y, y)
    for name, labels in (("sound", y), ("sound, real labels", world.real[seen])) * ("sound" in parts):
        result = trynext.evaluate(sound, X, labels, n_jobs=1)
        yield name, {"any step": bool(result.steps), "label noise": _finds_noise(result)}
    if world.classify and "flips" in parts:
        yield "flipped labels", {"named": _finds_noise(trynext.evaluate(sound, X, flipped, n_jobs=1))}
    if world.classify and "text" not in world.X and "models" in parts:
        yield from with_real_models(world, np.random.default_rng([*seed, 10]))
    # From one split on, a third of the rows get the prediction of another row.
    place = seen % 4
    split = np.array(["train", "train-dev", "dev", "test"])[place]
    worse = np.where(rng.random(len(y)) < 1 / 3, rng.permutation(sound), sound)
    human = SCORES[world.scoring](y, sound)
    size = world.expected_score(world.scoring, seen, sound) - world.expected_score(world.scoring, seen, worse)
    for verdict, start in GAPS.items() if "gaps" in parts else ():
        found = trynext.evaluate(np.where(place >= start, worse, sound), None, y, split=split, human=human, n_jobs=1)
        gap = found.gaps.iloc[start]
        standard_error = (gap["high"] - gap["low"]) / (2 * ndtri(0.95))
        yield (
            f"gap: {verdict}",
            {"named": found.verdict == verdict, "verdict": found.verdict, "z": float(size / standard_error)},
        )


def _finds_noise(result: Any) -> bool:
    return any(each.kind == "label_noise" for each in result.findings)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the data that the method was tuned on")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--parts", nargs="+", default=["steps", "sound", "flips", "gaps"], help='or "models"')
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the planted predictions between runs")
    given, rows = parser.parse_args(), []
    plant = joblib.Memory(given.cache, verbose=0).cache(planted)
    for seed in range(given.first_seed, given.first_seed + given.seeds):
        for name in given.tables or (TUNING if given.tuning else HELD_OUT):
            # Each table gets its own random labels, or one unlucky draw would count in all of them.
            for case, found in cases(plant(given.data, name, seed), [seed, *name.encode()], given.parts):
                rows.append({"table": name, "case": case, **found})
                print(rows[-1], flush=True)
    counted = ["named", "mentioned", "any step", "label noise"]
    results = pd.DataFrame(rows).set_index("case").reindex(columns=[*counted, "recovered"])
    by_case = results.astype(float).groupby("case", sort=False)
    totals = by_case[counted].sum(min_count=1).assign(recovered=by_case["recovered"].mean(), cases=by_case.size())
    print(totals.round(2).to_string(na_rep=""))
    print(f"The first step recovers 80% in {(results['recovered'] >= 0.8).sum()} of {results['recovered'].count()}.")
    steps, below, above = (sum(row.get(name, 0) for row in rows) for name in ("steps", "below", "above"))
    print(f"{results['named'].sum():.0f} of {results['named'].count()} faults are named.")
    plain = [row["named"] for row in rows if row.get("z", 0) >= PLAIN_GAP]
    print(f"{sum(plain)} of the {len(plain)} gaps whose true size is {PLAIN_GAP} standard errors or more are named.")
    print(f"{steps - below - above} of {steps} steps' intervals hold the true gain; {below} are too high.")


if __name__ == "__main__":
    main()
