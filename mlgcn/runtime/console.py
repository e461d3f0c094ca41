"""The commands' output: tables, progress bars, and one-line notices and errors."""

import contextlib
import io
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from mlgcn.errors import InputError, Notice
from mlgcn.runtime.interrupts import INTERRUPTED
from mlgcn.runtime.progress import listening

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_LONG_SECONDS = 5
_SECONDS_BETWEEN_LINES = 20


def console(stderr: bool = False, width: int | None = None) -> Console:
    """Returns a console that never reads users' text as markup."""
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def one_line(text: str) -> str:
    """Replaces line breaks and terminal control characters by spaces."""
    return _CONTROL_CHARACTERS.sub(" ", text).strip()


def say(message: str) -> None:
    """Writes one line to standard error."""
    print(one_line(message), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_bar(total: int | None, description: str = "") -> Iterator[Progress]:
    """Shows a bar with one task, which is disabled unless standard error is a terminal.

    Stages reported through `runtime.progress` get a second bar, or in a log an occasional line.
    """
    terminal = console(stderr=True)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=terminal,
        transient=True,
        refresh_per_second=4,
        disable=not terminal.is_terminal,
    )
    progress.add_task(one_line(description), total=total)
    listener = _StageLines(progress) if progress.disable else _StageBar(progress)
    # Older releases of rich print an empty line when a disabled bar stops.
    with contextlib.nullcontext() if progress.disable else progress, listening(listener):
        yield progress


@contextlib.contextmanager
def working(description: str) -> Iterator[None]:
    """Shows a moving bar on a terminal. In a log, writes one line if the work takes long."""
    announcement = threading.Timer(_LONG_SECONDS, say, [f"{description} ..."])
    with progress_bar(None, description) as progress:
        if progress.disable:
            announcement.start()
        try:
            yield
        finally:
            announcement.cancel()


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a table whose first column is text, and never cuts a cell short to fit."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(name, justify="right" if position else "left")
    for row in rows:
        table.add_row(*map(one_line, row))
    print(f"\n{one_line(title)}")
    console(width=10_000).print(table)


def run_command(command: Callable[[], int]) -> int:
    """Runs a command and returns its exit status. Errors in the input give no traceback.

    The command carries on if its output cannot be written, as happens after `| head`.
    """
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say(f"{'note' if issubclass(category, Notice) else 'warning'}: {message}")

    out, err = _Output(sys.stdout), _Output(sys.stderr)
    with (
        warnings.catch_warnings(),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        warnings.simplefilter("always", Notice)
        warnings.showwarning = show
        try:
            status = command()
            out.flush()
            if out.error is None or isinstance(out.error, BrokenPipeError):
                return status
            say(f"error: the work is done, but its output could not be printed: {out.error}")
        except InputError as error:
            say(f"error: {error}")
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            say(f"error: {cause}")
        except MemoryError as error:
            say(f"error: not enough memory. {error}")
        except KeyboardInterrupt as interruption:
            say("; ".join(["interrupted", *interruption.args]))
            return INTERRUPTED
    return 1


class _StageBar:
    """A listener that shows the current stage as a second bar, beneath the main one."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._task = progress, progress.add_task("", visible=False)
        self._stage: str | None = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        is_running = done < total
        if is_running and stage != self._stage:
            self._progress.reset(self._task, description=f"  {one_line(stage)}")
        self._stage = stage if is_running else None
        self._progress.update(self._task, completed=done, total=total, visible=is_running)


class _StageLines:
    """A listener that logs the current stage at intervals, while the main task stays the same."""

    def __init__(self, progress: Progress) -> None:
        self._task = progress.tasks[0]
        self._work, self._since = self._task.description, time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        work, now = self._task.description, time.monotonic()
        if work != self._work:
            self._work, self._since = work, now
        elif done < total and now - self._since >= _SECONDS_BETWEEN_LINES:
            self._since = now
            say(f"{work}: {stage}, {100 * done // total}%")


class _Output:
    """A text stream that escapes what it cannot encode, and records an `error` without raising."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # The stream is None after `>&-`.
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        with self._recording_errors():
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._recording_errors():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _recording_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error
            # Later output is discarded, or Python would fail again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
