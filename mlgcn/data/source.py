"""A file to be read: its bytes, unpacked if need be, and what the caller expects of it."""

import bz2
import contextlib
import dataclasses
import fnmatch
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from mlgcn.data import limits
from mlgcn.data.spelling import fold
from mlgcn.errors import InputError

_PACKED_SUFFIXES = (".gz", ".bz2")
_CHUNK_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, plain or compressed with gzip or bzip2.

    Attributes:
        path: Where it is.
        id_column: A column whose cells must be kept as written.
        expected_names: Names that mark a row as the header, even if they look like numbers.
        expected_width: The number of features, which tells which way round a lone matrix is.
        label_variable: What the user calls the labels, which may be the name of a matrix.
        ignored_variables: Names that the user leaves out, which may be those of matrices.
        text_columns: Names or globs of the columns of free text, whose cells are no notes.
        may_stay_sparse: Whether the caller takes sparse features. If not, they must fit as dense.
    """

    path: Path
    id_column: str | None = None
    expected_names: frozenset[str] = frozenset()
    expected_width: int | None = None
    label_variable: str | None = None
    ignored_variables: frozenset[str] = frozenset()
    text_columns: tuple[str, ...] = ()
    may_stay_sparse: bool = False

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

    def is_text(self, heading: str) -> bool:
        """Returns whether the column under this heading is one of `text_columns`."""
        name, chosen = fold(heading), map(fold, self.text_columns)
        return any(name == each or fnmatch.fnmatchcase(name, each) for each in chosen)

    def start(self) -> bytes:
        """Returns enough of the first bytes to tell formats apart."""
        with self._open() as stream:
            return stream.read(1 << 14)

    def read_bytes(self) -> bytes:
        """Returns the unpacked content, once its size is known to be within the limits."""
        with self._open() as stream:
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
        try:
            text = self.read_bytes().decode("utf-8-sig")
            if "\0" not in text:
                return text
        except UnicodeDecodeError:
            pass
        raise self.error("is not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)")

    def read_archive(self) -> io.BytesIO:
        """Returns the content of a zip archive, once its members are known to be small enough."""
        content = io.BytesIO(self.read_bytes())
        with zipfile.ZipFile(content) as archive:
            limits.check_bytes(self.name, sum(member.file_size for member in archive.infolist()))
        content.seek(0)
        return content

    def check_sparse(self, rows: int, columns: int, values: int = 0) -> None:
        """Refuses a sparse table that is past the limits, in the form that the caller takes."""
        if not self.may_stay_sparse:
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
            f"is damaged, cut short or not a {self.suffix or 'text'} file "
            f"({detail or type(cause).__name__})"
        )

    @property
    def _unpacked_name(self) -> Path:
        packed = self.path.suffix.lower() in _PACKED_SUFFIXES
        return Path(self.path.stem if packed else self.path.name)

    @contextlib.contextmanager
    def _open(self) -> Iterator[io.BufferedIOBase]:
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
