import pytest

from experiments.main import main

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.mark.parametrize("flag", ["--force", "--nocompute"])
@pytest.mark.parametrize(
    "name",
    [
        "results.csv",
        "run.json",
        "report/report.md",
        "report/tables.tex",
        "report/per_label.csv",
        "report/figures/noise_one_error.pdf",
    ],
)
def test_a_users_file_in_a_result_folder_is_never_replaced(toy, stored, capsys, name, flag):
    (path := stored / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    assert main([*toy, "--methods=prior,br", "--report", flag, f"--out={stored}"]) == 1
    assert f"{path} exists and was not written by this runner" in capsys.readouterr().err
    assert path.read_text() == "mine"


def test_a_column_of_notes_makes_the_table_the_users(toy, stored):
    noted = (stored / "results.csv").read_text().replace("\n", ",note\n")
    (stored / "results.csv").write_text(noted)
    assert main([*toy, "--methods=prior", f"--out={stored}"]) == 1
    assert (stored / "results.csv").read_text() == noted


def test_a_new_report_removes_the_last_ones_tables_but_not_a_copy_of_one(stored):
    flags, tables = [f"--out={stored}", "--nocompute"], stored / "report/tables"
    assert main(flags) == 0
    (tables / "scores_for_the_paper.tex").write_text("mine")
    assert list(tables.glob("*0p1*"))
    assert main([*flags, "--noise=0"]) == 0
    assert (list(tables.glob("*0p1*")), (tables / "scores_for_the_paper.tex").exists()) == (
        [],
        True,
    )
