import numpy as np
import pytest

import trynext

X = np.random.default_rng(0).normal(size=(120, 3))
CALLS = {
    "cluster": lambda **seed: trynext.cluster(X, k=3, **seed).labels,
    "anomalies": lambda **seed: trynext.anomalies(X, **seed).scores,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_random_state_means_what_it_does_in_supervised_calls(call):
    np.testing.assert_array_equal(call(random_state=None), call())
    np.testing.assert_array_equal(*(call(random_state=np.random.RandomState(1)) for _ in range(2)))
