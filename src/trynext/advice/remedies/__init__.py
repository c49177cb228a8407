"""Every remedy, by the round in which it is tried. A later round builds on what helped in the earlier ones."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from trynext.advice.remedies import (
    bagging,
    candidates,
    cleaning,
    families,
    features,
    fewer,
    knobs,
    lags,
    objective,
    optimizer,
    ratios,
    target,
    text,
    thorough,
)
from trynext.advice.remedy import Remedy
from trynext.advice.search import Search

Proposer: TypeAlias = Callable[[Search], Iterable[Remedy]]

# On a budget the first round is confirmed at once, so that even a short one ends with advice.
ROUNDS: list[list[Proposer]] = [
    [
        optimizer.train_longer,
        optimizer.scale,
        optimizer.other_optimizers,
        optimizer.other_rates,
        families.first_rivals,
        lags.first,
    ],
    [
        candidates.as_given,
        optimizer.longer_still,
        knobs.first_knob,
        families.more_rivals,
        features.more_features,
        text.own_vectorizer,
        fewer.fewer_features,
        fewer.without_ids,
        target.transformed,
        bagging.bagged,
        objective.retargeted,
        cleaning.without_outliers,
        cleaning.without_suspects,
    ],
    [
        candidates.prepared,
        candidates.passed_through,
        knobs.other_knobs,
        knobs.retuned,
        ratios.with_ratios,
        text.rich_rivals,
        target.for_leaders,
        objective.for_leaders,
        lags.for_leaders,
        lags.averaged,
    ],
]
# After its first diagnosis, `improve` has the time for slower models and finer settings.
LATER_ROUNDS: list[list[Proposer]] = [[thorough.slower_rivals, thorough.nearby_settings], *ROUNDS]
