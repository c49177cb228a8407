"""The whole fit to one set of ratings. Each part is worked out when it is first needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trynext.tasks.recommend.factorization import FINAL_EFFORT, Fitter, search_factors
from trynext.tasks.recommend.ranking import Ranker, tuned_ranker
from trynext.tasks.recommend.ratings import Ratings

# Settings are chosen on this share of the ratings, which then rejoin the rest for the final fit.
VALIDATION_SHARE = 0.1
MOST_HELD_OUT = 500_000
REGULARIZATIONS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


@dataclass(frozen=True)
class TrainingSettings:
    """`liked` is the lowest rating that counts as liking an item."""

    factors: int | None
    regularization: float | None
    liked: float
    seed: int


class Training:
    def __init__(self, ratings: Ratings, settings: TrainingSettings) -> None:
        self.ratings, self.settings = ratings, settings
        train, held = self._split()
        self.chosen, self.by_factors = search_factors(
            Fitter(train, settings.regularization, settings.seed), held, settings.factors
        )
        final = Fitter(ratings, settings.regularization, settings.seed)
        self.factorization = final.continued_from(self.chosen, FINAL_EFFORT)

    @cached_property
    def cut(self) -> float:
        """Halfway between the lowest rating that is liked and the highest that is not."""
        below = self.ratings.values[self.ratings.values < self.settings.liked]
        return (self.settings.liked + float(below.max())) / 2 if len(below) else -np.inf

    @cached_property
    def ranker(self) -> Ranker:
        train, held = self._split()
        liked = held.take(held.values >= self.settings.liked)
        return tuned_ranker(self.ratings, train, liked, self.chosen, self.cut, self.settings.seed)

    @cached_property
    def by_regularization(self) -> list[tuple[float, float, float]]:
        """Training and held-out RMSE with one fixed penalty on all factors in place of the learned prior."""
        if not self.factorization.factors:
            return []
        train, held = self._split()
        fitter, points = Fitter(train, None, self.settings.seed), []
        for value in REGULARIZATIONS:
            fitter.chain.regularization = value
            factorization = fitter.continued_from(self.chosen, 1)
            points.append((value, factorization.rmse(train), factorization.rmse(held)))
        return points

    def _split(self) -> tuple[Ratings, Ratings]:
        return self.ratings.split(VALIDATION_SHARE, MOST_HELD_OUT, np.random.default_rng(self.settings.seed))
