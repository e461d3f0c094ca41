"""Compiled programs, of which only the most recently used are kept.

A plain `jax.jit` keeps a program for every shape that it has seen. Each holds hundreds of memory
maps, and a process that reaches Linux's limit on those dies. So all that the library compiles from
the host goes through `call`.
"""

import functools
import time
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import jax

MOST_PROGRAMS = 24
# The CPU's older code generator takes half the time, but some of its programs run at half the
# speed. JAX 0.11 has only the newer one.
_QUICK_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}

# Lowering a program again, only to find it compiled, takes longer than a small one runs.
_compiled: weakref.WeakSet = weakref.WeakSet()


def call(function: Callable[..., Any], /, *arguments: Any, **static: Hashable) -> Any:
    """Returns function(*arguments, **static), compiled for these shapes and static values."""
    return _program(function, arguments, static)(*arguments)


def timed_call(
    function: Callable[..., Any], /, *arguments: Any, quick: bool = False, **static: Hashable
) -> tuple[Any, float]:
    """Like `call`, and also returns the seconds that it took without compiling.

    `quick` asks for a short compile, at some risk to the program's speed.
    """
    program = _program(function, arguments, static, quick)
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
    function: Callable[..., Any], arguments: tuple, static: dict[str, Hashable], quick: bool = False
) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    return _jit(function, tuple(static.items()), quick, structure, tuple(map(jax.typeof, leaves)))


@functools.lru_cache(MOST_PROGRAMS)
def _jit(function: Callable[..., Any], static: tuple, quick: bool, *_signature: Hashable) -> Any:
    # JAX holds its programs by weak references to this new function, so they go when it does.
    @functools.wraps(function)
    def program(*arguments: Any) -> Any:
        return function(*arguments, **dict(static))

    return jax.jit(program, compiler_options=_QUICK_OPTIONS if quick else None)
