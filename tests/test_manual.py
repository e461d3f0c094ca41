import dataclasses
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import mlgcn
from mlgcn.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
]


def read(path):
    return (ROOT / path).read_text("utf-8")


def run_examples(page):
    names, text = {}, read(f"docs/{page}")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert {main(shlex.split(line)[1:]) for line in code.splitlines()} == {0}
    return names


@pytest.mark.slow
def test_the_guides_job_runs_on_files_in_its_sources_format(make_tickets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("task-specific-datasets/nlupp/data/banking")).mkdir(parents=True)
    for fold in range(20):
        records = [
            {"text": text} | ({"intents": tags.split(";")} if tags else {})
            for text, tags in make_tickets(10, seed=fold)[["text", "tags"]].to_numpy()
        ]
        (folder / f"fold{fold}.json").write_text(json.dumps(records))
    monkeypatch.syspath_prepend(tmp_path)
    tagger = run_examples("guides/tagging.md")["tagger"]

    assert tagger.predict_tags(["please refund my invoice"]) == [["billing"]]
    assert json.loads(Path("scores.json").read_text())["micro_precision"] >= 0.88
    assert pd.read_csv("tagged.csv")["id"].tolist() == list(range(40))
    top_words = pd.read_csv("why.csv").query("tag == 'billing'").groupby("id")["term"].first()
    assert set(top_words) == {"invoice", "refund"}


def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("guides/python.md")
    assert names["tags"] == [["billing"]]
    assert names["points"].shape == (100, 2)


def test_the_examples_of_graphs_run(tmp_path, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", read("docs/guides/graphs.md"), re.DOTALL)
    exec(code, names := {})
    assert (names["scores"].shape, names["new"].shape) == ((15, 4), (4,))
    assert run_examples("reference/method.md")["clustering"].n_clusters_ == 3


def test_a_saved_plan_can_be_read_as_the_page_on_gcn_plus_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples("reference/gcn_plus.md")
    described, sources = capsys.readouterr().out.splitlines()
    assert "as measurements" in described
    assert f"# {sources}" in read("docs/reference/gcn_plus.md")


def test_the_api_reference_has_every_public_name():
    # The page takes the names of `mlgcn.data` and `mlgcn.functional` from their `__all__`.
    listed = re.findall(
        r"^\.\. \S+:: (?:\S+\.)?(\w+)$", read("docs/reference/api.md"), re.MULTILINE
    )
    assert {*mlgcn.__all__, *mlgcn.testing.__all__, "data", "functional"} <= set(listed)


def test_the_contracts_page_names_every_trait():
    page = read("docs/reference/contract.md")
    named = set(re.findall(r"`(\w+)(?:=False)?`", page))
    assert not {field.name for field in dataclasses.fields(mlgcn.Traits)} - named


def test_the_changelog_and_the_citation_have_this_version():
    assert f"\n## {mlgcn.__version__}\n" in read("CHANGELOG.md")
    assert f"\nversion: {mlgcn.__version__}\n" in read("CITATION.cff")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
