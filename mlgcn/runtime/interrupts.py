"""Ending a script cleanly on Ctrl-C, wherever that finds it."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

INTERRUPTED = 130


def run_script(main: Callable[[], int]) -> NoReturn:
    """Exits with the status of `main`, or after Ctrl-C with 130 and no traceback."""
    interruptions: list[int] = []

    def on_signal(number: int, _: object) -> None:
        interruptions.append(number)
        raise KeyboardInterrupt

    def on_unraisable(unraisable: Any) -> None:
        # Python drops an exception that is raised inside a callback of its garbage collector.
        if interruptions:
            _exit_now()
        sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_unraisable
    try:
        status = main()
    finally:
        # An extension module that is being imported turns the interruption into other errors.
        if interruptions:
            _exit_now()
    sys.exit(status)


def _exit_now() -> NoReturn:
    """Skips the interpreter's shutdown, which crashes while XLA is compiling on another thread."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()
    os._exit(INTERRUPTED)
