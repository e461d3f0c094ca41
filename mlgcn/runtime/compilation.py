"""Compiled programs, of which only the most recently used are kept.

A plain `jax.jit` keeps a program for every shape that it has seen. Each holds hundreds of memory
maps, and a process that reaches Linux's limit on those dies. So all that the library compiles from
the host goes through `call`, which also keeps every product at full precision.
"""

import enum
import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import jax

from mlgcn.runtime.timing import not_timed

MOST_PROGRAMS = 24


class Effort(enum.IntEnum):
    """How hard the compiler tries."""

    FULL = 0
    # The CPU's older code generator takes half the time, but some programs run at half the speed.
    QUICK = 1
    # As QUICK, and without optimising the machine code, which halves the time again.
    LEAST = 2

    def options(self) -> dict[str, Any]:
        """Returns XLA's compiler options for this effort."""
        options: dict[str, Any] = {}
        if self >= Effort.QUICK and jax.__version_info__ < (0, 11):  # Later ones lack the older.
            options["xla_cpu_use_fusion_emitters"] = False
        if self is Effort.LEAST and jax.default_backend() == "cpu":
            options["xla_backend_optimization_level"] = 0
        return options


# Lowering a program again, only to find it compiled, takes longer than a small one runs.
_compiled: weakref.WeakSet = weakref.WeakSet()


def call(
    function: Callable[..., Any],
    /,
    *arguments: Any,
    effort: Effort = Effort.FULL,
    **static: Hashable,
) -> Any:
    """Returns function(*arguments, **static), compiled for these shapes and static values."""
    leaves, structure = jax.tree.flatten(arguments)
    types = tuple(map(jax.typeof, leaves))
    program = _jit(function, tuple(static.items()), effort, structure, types)
    if program not in _compiled and not jax.config.jax_disable_jit:  # type: ignore[attr-defined]
        with not_timed():
            program.lower(*arguments).compile()
        _compiled.add(program)
    return program(*arguments)


@functools.lru_cache(MOST_PROGRAMS)
def _jit(function: Callable[..., Any], static: tuple, effort: Effort, *_signature: Hashable) -> Any:
    # JAX holds its programs by weak references to this new function, so they go when it does.
    @functools.wraps(function)
    def program(*arguments: Any) -> Any:
        # By default GPUs and TPUs round the operands of some products, and which ones depends on
        # the shapes. A row's scores would then change with its batch, and with loading the model.
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **dict(static))

    return jax.jit(program, compiler_options=effort.options() or None)
