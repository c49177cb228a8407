"""Slices that got worse are found also where the class that matters is rare."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.predictions import predicted_rows
from trynext.analyses.runs.regressions import _misranked, worse_slices

ROWS = 12_000
rng = np.random.default_rng(0)
X = pd.DataFrame({"amount": rng.normal(size=ROWS), "age": rng.normal(size=ROWS)})
X["region"] = rng.choice(list("nsew"), ROWS)
RISK = 3 * X["amount"].to_numpy() - 7
FRAUD = 1 * (rng.random(ROWS) < expit(RISK))
OLD, NEW = RISK + rng.normal(size=(2, ROWS)) / 2


def version(risk, scoring):
    return predicted_rows(
        FRAUD, pd.DataFrame({"prediction": 1 * (risk > -2.5), "risk": expit(risk)}), X, scoring=scoring
    )


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "recall", "balanced_accuracy"])
def test_a_region_where_the_rare_class_is_lost_is_named_and_noise_is_not(scoring):
    broken = np.where(X["region"] == "n", np.random.default_rng(1).permutation(NEW), NEW)
    found = worse_slices(version(OLD, scoring), version(broken, scoring))
    assert FRAUD.mean() < 0.03
    assert "region is n" in found["rule"][0]
    assert found["after"][0] > found["before"][0]
    assert worse_slices(version(OLD, scoring), version(NEW, scoring)).empty


def test_either_class_misranks_the_share_of_pairs_that_roc_auc_misses():
    misranked = _misranked(version(OLD.round(), "roc_auc"), 1)
    for label in (0, 1):
        assert misranked[label == FRAUD].mean() == pytest.approx(1 - roc_auc_score(FRAUD, OLD.round()))
