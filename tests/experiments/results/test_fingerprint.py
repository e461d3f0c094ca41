import shutil

import pytest

from experiments.results.fingerprint import source_sha256

FILES = {
    "method.py": "import numpy\nfrom parts import layers\ndef fit():\n    import late\n",
    "late.py": "",
    "parts/__init__.py": "",
    "parts/layers.py": "from . import deep\nimport method\n",
    "parts/deep.py": "",
    "parts/unused.py": "",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "one/parts").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / "one" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "one")
    return tmp_path / "one"


@pytest.mark.parametrize("name", FILES)
def test_an_edit_shows_in_whatever_the_method_imports_and_nowhere_else(project, name):
    before = source_sha256(["method"])
    (project / name).write_text(FILES[name] + "RATE = 2\n")
    assert (source_sha256(["method"]) == before) == (name == "parts/unused.py")


def test_a_copy_in_another_folder_is_the_same_source(project, monkeypatch):
    before = source_sha256(["method"])
    monkeypatch.syspath_prepend(shutil.move(project, project.with_name("two")))
    assert source_sha256(["method"]) == before is not None
