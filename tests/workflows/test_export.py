import concurrent.futures
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy.sparse import csr_array

import mlgcn
from mlgcn.cli.main import main
from mlgcn.portable.tagger import Tagger
from mlgcn.workflows.student import blended_rows

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")

ROOT = Path(__file__).parents[2]
SCRIPTS = ["退款 invoice", "किताब parcel", "مرحبا، locked", "👍" * 9, "it\u2019s", "", "?"]
SCRIPTS.append("\uff32\uff25\uff26UND")  # Full-width letters.
SECRET = "zebra7 quagga9 okapi4"


@pytest.fixture(scope="module")
def training(make_tickets):
    rows = make_tickets()
    rows.loc[:15, "text"] += " " + pd.Series(SCRIPTS * 2)
    rows.loc[20, "text"] = SECRET
    rows.loc[21, "days"] = -9999
    return rows


@pytest.fixture(scope="module")
def new(make_tickets):
    rows = make_tickets(40, seed=1).to_dict("records")
    rows += [{"text": text, "days": None, "plan": "gold"} for text in SCRIPTS]
    return [*rows, {"text": "parcel " * 30_000, "days": 1e9, "plan": None}]


@pytest.fixture(scope="module")
def folder(training, tmp_path_factory):
    """Holds the training file, a model of `br`, and its export."""
    folder = tmp_path_factory.mktemp("export")
    training.to_csv(folder / "train.csv", index=False)
    flags = ["--tags=tags", "--id=id", "--text=text", "--method=br"]
    assert main(["fit", str(folder / "train.csv"), *flags, f"--model={folder}/m.npz"]) == 0
    assert main(["export", f"--model={folder}/m.npz", f"--out={folder}/tagger"]) == 0
    return folder


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("br", {"threshold": "tuned", "at_least_one": True}),
        ("br", {"scaling": "sparse", "top_k": 2}),
        ("deep_mlp", {"epochs": 12, "hidden": 8}),
        pytest.param("gcn_plus", {"keep_rows": True}, marks=pytest.mark.slow),
    ],
)
def test_it_gives_the_models_scores_and_tags_and_holds_no_row(
    name, parameters, training, new, tmp_path
):
    data = mlgcn.load_dataset(training, tags="tags", id="id", text="text")
    model = mlgcn.make_classifier(name, **parameters).fit(data.x, training["tags"])
    assert mlgcn.export(model, tmp_path / "tagger") is None
    tagger = Tagger(tmp_path / "tagger")

    np.testing.assert_allclose(tagger.predict_proba(new), model.predict_proba(new), atol=1e-4)
    assert tagger.predict_tags(new) == model.predict_tags(new)
    ours, theirs = (each.explain_tags(new[:9], top=1) for each in (tagger, model))
    assert re.sub(r"[\d.e-]+\)", "", str(ours)) == re.sub(r"[\d.e-]+\)", "", str(theirs))
    content = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [word for word in (*SECRET.split(), "t0-20") if word.encode() in content]
    assert b"invoice" in content


def test_its_code_is_the_librarys_own(folder):
    copies = [folder / "tagger" / "errors.py", *(folder / "tagger" / "portable").glob("*.py")]
    for copy in copies:
        original = ROOT / "mlgcn" / copy.relative_to(folder / "tagger")
        assert copy.read_bytes() == original.read_bytes()
    assert len(copies) > 10


def test_the_card_has_the_columns_the_tags_and_the_held_out_scores(folder):
    card, model = (folder / "tagger" / "README.md").read_text(), mlgcn.load(folder / "m.npz")
    score = model._model.held_out.rules["micro_f1"]["micro_f1"]
    expected = ["| `plan` | one of `free`, `pro`, `team` |", "no training row", "nothing else"]
    expected += [f"| `late` | above {model.thresholds_[1]:.3g} |", f"| `micro_f1` | {score:.3f} |"]
    assert not [part for part in expected if part not in card]


