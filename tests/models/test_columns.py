import numpy as np
import pandas as pd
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
