import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mlgcn
from mlgcn.migrations import formats
from mlgcn.model import saving

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def saved(make_problem, tmp_path):
    mlgcn.save(
        mlgcn.make_classifier("cc", threshold=0.3).fit(*make_problem()), tmp_path / "model.npz"
    )
    return tmp_path / "model.npz"


def rewrite(path, header=(), **arrays):
    content = dict(np.load(path, allow_pickle=False))
    content["header"] = np.array(
        json.dumps(json.loads(content["header"].item()) | dict(header)).encode()
    )
    np.savez(path, **content | arrays)


@pytest.mark.slow  # The quick tests open other models of this format, in `migrations/`.
@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("models_*/*.npz")), ids=lambda path: path.stem
)
def test_released_models_open_and_give_their_old_scores(path):
    expected = json.loads((path.parent / "expected.json").read_text())
    model = mlgcn.load(path)
    np.testing.assert_allclose(
        model.decision_function(expected["x"]), expected["scores"][path.stem], atol=1e-4
    )
    np.testing.assert_array_equal(model.predict(expected["x"]), expected["labels"][path.stem])


def test_a_new_process_scores_a_row_the_same_alone_and_in_any_batch(make_problem, tmp_path):
    x, y = make_problem()
    model = mlgcn.GCNClassifier(epochs=12, hidden=8).fit(x, y)
    mlgcn.save(model, tmp_path / "model.npz")
    np.save(tmp_path / "x.npy", x)
    code = (
        "import sys, mlgcn, numpy as np; m = mlgcn.load(sys.argv[1]); x = np.load(sys.argv[2]);"
        "print([m.predict_proba(b)[i].tolist() for b, i in [(x[3:4], 0), (x, 3), (x[::-1], -4)]])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "model.npz", tmp_path / "x.npy"]
    )
    np.testing.assert_allclose(json.loads(output), model.predict_proba(x[[3, 3, 3]]), atol=1e-6)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_refused(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(mlgcn.InputError, match="truncated"):
        mlgcn.load(saved)


@pytest.mark.parametrize("arrays", [{"x": np.eye(2)}, {"header": np.array([{}], object)}])
def test_a_foreign_file_is_refused(tmp_path, arrays):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(mlgcn.InputError, match="not an mlgcn model"):
        mlgcn.load(tmp_path / "other.npz")


@pytest.mark.parametrize(
    "header", [{"version": saving.VERSION + 1}, {"method": "later"}, {"settings": {"later": 1}}]
)
def test_a_newer_file_is_refused(saved, header):
    rewrite(saved, header)
    with pytest.raises(mlgcn.InputError, match="newer mlgcn"):
        mlgcn.load(saved)


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({}, {"state/bias": np.zeros(1, "f")}),
        ({"labels": ["a"]}, {}),
        ({"labels": [1, 2, 3, 4]}, {}),
        ({"labels": "abcd"}, {}),
        ({"ids": ["a"]}, {}),
        ({"seed": "x"}, {}),
        ({"fit": {"steps": "x"}}, {}),
        ({"decision": []}, {}),
        ({"settings": None}, {}),
        ({"method": ["br"]}, {}),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(saved, header, arrays):
    rewrite(saved, header, **arrays)
    with pytest.raises(mlgcn.InputError, match="damaged"):
        mlgcn.load(saved)


@pytest.mark.parametrize(
    ("header", "problem"),
    [
        ({"method": "later"}, "newer mlgcn"),
        ({"portable": {"scorer": "Later"}}, "newer mlgcn"),
        ({"portable": {"scorer": "TextEnsemble"}}, "damaged"),
        ({"method": ["br"]}, "damaged"),
        ({"labels": ["a"]}, "damaged"),
    ],
)
def test_a_portable_model_is_checked_too(make_problem, tmp_path, header, problem):
    mlgcn.save(mlgcn.make_classifier("br").fit(*make_problem()), path := tmp_path / "model.npz")
    rewrite(path, header)
    with pytest.raises(mlgcn.InputError, match=problem):
        mlgcn.load(path)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError("disk full")

    model, before = mlgcn.load(saved), saved.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match=r"cannot write .*model\.npz: disk full"):
        mlgcn.save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_method_that_a_file_names_is_never_imported(saved, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(saved, {"method": "planted.Method"})
    with pytest.raises(mlgcn.InputError, match=r"'planted\.Method' is not registered"):
        mlgcn.load(saved)


def test_an_older_format_goes_through_each_migration(saved, monkeypatch):
    def halve_the_bias(packed, kind):
        return packed._replace(
            arrays=packed.arrays | {"state/bias": packed.arrays["state/bias"] / 2}
        )

    bias = np.load(saved)["state/bias"]
    monkeypatch.setattr(formats, "VERSION", saving.VERSION + 2)
    for version in (saving.VERSION, saving.VERSION + 1):
        monkeypatch.setitem(formats.MIGRATIONS, version, halve_the_bias)
    np.testing.assert_array_equal(mlgcn.load(saved)._model.state.bias, bias / 4)
