import numpy as np
import pytest

from trynext.problem.stats.bootstrap import bootstrap_sums


@pytest.mark.parametrize("distinct", [2, 10_000])
def test_resampled_sums_spread_as_the_central_limit_theorem_says_and_are_paired(distinct):
    rng = np.random.default_rng(0)
    values = rng.integers(distinct, size=300).astype(float)
    sums = bootstrap_sums(np.column_stack([values, 2 * values]), 2000, rng)
    assert sums[:, 0].mean() == pytest.approx(values.sum(), rel=0.01)
    assert sums[:, 0].std() == pytest.approx(values.std() * 300**0.5, rel=0.05)
    np.testing.assert_allclose(sums[:, 1], 2 * sums[:, 0])
