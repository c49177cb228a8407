import numpy as np
import pandas as pd

from trynext.solvers.moments import ColumnMoments


def test_column_moments_of_parts_add_up_to_those_of_the_whole():
    rng = np.random.default_rng(0)
    values = rng.normal(1e8, [1, 5, 20], (300, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    values[:100, 2] = np.nan
    total = sum(map(ColumnMoments.of, np.split(values, [0, 1, 100, 220])), ColumnMoments.empty(3))
    frame = pd.DataFrame(values)
    np.testing.assert_array_equal(total.counts, frame.count())
    np.testing.assert_allclose(total.means, frame.mean(), rtol=1e-13)
    np.testing.assert_allclose(total.spreads, frame.std(ddof=0), rtol=1e-7)
