"""Plays a search for the best blend on recorded predictions, which takes a millisecond and not a diagnosis."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from benchmarks.portfolio.record import Record
from trynext.advice.search.blending import MOST_MEMBERS, stacking_weights

# A smaller error rests on a handful of rows, so a ratio to it is mostly chance.
LEAST_ERROR = 0.004


@dataclass(frozen=True)
class Plan:
    """The models to screen, and on how many folds. The best `leaders` and the blend's members go on to more folds."""

    models: tuple[str, ...]
    screening_folds: int = 2
    leaders: int = 2
    confirming_folds: int = 5
    members: int = MOST_MEMBERS


class Replay:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.names = [name for name, parts in record.predictions.items() if all(np.isfinite(p).all() for p in parts)]
        self.outputs = [np.array([record.predictions[name][part] for name in self.names]) for part in range(6)]
        truths = [np.eye(record.classes)[each] if record.classes else each[:, None] for each in record.truth]
        residuals = [(each - truth).reshape(len(each), -1) for each, truth in zip(self.outputs, truths, strict=True)]
        self.grams = np.array([each @ each.T for each in residuals[:-1]])
        self.errors = np.array([[self.error(part, each) for each in self.outputs[part]] for part in range(5)])
        self.seconds = np.array([record.seconds[name] for name in self.names])
        self.blend_error = cache(self.blend_error)

    @classmethod
    def of_folder(cls, folder: Path, rows: int) -> list["Replay"]:
        records = [Record(**pickle.loads(file.read_bytes())) for file in sorted(folder.glob(f"*-{rows}.pickle"))]
        return [cls(record) for record in records if record.menu_error >= LEAST_ERROR]

    def error(self, part: int, predicted: np.ndarray) -> float:
        """One minus R², ROC AUC or accuracy, as a diagnosis scores by default."""
        truth = self.record.truth[part]
        if self.record.classes == 2:
            ranks, positives = rankdata(predicted[:, 1]), truth.sum()
            return 1 - (ranks[truth == 1].mean() - (positives + 1) / 2) / (len(truth) - positives)
        if self.record.classes:
            return np.mean(predicted.argmax(axis=1) != truth)
        return np.mean((predicted[:, 0] - truth) ** 2) / truth.var()

    def weights(self, models: Sequence[int], folds: int, members: int) -> np.ndarray:
        gram = self.grams[-folds:].sum(axis=0)[np.ix_(models, models)]
        return stacking_weights(gram, sum(map(len, self.record.truth[5 - folds : 5])), members)

    def blend_error(self, models: tuple[int, ...], folds: int, members: int) -> float:
        """On the rows that no fold held."""
        return self.error(-1, np.tensordot(self.weights(models, folds, members), self.outputs[-1][list(models)], 1))

    def play(self, plan: Plan) -> tuple[float, float]:
        """The log of the blend's error over the ordinary menu's, and the CPU seconds that finding it takes."""
        screened = np.array([self.names.index(name) for name in plan.models if name in self.names])
        best = screened[np.argsort(self.errors[-plan.screening_folds :, screened].mean(axis=0))[: plan.leaders]]
        confirmed = np.union1d(best, screened[self.weights(screened, plan.screening_folds, plan.members) > 0])
        seconds = plan.screening_folds * self.seconds[screened].sum()
        seconds += (plan.confirming_folds - plan.screening_folds) * self.seconds[confirmed].sum()
        error = self.blend_error(tuple(confirmed), plan.confirming_folds, plan.members)
        # No one table may outweigh the others.
        return np.log(np.clip(error / self.record.menu_error, 0.5, 2)), seconds
