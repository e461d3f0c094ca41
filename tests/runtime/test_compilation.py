import gc

import jax.extend.backend
import numpy as np
import pytest

from mlgcn.runtime.compilation import MOST_PROGRAMS, Effort, call, timed_call


def scaled(x, factor, power=1):
    return (x * factor) ** power


def live_programs():
    gc.collect()
    return len(jax.extend.backend.get_backend().live_executables())


def test_only_a_new_shape_or_static_value_compiles(compilations):
    with compilations() as compiled:
        assert timed_call(scaled, np.ones(3), 2.0)[0].tolist() == [2, 2, 2]
        assert call(scaled, np.ones(3), 3.0).tolist() == [3, 3, 3]
    assert len(compiled) == 1
    with compilations() as compiled:
        assert call(scaled, np.ones(3), 3.0, power=2).tolist() == [9, 9, 9]
        call(scaled, np.ones(4), 3.0)
    assert len(compiled) == 2


def test_old_programs_are_freed():
    for size in range(MOST_PROGRAMS):
        timed_call(scaled, np.ones(10 + size), 2.0)
    before = live_programs()
    for size in range(2 * MOST_PROGRAMS):
        timed_call(scaled, np.ones(100 + size), 2.0)
    assert MOST_PROGRAMS <= live_programs() <= before


@pytest.mark.parametrize("effort", Effort)
def test_every_effort_is_one_that_xla_takes(effort):
    assert timed_call(jax.numpy.add, 1, 2, effort=effort)[0] == 3


def test_only_a_quick_compile_for_tiny_rows_is_cut_further():
    tiny, wide, y = np.ones((160, 5)), np.ones((160, 100)), np.ones((160, 3))
    assert Effort.QUICK.for_rows(tiny, y) is Effort.LEAST
    assert Effort.QUICK.for_rows(wide, y) is Effort.QUICK
    assert Effort.FULL.for_rows(tiny, y) is Effort.FULL
