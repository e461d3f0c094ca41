"""A file to be read: its bytes, decompressed if necessary, and hints for the readers."""

import bz2
import contextlib
import dataclasses
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from mlgcn.data import limits
from mlgcn.data.options import Options, items, spelled
from mlgcn.errors import InputError

_PACKED_SUFFIXES = (".gz", ".bz2")
_CHUNK_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """A file, plain or compressed with gzip or bzip2, or a DataFrame in its place.

    Attributes:
        path: Where the file is, or what messages call the DataFrame.
        options: What the user says about it.
        frame: The DataFrame, or the list of dictionaries, if it is one.
        expected_names: Names that mark a row as the header, even if they look like numbers.
        expected_width: The number of features, which gives the orientation of a lone matrix.
        raw_columns: Names or globs of the raw columns, whose cells may hold any words.
        durations_in_ticks: As in `Schema`.
        starts_with_an_edge: For a list of edges, takes its name and first rows, and tells whether
            it lacks a header. Such a list has no totals, and spaces may separate its cells.
    """

    path: Path
    options: Options = dataclasses.field(default_factory=Options)
    frame: Any = None
    expected_names: frozenset[str] = frozenset()
    expected_width: int | None = None
    raw_columns: tuple[str, ...] = ()
    durations_in_ticks: bool = False
    starts_with_an_edge: Callable[[str, Sequence[Sequence[str]]], bool] | None = None

    @property
    def name(self) -> str:
        """What messages call the file."""
        return str(self.path) if str(self.path).isprintable() else repr(str(self.path))

    @property
    def stem(self) -> str:
        """The file's name without the extensions of its format and compression."""
        return self._unpacked_name.stem

    @property
    def suffix(self) -> str:
        """The extension of its format, in lower case."""
        return self._unpacked_name.suffix.lower()

    @property
    def mentioned(self) -> set[str]:
        """The names of the columns that the user, or the training file, says it has."""
        labels = items(self.options.labels) if self.options.labels_file is None else []
        return {*self.expected_names, *self.raw_columns, *labels}

    @property
    def is_lone_text(self) -> bool:
        """Whether one raw column is all that it needs to have."""
        return len(self.raw_columns) == len(self.mentioned) == self.expected_width == 1

    def start(self) -> bytes:
        """Returns enough of the first bytes to tell formats apart."""
        with self.open() as stream:
            return stream.read(1 << 14)

    def read_bytes(self) -> bytes:
        """Returns the unpacked content, once its size is known to be within the limits."""
        with self.open() as stream:
            if isinstance(stream, gzip.GzipFile | bz2.BZ2File):
                # Neither format states a size that can be trusted, so unpack once just to count.
                while stream.read(_CHUNK_BYTES):
                    limits.check_bytes(self.name, stream.tell())
                stream.seek(0)
            else:
                limits.check_bytes(self.name, self.path.stat().st_size)
            content = stream.read()
        if not content:
            raise self.error("is empty")
        return content

    def read_text(self) -> str:
        """Returns the content as text."""
        encoding, option = self.options.encoding or "UTF-8", spelled("encoding")
        try:
            text = self.read_bytes().decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise self.error(f"{option} takes a name such as cp1252, not {encoding!r}") from None
        except UnicodeError:
            raise self.error(
                f"is not {encoding} text; name its encoding with {option}, such as cp1252, "
                "latin-1 or utf-16"
            ) from None
        if (place := text.find("\0")) >= 0:
            line = text.count("\n", 0, place) + 1
            raise self.error(
                f"line {line} holds a NUL character; remove it, or if the file is UTF-16, give "
                f"utf-16 as {option}"
            )
        return text

    @contextlib.contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Opens the content as lines, which keep their endings."""
        with self.open() as stream:
            text = io.TextIOWrapper(stream, self.options.encoding or "UTF-8", newline="")
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text

    def read_archive(self) -> io.BytesIO:
        """Returns the content of a zip archive, once its members are known to be small enough."""
        content = io.BytesIO(self.read_bytes())
        with zipfile.ZipFile(content) as archive:
            limits.check_bytes(self.name, sum(member.file_size for member in archive.infolist()))
        content.seek(0)
        return content

    def check_sparse(self, rows: int, columns: int, values: int = 0) -> None:
        """Refuses a sparse table that is too large, or would be if the caller needs it dense."""
        if not self.options.sparse:
            limits.check_dense_features(self.name, rows, columns)
        limits.check_sparse(self.name, rows, columns, values)

    def error(self, problem: str) -> InputError:
        """Returns the error for a problem with this file."""
        return InputError(f"{self.name}: {problem}")

    def unreadable(self, cause: Exception) -> InputError:
        """Returns the error for a file that a library could not parse."""
        if limits.is_out_of_memory(cause):
            return limits.no_memory(self.name)
        detail = "".join(filter(str.isprintable, " ".join(str(cause).split())))[:200]
        return self.error(
            f"cannot be read; it may be damaged, cut short or not a {self.suffix or 'text'} file "
            f"({detail or type(cause).__name__})"
        )

    @property
    def _unpacked_name(self) -> Path:
        packed = self.path.suffix.lower() in _PACKED_SUFFIXES
        return Path(self.path.stem if packed else self.path.name)

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        """Opens the unpacked content as bytes."""
        if self.path.is_fifo() or self.path.is_char_device():
            raise self.error("is a pipe or a device, which cannot be read twice; save it as a file")
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise self.error(f"cannot be opened: {error.strerror}") from error
        with file:
            try:
                if file.peek().startswith(b"\x1f\x8b"):
                    yield gzip.GzipFile(fileobj=file)
                elif file.peek().startswith(b"BZh"):
                    yield bz2.BZ2File(file)
                else:
                    yield file
            except (OSError, EOFError, zlib.error) as error:
                raise self.unreadable(error) from error


def are_records(rows: object) -> bool:
    """Tells whether the rows are a list of dictionaries, whose keys are the columns."""
    return isinstance(rows, list) and bool(rows) and all(isinstance(row, dict) for row in rows)
