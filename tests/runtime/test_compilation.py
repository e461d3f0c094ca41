import gc
import types

import jax.extend.backend
import numpy as np
import pytest

import mlgcn
from mlgcn.engine.plan import effort_for
from mlgcn.runtime import timing
from mlgcn.runtime.compilation import MOST_PROGRAMS, Effort, call


def scaled(x, factor, power=1):
    return (x * factor) ** power


def live_programs():
    gc.collect()
    return len(jax.extend.backend.get_backend().live_executables())


def test_only_a_new_shape_or_static_value_compiles(compilations):
    with compilations() as compiled:
        assert call(scaled, np.ones(3), 2.0).tolist() == [2, 2, 2]
        assert call(scaled, np.ones(3), 3.0).tolist() == [3, 3, 3]
    assert len(compiled) == 1
    with compilations() as compiled:
        assert call(scaled, np.ones(3), 3.0, power=2).tolist() == [9, 9, 9]
        call(scaled, np.ones(4), 3.0)
    assert len(compiled) == 2


def test_old_programs_are_freed():
    for size in range(MOST_PROGRAMS):
        call(scaled, np.ones(10 + size), 2.0)
    before = live_programs()
    for size in range(2 * MOST_PROGRAMS):
        call(scaled, np.ones(100 + size), 2.0)
    assert MOST_PROGRAMS <= live_programs() <= before


@pytest.mark.parametrize("effort", Effort)
def test_every_effort_is_one_that_xla_takes(effort):
    assert call(jax.numpy.add, 1, 2, effort=effort) == 3


def test_only_a_quick_compile_for_tiny_rows_is_cut_further():
    quick, usual = mlgcn.Traits(quick_compile=True), mlgcn.Traits()
    assert effort_for(quick, 160 * 8) is Effort.LEAST
    assert effort_for(quick, 160 * 103) is effort_for(quick) is Effort.QUICK
    assert effort_for(usual, 160 * 8) is Effort.FULL


def test_the_clock_stops_while_a_program_compiles(monkeypatch):
    def slow_to_trace(x):
        now[0] += 100
        return x

    def work():
        now[0] += 3
        return call(slow_to_trace, 1.0)

    now = [0.0]
    monkeypatch.setattr(timing, "time", types.SimpleNamespace(perf_counter=lambda: now[0]))
    assert timing.timed(work) == (1, pytest.approx(3))
    assert [seconds for _, seconds in timing.each_timed(work() for _ in "ab")] == pytest.approx(
        [3, 3]
    )
