import warnings

import pytest

from mlgcn.data import load_dataset
from mlgcn.errors import InputError, Notice


@pytest.fixture(autouse=True)
def _quiet_notices():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        yield


@pytest.fixture
def write(tmp_path):
    """Returns a function that saves text or bytes, exactly, and returns the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def refusal():
    """Returns a function that gives the one line with which a file is refused."""

    def message(path, *args, load=load_dataset, **options):
        with pytest.raises(InputError) as caught:
            load(path, *args, **options)
        (line,) = str(caught.value).splitlines()
        assert getattr(path, "stem", path) in line
        return line

    return message