def test_users_names_stay_text_in_the_card(make_problem, tmp_path):
    x, y = make_problem()
    names = ["<b>a</b>", "[b](c)", "`d`|e", "\x1b[31m"]
    model = mlgcn.make_classifier("br").fit(x, pd.DataFrame(y, columns=names))
    mlgcn.export(model, tmp_path / "tagger")
    page = MarkdownIt().enable("table").render((tmp_path / "tagger" / "README.md").read_text())
    for name in ("&lt;b&gt;a&lt;/b&gt;", "[b](c)", "`d`|e", r"\x1b[31m"):
        assert f"<td><code>{name}</code></td>" in page


def test_many_threads_and_any_batch_give_the_same_scores(folder, new):
    tagger = Tagger(folder / "tagger")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        alone = np.vstack(list(pool.map(lambda row: tagger.predict_proba([row]), new[:48] * 12)))
    np.testing.assert_allclose(alone, tagger.predict_proba(iter(new[:48] * 12)), atol=1e-6)
    assert tagger.predict_proba([]).shape == (0, 4)
    with pytest.raises(ValueError, match=r"^row 576 \(counting from 0\) lacks"):
        tagger.predict_tags([*new[:48] * 12, {"txt": "hi"}])
    with pytest.raises(ValueError, match="give a list of rows"):
        tagger.predict_tags(new[0])


def test_an_export_replaces_only_an_unchanged_export(folder, tmp_path):
    model, out = mlgcn.load(folder / "m.npz"), tmp_path / "tagger"
    mlgcn.export(model, out)
    (out / "__pycache__").mkdir()
    mlgcn.export(model.with_rule(top_k=1), out)
    assert "Each row gets its best 1" in (out / "README.md").read_text()

    (out / "build").mkdir()
    (out / "build" / "Dockerfile").write_text("mine")
    (out / "link").symlink_to("nowhere")
    with pytest.raises(mlgcn.InputError, match=r"added or changed.*'build/Dockerfile', 'link'"):
        mlgcn.export(model, out)
    model.thresholds_ = 0.9
    mlgcn.export(model, out, force=True)
    assert not (out / "build").exists()
    assert "thresholds that were set by hand" in (out / "README.md").read_text()

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("mine")
    for name, problem in {
        "mine": "no export",
        "my-tagger": "cannot import",
        "json": "other",
    }.items():
        with pytest.raises(mlgcn.InputError, match=problem):
            mlgcn.export(model, tmp_path / name, force=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "tagger"]


def test_a_failed_export_leaves_the_earlier_one(folder, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError("disk full")

    model = mlgcn.load(folder / "m.npz")
    mlgcn.export(model, tmp_path / "tagger")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match=r"cannot write .*tagger: disk full"):
        mlgcn.export(model, tmp_path / "tagger")
    assert [path.name for path in tmp_path.iterdir()] == ["tagger"]
    assert Tagger(tmp_path / "tagger").labels == model.label_names_


