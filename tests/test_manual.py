import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from mlgcn.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page):
    names, text = {}, (ROOT / "docs" / page).read_text("utf-8")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert {main(shlex.split(line)[1:]) for line in code.splitlines()} == {0}
    return names


def test_the_guides_job_runs_on_files_in_its_sources_format(make_tickets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("task-specific-datasets/nlupp/data/banking")).mkdir(parents=True)
    for fold in range(20):
        records = [
            {"text": text} | ({"intents": tags.split(";")} if tags else {})
            for text, tags in make_tickets(10, seed=fold)[["text", "tags"]].to_numpy()
        ]
        (folder / f"fold{fold}.json").write_text(json.dumps(records))
    tagger = run_examples("guide.md")["tagger"]

    assert tagger.predict_tags(["please refund my invoice"]) == [["billing"]]
    assert json.loads(Path("scores.json").read_text())["micro_precision"] >= 0.88
    assert pd.read_csv("tagged.csv")["id"].tolist() == list(range(40))
    assert set(pd.read_csv("why.csv")["training_text"]) <= set(pd.read_csv("train.csv")["text"])


def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("python.md")
    assert names["tags"] == [["billing"]]
    assert names["points"].shape == (100, 2)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
