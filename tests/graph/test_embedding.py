import numpy as np
import pytest
import scipy.linalg

import mlgcn
from mlgcn.graph import embedding


@pytest.mark.parametrize("most_rows_to_factorise", [0, 1000])
def test_the_embedding_attains_the_least_trace(monkeypatch, most_rows_to_factorise):
    monkeypatch.setattr(embedding, "_MOST_ROWS_TO_FACTORISE", most_rows_to_factorise)
    graph = mlgcn.learn_graph(np.random.RandomState(0).uniform(size=(120, 3)))
    s = graph.to_scipy().toarray().astype(float)
    degrees = np.diag((s + s.T).sum(axis=1) / 2)
    laplacian = degrees - (s + s.T) / 2
    f = graph.embedding(2)
    np.testing.assert_allclose(f.T @ degrees @ f, np.eye(2), atol=1e-4)
    least = scipy.linalg.eigvalsh(laplacian, degrees)[1:3].sum()
    assert np.trace(f.T @ laplacian @ f) == pytest.approx(least, rel=1e-3)


def test_a_graph_in_pieces_is_pointed_out():
    x = np.random.RandomState(0).uniform(size=(120, 3)) + np.repeat([0, 100], 60)[:, None]
    with pytest.warns(mlgcn.Notice, match="2 disconnected pieces"):
        mlgcn.learn_graph(x).embedding()
