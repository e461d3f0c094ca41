from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mlgcn
from mlgcn.functional import Graph
from mlgcn.methods.state import PerRow, RowMask, from_arrays, to_arrays


class Part(NamedTuple):
    rows: PerRow
    scale: jax.Array


class Whole(NamedTuple):
    mask: RowMask
    parts: dict[str, Part]
    layers: list[Part]
    extra: Part | None = None


def test_nested_containers_and_awkward_keys_come_back_as_they_were():
    state = {"net/~/linear": [(np.eye(2), np.ones(2)), (np.eye(3), 0.5)], "[0]": {"a%": np.ones(1)}}
    state["graph"] = Graph(np.zeros((2, 1), int), np.ones((2, 1)))
    restored = from_arrays(to_arrays(state, dict), dict, d=2)
    jax.tree.map(np.testing.assert_array_equal, restored, state)


def test_padding_is_not_saved_and_comes_back_at_the_usual_size():
    state = Whole(np.arange(8) < 3, {"a": Part(np.ones((8, 2)), np.ones(8))}, [])
    state = state._replace(layers=[Part(np.ones(4), np.ones(1))])
    arrays = to_arrays(state, Whole)
    assert (arrays["parts/a/rows"].shape, arrays["parts/a/scale"].shape) == ((3, 2), (8,))
    assert not {"mask", "extra"} & arrays.keys()
    restored = from_arrays(arrays, Whole, d=2)
    assert (len(restored.mask), restored.mask.sum(), restored.parts["a"].rows.sum()) == (160, 3, 6)
    assert (type(restored.layers[0]), restored.extra) == (Part, None)


@pytest.mark.parametrize(
    "state",
    [
        Part(np.ones(2), np.ones(1)),
        {1: np.ones(1)},
        {"text": "words"},
        {"half": np.ones(2, jnp.bfloat16)},
        {"object": object()},
    ],
)
def test_a_state_that_would_not_come_back_is_refused_when_it_is_saved(state):
    with pytest.raises(mlgcn.InputError, match="cannot be saved"):
        to_arrays(state, dict)


def test_the_refusal_names_the_part():
    with pytest.raises(mlgcn.InputError, match=r"state\['b'\]\.rows would come back"):
        to_arrays({"a": np.ones(1), "b": Part(np.ones(2), np.ones(1))}, dict)
