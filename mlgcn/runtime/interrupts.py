"""Ending a script cleanly on Ctrl-C, whatever it is doing at the time."""

import contextlib
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

INTERRUPTED = 130

# Importing and tracing create millions of objects. Collecting garbage after every 700, as Python
# does by default, adds a second to a small fit.
_OBJECTS_PER_COLLECTION = 50_000


def run_script(main: Callable[[], int]) -> NoReturn:
    """Exits with the status of `main`, or after Ctrl-C with 130 and no traceback."""
    interruptions: list[int] = []

    def on_signal(number: int, frame: FrameType | None) -> None:
        interruptions.append(number)
        # An extension module can crash if its import is cut short by an exception.
        if any("importlib" in outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)):
            _exit_now()
        raise KeyboardInterrupt

    def on_unraisable(unraisable: Any) -> None:
        # Python drops an exception that is raised inside a callback of its garbage collector.
        if interruptions:
            _exit_now()
        sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_unraisable
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        status = main()
    finally:
        if interruptions:  # A library may have caught the KeyboardInterrupt, or replaced it.
            _exit_now()
    gc.freeze()  # Otherwise the interpreter scans all of JAX's objects as it shuts down.
    sys.exit(status)


def _exit_now() -> NoReturn:
    """Skips the interpreter's shutdown, which crashes while XLA is compiling on another thread."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError, RuntimeError):
            stream.flush()
    os._exit(INTERRUPTED)
