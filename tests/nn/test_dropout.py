import jax
import numpy as np
import pytest

from mlgcn.nn.gcn import dropout


@pytest.mark.parametrize("key", [jax.random.key(0), jax.random.PRNGKey(0)], ids=["typed", "raw"])
def test_a_rows_dropout_does_not_depend_on_how_many_rows_follow(key):
    few, more, most = (dropout(key, np.ones((n, 2)), 0.25) for n in (100, 70_000, 140_000))
    np.testing.assert_array_equal(few, most[:100])
    np.testing.assert_array_equal(more, most[:70_000])
    kept = np.array(most) > 0
    assert kept.mean() == pytest.approx(0.75, abs=0.005)
    assert np.mean(kept[: 2**16] & kept[2**16 : 2**17]) == pytest.approx(0.75**2, abs=0.005)
