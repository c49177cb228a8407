"""Every remedy, by the round in which it is tried. A later round builds on what helped in the earlier ones.

To add a remedy, write a function that takes a `SearchView` and yields `Remedy` objects, and list it in `ROUNDS`.
"""

from trynext.advice.remedies import (
    candidates,
    cleaning,
    features,
    hyperparameters,
    images,
    lags,
    objective,
    optimizer,
    portfolio,
    pretrained,
    terms,
    text,
    thorough,
    variance,
)
from trynext.advice.search.state import Proposer

# The first round holds the quickest remedies that are likely to help, since a short budget may allow no other.
ROUNDS: list[list[Proposer]] = [
    [
        optimizer.train_longer,
        optimizer.scale,
        optimizer.other_optimizers,
        optimizer.other_rates,
        portfolio.first_rivals,
        pretrained.encoded_rivals,
        lags.first,
    ],
    [
        candidates.as_given,
        optimizer.longer_still,
        hyperparameters.main_grid,
        portfolio.more_rivals,
        features.more_features,
        text.own_vectorizer,
        variance.fewer_features,
        variance.without_ids,
        objective.transformed,
        variance.bagged,
        objective.retargeted,
        cleaning.without_outliers,
        cleaning.without_suspects,
    ],
    [
        candidates.prepared,
        candidates.passed_through,
        hyperparameters.other_grids,
        hyperparameters.retuned,
        features.with_ratios,
        terms.readable_terms,
        text.rich_rivals,
        images.distorted_copies,
        objective.transformed_leaders,
        objective.retargeted_leaders,
        lags.for_leaders,
        lags.averaged,
    ],
]
# After its first diagnosis, `improve` has the time for slower models and finer settings.
LATER_ROUNDS: list[list[Proposer]] = [[thorough.slower_rivals, thorough.nearby_settings], *ROUNDS]