ONLY_NUMPY = """
import importlib.util, json, multiprocessing, sys
import tagger

assert not any(map(importlib.util.find_spec, ["mlgcn", "scipy", "jax", "pandas"]))
rows = json.load(sys.stdin)
here = tagger.predict_proba(rows)
with multiprocessing.get_context("fork").Pool(2) as pool:
    [in_child] = pool.map_async(tagger.predict_proba, [rows]).get(60)
assert in_child.tolist() == here.tolist()
print(json.dumps([tagger.LABELS, here.tolist()]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_pip_installs_it_where_there_is_only_numpy_and_it_survives_a_fork(folder, new, tmp_path):
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    install = [sys.executable, "-m", "pip", f"--python={python}", "install", folder / "tagger"]
    subprocess.run(install, check=True, capture_output=True)
    script = [python, "-I", "-c", ONLY_NUMPY]
    printed = subprocess.check_output(script, input=json.dumps(new), text=True, cwd=tmp_path)

    (labels, scores), model = json.loads(printed), mlgcn.load(folder / "m.npz")
    assert labels == model.label_names_
    np.testing.assert_allclose(scores, model.predict_proba(new), atol=1e-4)
    mlgcn.export(model, folder / "tagger")  # What pip leaves behind is no change of the user's.


def test_the_manuals_service_answers_over_http(folder):
    page = (ROOT / "docs" / "guides" / "serving.md").read_text("utf-8")
    [code] = [each for each in re.findall(r"```python\n(.*?)```", page, re.S) if "http" in each]
    (folder / "service.py").write_text(code)
    command = [sys.executable, "-u", "service.py", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert json.load(post(address, b'[{"text": "refund my invoice"}]')) == [["billing"]]
            for body, problem in {b'[{"txt": "hi"}]': "row 0", b"[": "Expecting"}.items():
                with pytest.raises(urllib.error.HTTPError) as refusal:
                    post(address, body)
                assert refusal.value.code == 400
                assert json.load(refusal.value)["error"].startswith(problem)
        finally:
            server.kill()


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_a_blended_row_takes_each_column_from_one_of_its_neighbours(container):
    # Two clusters of 20 rows, in which row i has i + 1 in each of its cluster's 12 columns.
    x = np.kron(np.eye(2), np.ones((20, 12))) * np.arange(1.0, 41)[:, None]
    x += 100 * (x > 0)
    blends = csr_array(blended_rows(np.random.RandomState(0), container(x))).toarray()
    is_first = blends[:, 0] > 0
    assert set(blends[is_first, :12].ravel()) <= set(range(101, 121))
    assert set(blends[~is_first, 12:].ravel()) <= set(range(121, 141))
    assert not blends[is_first, 12:].any()
    assert np.mean([len(set(row)) > 2 for row in blends]) > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "parameters"), [("gcn_plus", {}), ("gcn", {}), ("gcn", {"scaling": "sparse"})]
)
def test_a_model_that_needs_its_rows_is_distilled(name, parameters, make_problem, tmp_path, capsys):
    x, y = make_problem(450)
    model = mlgcn.make_classifier(name, **parameters).fit(x[:150], y[:150])
    mlgcn.save(model, tmp_path / "m.npz")
    assert main(["export", f"--model={tmp_path}/m.npz", f"--out={tmp_path}/tagger"]) == 0

    printed = capsys.readouterr().out
    assert re.search(r"What distilling costs, on (29|30|31) rows that neither model saw", printed)
    assert abs(float(re.search(r"\n ?average_precision .* (\S+) *\n", printed)[1])) < 0.05
    scores = Tagger(tmp_path / "tagger").predict_proba(x[150:])
    # A sparse code forgets a row's length, which among five columns says a lot.
    assert abs(scores - model.predict_proba(x[150:])).mean() < (0.08 if parameters else 0.05)
    with np.load(tmp_path / "tagger" / "weights.npz") as arrays:
        assert not [each for each in arrays if {150, 160} & set(arrays[each].shape)]


@pytest.mark.slow
def test_a_model_without_rows_or_probabilities_is_distilled_from_its_file(make_problem, tmp_path):
    x, y = make_problem(450)
    rows = pd.DataFrame(np.hstack([x, y]), columns=list("abcdewxyz"))
    model = mlgcn.make_classifier("mlsvm").fit(rows[list("abcde")][:150], rows[list("wxyz")][:150])
    with pytest.raises(mlgcn.InputError, match="--data"):
        mlgcn.export(model, tmp_path / "tagger")
    cost = mlgcn.export(model, tmp_path / "tagger", data=rows[:150])

    assert cost.student["micro_f1"] > cost.teacher["micro_f1"] - 0.05
    new = rows[list("abcde")][150:]
    chosen = Tagger(tmp_path / "tagger").predict_proba(new) > 0.5
    assert np.mean(chosen == model.predict(new)) > 0.95
