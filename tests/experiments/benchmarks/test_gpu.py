from unittest import mock

import mlgcn
from experiments.benchmarks import gpu


def test_the_chosen_checks_all_run_and_those_that_fail_are_named(monkeypatch, capsys):
    checks = {
        "offline": mock.Mock(side_effect=mlgcn.InputError("no download")),
        "crashes": mock.Mock(side_effect=ChildProcessError("no memory")),
        "differs": mock.Mock(return_value=False),
        "agrees": mock.Mock(return_value=True),
    }
    monkeypatch.setattr(gpu, "checks", lambda rows: checks)
    monkeypatch.setattr(gpu, "device_name", lambda platform: "a card")
    monkeypatch.setattr(gpu, "jax", mock.Mock())

    monkeypatch.setattr("sys.argv", ["gpu"])
    assert gpu.main() == 1
    assert capsys.readouterr().out.endswith("failed: offline, crashes, differs\n")
    checks["agrees"].assert_called_once_with(platform="cuda")

    monkeypatch.setattr("sys.argv", ["gpu", "--only", "agrees"])
    assert gpu.main() == 0
