import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.sparse import csr_array

from mlgcn.numerics import matrices, sparse_rows
from mlgcn.numerics.sparse_rows import SparseRows

RNG = np.random.RandomState(0)
X = (RNG.standard_normal((7, 40)) * (RNG.uniform(size=(7, 40)) < 0.15)).astype(np.float32)
X[[0, 6]], X[3] = 0, 1 + np.arange(40)  # Empty at both ends, and one very long row.
W, G = RNG.standard_normal((40, 3)), RNG.standard_normal((7, 3))
REPEATED, DISTINCT = np.array([3, 3, 0, 3, 7, 5, 3]), np.array([5, 9, 3, 6])


@pytest.mark.parametrize("x", [X, SparseRows.from_scipy(csr_array(X))], ids=["dense", "sparse"])
def test_every_operation_agrees_with_numpy(x):
    def gradient(x):
        return jax.grad(lambda w: jnp.sum((x @ w) * G))(W)

    def dense(x):
        return x @ jnp.eye(x.shape[1])

    @jax.jit
    def everything(x):
        rows, columns = G[:, 0], W[:, 0]
        scaled = jax.vmap(lambda factor: matrices.map_values(lambda v: v * factor, x) @ W)
        return [
            (x @ W, X @ W),
            (x @ columns, X @ columns),
            (jax.vmap(lambda w: x @ w)(W.T), (X @ W).T),
            (scaled(jnp.array([1.0, 2.0])), np.stack([X @ W, 2 * X @ W])),
            (gradient(x), X.T @ G),
            (matrices.transposed_product(x, jnp.asarray(G)), X.T @ G),
            (dense(matrices.transpose(x)), X.T),
            (dense(matrices.take_rows(x, REPEATED)), X[REPEATED % 7]),
            (matrices.take_rows(x, DISTINCT, distinct=True) @ W, X[[5, 0, 3, 6]] @ W),
            (dense(matrices.map_values(jnp.square, x)), X**2),
            (dense(matrices.scale_rows(x, rows)), X * rows[:, None]),
            (dense(matrices.scale_columns(x, columns)), X * columns),
            (matrices.row_sums(x), X.sum(axis=1)),
            (matrices.column_sums(x), X.sum(axis=0)),
        ]

    for found, expected in everything(x):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_distinct_rows_need_no_room_for_copies_of_a_long_one():
    x = np.eye(2000, dtype=np.float32)
    x[0] = 1
    rows = SparseRows.from_scipy(csr_array(x))
    taken = jax.eval_shape(lambda: matrices.take_rows(rows, np.arange(128), distinct=True))
    assert 2000 + 127 <= len(taken.values) <= 4096


@pytest.mark.parametrize("rows", [7, 4, 0])
def test_the_accelerators_product_agrees_with_numpy(rows, monkeypatch):
    monkeypatch.setattr(sparse_rows, "_ACCELERATOR_ELEMENTS", 20)
    x = SparseRows.from_scipy(csr_array(X)).first(rows)
    found = jax.jit(sparse_rows._product_in_slices)(x, jnp.asarray(W))
    np.testing.assert_allclose(found, X @ W * (np.arange(7) < rows)[:, None], atol=1e-4)


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_no_platform_holds_the_terms_of_all_values_at_once(platform):
    values, h = 2**22, 128
    parts = [((values,), "float32"), ((values,), "int32"), ((5001,), "int32")]
    x = SparseRows(*(jax.ShapeDtypeStruct(*part) for part in parts), 9000, 9000, values)
    traced = jax.jit(lambda x, w: x @ w).trace(x, jax.ShapeDtypeStruct((9000, h), "float32"))
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    shapes = re.findall(r"tensor<([\dx]+)xf32>", program)
    assert max(math.prod(map(int, shape.split("x"))) for shape in shapes) <= 2**24
    assert ("stablehlo.while" in program) == (platform != "cpu")
