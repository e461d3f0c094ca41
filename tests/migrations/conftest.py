import pytest

from mlgcn.features.wild_values import Bounds


@pytest.fixture
def without_marks(monkeypatch):
    """The releases gave a method no column that marks wild cells."""
    fit = Bounds.fit
    monkeypatch.setattr(
        Bounds, "fit", lambda x: (found := fit(x))._replace(marked=found.marked[:0])
    )
