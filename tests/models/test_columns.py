import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import TargetEncoder

from trynext import Columns


def shops_and_noise():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"shop": [f"s{n}" for n in rng.integers(300, size=1000)]}), rng.normal(size=1000)


def test_target_encoding_agrees_with_scikit_learn_on_seen_and_unseen_levels():
    X, y = shops_and_noise()
    new = pd.DataFrame({"shop": [f"s{n}" for n in range(310)]})
    expected = TargetEncoder(smooth=10.0).fit(X, (y - y.mean()) / y.std()).transform(new)
    np.testing.assert_allclose(Columns().fit(X, y).transform(new)[:, -1:], expected, atol=1e-12)


def test_a_training_row_is_not_encoded_with_its_own_target():
    X, y = shops_and_noise()
    columns = Columns()
    assert abs(np.corrcoef(columns.fit_transform(X, y)[:, -1], y)[0, 1]) < 0.1
    assert np.corrcoef(columns.transform(X)[:, -1], y)[0, 1] > 0.4


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("later", ["East", "2024-01-31", "7"])
def test_a_column_that_is_blank_in_training_may_hold_anything_later(dtype, later):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0, 2.0], "division": pd.Series([None, None, None, later], dtype=dtype)})
    columns = Columns().fit(frame[:3])
    assert columns.transform(frame[3:]).tolist() == [[0.0]]


def test_a_blank_column_that_was_read_as_numbers_may_hold_words_later():
    columns = Columns().fit(pd.DataFrame({"x": [1.0, 2.0, 3.0], "division": np.nan}))
    assert columns.transform(pd.DataFrame({"x": [2.0], "division": ["East"]})).tolist() == [[0.0]]
