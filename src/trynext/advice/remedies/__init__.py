"""Every remedy, by the round in which it is tried. A later round builds on what helped in the earlier ones."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from trynext.advice.remedies import (
    bagging,
    candidates,
    cleaning,
    families,
    feature_selection,
    features,
    hyperparameters,
    lags,
    objective,
    optimizer,
    ratios,
    target,
    text,
    thorough,
)
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.state import Search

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
        hyperparameters.first_knob,
        families.more_rivals,
        features.more_features,
        text.own_vectorizer,
        feature_selection.fewer_features,
        feature_selection.without_ids,
        target.transformed,
        bagging.bagged,
        objective.retargeted,
        cleaning.without_outliers,
        cleaning.without_suspects,
    ],
    [
        candidates.prepared,
        candidates.passed_through,
        hyperparameters.other_knobs,
        hyperparameters.retuned,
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
