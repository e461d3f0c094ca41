"""Compiled programs, of which only the most recently used are kept.

A plain `jax.jit` keeps a program for every shape that it has seen. Each holds hundreds of memory
maps, and a process that reaches Linux's limit on those dies. So all that the library compiles from
the host goes through `call`.
"""

import enum
import functools
import time
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import jax

MOST_PROGRAMS = 24
# On so few features and labels, optimising a fit takes as long as it would save in ten fits.
_MOST_TINY_CELLS = 8192


class Effort(enum.IntEnum):
    """How hard the compiler tries."""

    FULL = 0
    # The CPU's older code generator takes half the time, but some programs run at half the speed.
    QUICK = 1
    # Without optimising its code either, it takes half of that.
    LEAST = 2

    def for_rows(self, x: Any, y: Any) -> "Effort":
        """Returns the effort for fitting `x` [n, d] to `y` [n, c], less if they are tiny."""
        is_tiny = len(y) * (x.shape[1] + y.shape[1]) <= _MOST_TINY_CELLS
        return Effort.LEAST if self is Effort.QUICK and is_tiny else self

    def options(self) -> dict[str, Any]:
        """Returns XLA's."""
        options: dict[str, Any] = {}
        if self >= Effort.QUICK and jax.__version_info__ < (0, 11):  # It has only the newer one.
            options["xla_cpu_use_fusion_emitters"] = False
        if self is Effort.LEAST and jax.default_backend() == "cpu":
            options["xla_backend_optimization_level"] = 0
        return options


# Lowering a program again, only to find it compiled, takes longer than a small one runs.
_compiled: weakref.WeakSet = weakref.WeakSet()


def call(function: Callable[..., Any], /, *arguments: Any, **static: Hashable) -> Any:
    """Returns function(*arguments, **static), compiled for these shapes and static values."""
    return _program(function, arguments, static, Effort.FULL)(*arguments)


def timed_call(
    function: Callable[..., Any],
    /,
    *arguments: Any,
    effort: Effort = Effort.FULL,
    **static: Hashable,
) -> tuple[Any, float]:
    """Like `call`, and also returns the seconds that it took without compiling."""
    program = _program(function, arguments, static, effort)
    if program not in _compiled and not jax.config.jax_disable_jit:  # type: ignore[attr-defined]
        program.lower(*arguments).compile()
        _compiled.add(program)
    return timed(program, *arguments)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Returns function(*arguments), once it is computed, and the seconds that it took."""
    start = time.perf_counter()
    result = jax.block_until_ready(function(*arguments))
    return result, time.perf_counter() - start


def _program(
    function: Callable[..., Any], arguments: tuple, static: dict[str, Hashable], effort: Effort
) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    return _jit(function, tuple(static.items()), effort, structure, tuple(map(jax.typeof, leaves)))


@functools.lru_cache(MOST_PROGRAMS)
def _jit(function: Callable[..., Any], static: tuple, effort: Effort, *_signature: Hashable) -> Any:
    # JAX holds its programs by weak references to this new function, so they go when it does.
    @functools.wraps(function)
    def program(*arguments: Any) -> Any:
        return function(*arguments, **dict(static))

    return jax.jit(program, compiler_options=effort.options() or None)
