"""Checks the rows to predict against the profile of the training columns, and tests whether a departure matters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from trynext.data.convert import to_plain
from trynext.data.images import only_images_in
from trynext.data.schema import Kind
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.store.profile import Profile
from trynext.tasks.predict.departures import Departure, departure, typical_values

# A file with fewer rows may be a few odd cases, so it is never refused.
MIN_ROWS = 30
# The file is judged on a uniform sample of this many rows, so the order of its rows and chunks does not matter.
SAMPLED_ROWS = 5_000
# This many rows are predicted again to test whether the model uses a column.
TRIED_ROWS = 200
# Predicting fewer rows at once can change the results by this relative error.
ROUNDING = 1e-6
# The model relies on a column if the departure moves its results by this share of their standard deviation.
RELIES = 0.25
# Of the columns that depart, this many are tested and reported, the unusable first.
MOST_COLUMNS = 20


@dataclass(frozen=True)
class Flagged:
    """A column that the model uses and that differs from training. One that `stops` makes the results worthless."""

    column: str
    kind: str
    text: str
    stops: bool


class InputCheck:
    """Collects a sample of the rows as they pass. `results_of` gives the model's result columns for a frame.

    A model that `expects_outliers` is there to score odd values, so only gaps can stop it.
    """

    def __init__(
        self,
        profile: Profile,
        names: list[str],
        results_of: Callable[[pd.DataFrame], pd.DataFrame],
        expects_outliers: bool,
    ) -> None:
        self.profile, self.results_of, self.expects_outliers = profile, results_of, expects_outliers
        self.trained = {name: profile.columns[str(name)] for name in names if str(name) in profile.columns}
        self.sample, self.keys, self.rng = pd.DataFrame(), np.empty(0), np.random.default_rng(0)

    def add(self, X: pd.DataFrame) -> None:
        """Each row gets a random key, and those with the smallest keys stay (reservoir sampling)."""
        keys = np.concatenate([self.keys, self.rng.random(len(X))])
        kept, before = np.sort(np.argsort(keys)[:SAMPLED_ROWS]), len(self.keys)
        parts = [self.sample.take(kept[kept < before]), X.take(kept[kept >= before] - before)]
        self.sample, self.keys = pd.concat([part for part in parts if len(part)], ignore_index=True), keys[kept]

    def departing(self) -> list[tuple[str, Departure]]:
        """The columns that differ in the rows so far, the unusable first."""
        compared = {
            name: departure(to_plain(self.sample[name]), trained, self.profile.rows)
            for name, trained in self.trained.items()
            if trained.kind != Kind.ID
        }
        return sorted(((name, each) for name, each in compared.items() if each), key=lambda at: not at[1].unusable)

    def flagged(self) -> list[Flagged]:
        """Those of the departing columns that change the model's results."""
        departing = self.departing()
        found = dict(departing[:MOST_COLUMNS])
        effects = self._effects([name for name, _ in departing], list(found)) if found else {}
        return [
            Flagged(str(name), each.kind, f'"{name}" {each.text}.', self._stops(each) and effects[name] >= RELIES)
            for name, each in found.items()
            if effects[name] > ROUNDING
        ]

    def _stops(self, found: Departure) -> bool:
        return found.unusable and (found.kind == "missing" or not self.expects_outliers)

    def _effects(self, departing: list[str], tested: list[str]) -> dict[str, float]:
        """How far each tested column moves the results, from those with typical values in all the departing columns.

        Reading the pipeline would not tell, since there are too many ways to drop a column or give it no weight.
        """
        rng = np.random.default_rng(0)
        given = self.sample.take(np.resize(rng.permutation(len(self.sample)), TRIED_ROWS)).reset_index(drop=True)
        mended, effects = given.copy(), dict.fromkeys(tested, np.inf)
        typical = {name: typical_values(self.trained[name], TRIED_ROWS, rng) for name in departing}
        for name, values in typical.items():
            if values is not None:
                mended[name] = values
        try:
            # Typical values come from the model file, so they may not name images.
            with only_images_in(given):
                expected = self.results_of(mended)
                for name in tested:
                    if typical[name] is not None:
                        rows = mended.copy()
                        rows[name] = given[name]
                        effects[name] = _moved(expected, self.results_of(rows))
        except InputError:
            # The model fails on these rows, so it does read the columns that are left.
            return effects
        return effects


def refusal(file: str, stopping: list[Flagged]) -> InputError:
    them = "that column" if len(stopping) == 1 else "those columns"
    return InputError(
        f"In {file}, {' '.join(each.text for each in stopping)} The model relies on {them}, so no predictions were "
        f"written. Correct the file, or add {keyword('force', True)} to predict regardless."
    )


def _moved(expected: pd.DataFrame, results: pd.DataFrame) -> float:
    """The root mean square change in the numbers, or else in the labels, over their standard deviation."""
    numeric = [name for name in expected if is_float_dtype(expected[name])]
    if not numeric:
        # A label that is 0 or 1 with equal chance has a standard deviation of 1/2.
        return 2 * float(np.sqrt((expected.astype(str) != results.astype(str)).any(axis=1).mean()))
    change = float(((results[numeric] - expected[numeric]) ** 2).mean().sum())
    variance = float(expected[numeric].var().sum())
    return float(np.sqrt(change / variance)) if variance else np.inf if change else 0.0
