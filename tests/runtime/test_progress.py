from unittest import mock

import jax
import numpy as np
import pytest

import mlgcn
from mlgcn.runtime import console
from mlgcn.runtime.progress import listening, report, report_traced


def test_a_program_reports_to_whoever_listens_when_it_runs():
    @jax.jit
    def count(total):
        def add(step, _):
            report_traced("adding", step + 1, total, every=3)

        jax.lax.fori_loop(0, total, add, None)

    heard = []
    for listener in (lambda *_: None, lambda *said: heard.append(said)):
        with listening(listener):
            count(5)
            jax.effects_barrier()
    report("too late", 1, 2)
    assert sorted(heard) == [("adding", 2, 5), ("adding", 5, 5)]


def test_a_batch_of_loops_of_unlike_lengths_never_calls_the_host():
    def count(total):
        def add(step, so_far):
            report_traced("adding", step + 1, total, every=50)
            return so_far + 1

        return jax.lax.fori_loop(0, total, add, 0)

    batched, totals, heard = jax.jit(jax.vmap(count)), np.array([100, 120]), []
    with listening(lambda *said: heard.append(said)):
        np.testing.assert_array_equal(batched(totals), totals)
        jax.effects_barrier()
    assert not heard
    assert "callback" not in batched.lower(totals).as_text()
    assert "callback" in jax.jit(count).lower(100).as_text()


def test_a_program_has_no_callback_where_jax_has_no_cpu_to_run_one(monkeypatch):
    def effects():
        return jax.make_jaxpr(lambda done: report_traced("adding", done, 5))(1).effects

    assert effects()
    monkeypatch.setattr(jax, "local_devices", mock.Mock(side_effect=RuntimeError("no backend")))
    assert not effects()


@pytest.mark.parametrize("name", ["prior", "on_host"])
def test_a_long_prediction_reports_its_blocks(name, make_problem, registry, monkeypatch):
    class OnHost(mlgcn.METHODS["prior"]):
        traits = mlgcn.Traits(traced_fit=False, traced_predict=False)

    mlgcn.register("on_host", OnHost)
    monkeypatch.setattr("mlgcn.engine.predict._HOST_CHUNK_ROWS", 256)
    x, y = make_problem()
    model, heard = mlgcn.make_classifier(name).fit(x, y), []
    with listening(lambda *said: heard.append(said)):
        assert len(model.predict(np.tile(x, (10, 1)))) == 600
    assert heard == [("scoring rows", done, 3) for done in (1, 2, 3)]


def test_a_log_gets_a_line_only_after_a_long_silence(monkeypatch, capsys):
    with console.progress_bar(None, "Fitting"):
        report("early", 1, 4)
        monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0)
        report("training", 3, 4)
        report("training", 4, 4)
    assert capsys.readouterr().err == "Fitting: training, 75%\n"


def test_a_terminal_shows_a_stage_until_it_is_done(monkeypatch):
    monkeypatch.setattr(console.Console, "is_terminal", True)
    with console.progress_bar(None, "Fitting") as progress:
        report("training", 3, 4)
        stage = progress.tasks[1]
        assert (stage.description.strip(), stage.percentage, stage.visible) == (
            "training",
            75,
            True,
        )
        report("training", 4, 4)
        assert not stage.visible
