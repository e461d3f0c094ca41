import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mlgcn


def on_emotions_split(name, data_dir):
    data = mlgcn.load_dataset("emotions", data_dir=data_dir)
    model, x = mlgcn.make_classifier(name).fit(data.x[:474], data.y[:474]), data.x[474:]
    return mlgcn.evaluate(data.y[474:], model.decision_function(x), model.predict(x))


def through_runner(out, *flags):
    """Runs the real command, in a process without the suite's settings for quick compiling."""
    command = [sys.executable, "-m", "experiments.main", "--noise=0", f"--out={out}", *flags]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    return pd.read_csv(out / "results.csv").mean(numeric_only=True)


def on_yeast(out, *flags):
    return through_runner(out, *flags)[["hamming_loss", "average_precision"]]


def test_mlknn_does_not_count_a_row_as_its_own_neighbour(data_dir):
    assert on_emotions_split("mlknn", data_dir)["hamming_loss"] == pytest.approx(0.18908, abs=1e-5)


def test_br_on_emotions(data_dir):
    result = on_emotions_split("br", data_dir)
    assert (result["average_precision"], result["mean_average_precision"]) == pytest.approx(
        (0.793, 0.714), abs=1e-3
    )


@pytest.mark.slow
def test_gcn_on_yeast(tmp_path):
    hamming_loss, average_precision = on_yeast(tmp_path)
    assert hamming_loss <= 0.192
    assert average_precision >= 0.768


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "published_loss", "published_precision"),
    [("mlknn", 0.194, 0.765), ("bpmll", 0.206, 0.756)],
)
def test_zhang_and_zhous_scores_on_yeast(tmp_path, name, published_loss, published_precision):
    ours = on_yeast(tmp_path, f"--methods={name}", "--folds=10")
    assert ours.tolist() == pytest.approx([published_loss, published_precision], abs=0.003)


@pytest.mark.slow
def test_rank_svm_on_yeast(tmp_path):
    # Zhang and Zhou's 0.207 and 0.749 are of another kernel. These are the manual's, and better.
    ours = on_yeast(tmp_path, "--methods=mlsvm", "--folds=10")
    assert ours.tolist() == pytest.approx([0.198, 0.765], abs=0.002)


@pytest.mark.slow
def test_lift_on_emotions_is_near_chen_and_zhangs_scores(tmp_path, data_dir):
    flags = ["--dataset=emotions", f"--data_dir={data_dir}", "--folds=10", "--noreport"]
    # One seed's k-means and folds move one-error by about 0.01.
    runs = (through_runner(tmp_path / s, "--methods=lift", f"--seed={s}", *flags) for s in "012")
    ours = sum(runs) / 3
    ours["coverage"] /= 6  # They divide it by the number of labels.
    published = {
        "hamming_loss": 0.179,
        "one_error": 0.238,
        "coverage": 0.283,
        "ranking_loss": 0.144,
        "average_precision": 0.818,
    }
    assert ours[list(published)].to_dict() == pytest.approx(published, abs=0.01)
