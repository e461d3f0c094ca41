import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB

from experiments.benchmarks.timing.sparse import documents


def test_documents_have_their_size_and_can_be_learned():
    x, y = documents(600, 2000, words=50, labels=5)
    assert x.shape == (600, 2000)
    assert set((x.toarray() > 0).sum(axis=1)) == {50}
    np.testing.assert_allclose((x * x).sum(axis=1), 1)
    scores = MultinomialNB(alpha=0.1).fit(x[:450], y[:450, 1]).predict_proba(x[450:])[:, 1]
    assert roc_auc_score(y[450:, 1], scores) > 0.7
