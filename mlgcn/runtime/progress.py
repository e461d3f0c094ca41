"""Progress reports from long computations. Only the commands listen and show them."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

# Takes the stage's name, the parts done and the total parts. It may be called on any thread.
Listener = Callable[[str, int, int], None]

_Item = TypeVar("_Item")

# This is a global because the threads that run JAX's callbacks would not see a context variable.
_listeners: list[Listener] = []


def report(stage: str, done: int, total: int) -> None:
    """Tells the innermost listener, if any, that `done` of a `stage`'s `total` parts are done.

    A stage is a few lower-case words, such as "finding neighbours".
    """
    for listener in _listeners[-1:]:
        listener(stage, int(done), int(total))


def report_traced(stage: str, done: Any, total: Any, every: int = 1) -> None:
    """Like `report`, inside compiled code, where both numbers may be traced.

    A report takes a millisecond, so a loop of quick steps should report once in `every` steps.
    JAX's persistent cache does not store a program that calls this, so use it only on large data.
    Under `vmap`, numbers that differ within the batch are not reported.
    """
    import jax

    try:
        jax.local_devices(backend="cpu")
    except RuntimeError:
        return  # A callback needs a CPU device, and with JAX_PLATFORMS=cuda there is none.

    @jax.custom_batching.custom_vmap
    def send_if_due(done: Any, total: Any) -> None:
        def send() -> None:
            jax.debug.callback(functools.partial(report, stage), done, total)

        jax.lax.cond((total - done) % every == 0, send, lambda: None)

    # In a batch `cond` runs both branches, so every job would call the host at every step.
    send_if_due.def_vmap(lambda *_: (None, None))
    send_if_due(done, total)


def reporting(stage: str, items: Iterable[_Item], total: int) -> Iterator[_Item]:
    """Yields `total` items, and reports each one as done when the next is asked for."""
    for done, item in enumerate(items, 1):
        yield item
        report(stage, done, total)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Sends the reports of all threads to `listener` while the context is open."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def silenced() -> contextlib.AbstractContextManager[None]:
    """Returns a context in which no report is heard."""
    return listening(lambda *_: None)
