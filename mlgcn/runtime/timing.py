"""The time that work takes, without the time spent compiling it."""

import contextlib
import contextvars
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_seconds_not_timed = contextvars.ContextVar("seconds_not_timed", default=0.0)


def timed(function: Callable[..., _Result], *arguments: Any) -> tuple[_Result, float]:
    """Returns function(*arguments) and its seconds. The function must wait for its devices."""
    start = _clock()
    return function(*arguments), _clock() - start


def each_timed(items: Iterable[_Result]) -> Iterator[tuple[_Result, float]]:
    """Yields each item of a generator with the seconds that it took to make."""
    start = _clock()
    for item in items:
        yield item, _clock() - start
        start = _clock()


@contextlib.contextmanager
def not_timed() -> Iterator[None]:
    """Stops the clock of `timed` and `each_timed`."""
    start = _clock()
    yield
    _seconds_not_timed.set(time.perf_counter() - start)


def _clock() -> float:
    return time.perf_counter() - _seconds_not_timed.get()
