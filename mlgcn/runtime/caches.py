"""The user's cache directory, and the arrays that are kept in it by their content."""

import contextlib
import hashlib
import os
import sqlite3
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import platformdirs

from mlgcn.errors import notify
from mlgcn.settings import Rule

_SIZE_VARIABLE, _DEFAULT_MEGABYTES = "MLGCN_CACHE_MB", "1000"
# Over the cap, this share of the entries goes at a time, those unused for longest first.
_EVICTED_SHARE = 0.1
_KEYS_AT_ONCE, _WAIT_SECONDS = 500, 30

# A database that has failed is not waited for again.
_unusable: set[Path] = set()


def cache_folder(name: str) -> Path:
    """Returns a folder in the user's cache directory, which need not exist yet."""
    return platformdirs.user_cache_path("mlgcn") / name


def make_private(folder: Path, kept: str) -> bool:
    """Makes the folder, and tells whether only the user can write to it. If not, it says so."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not hasattr(os, "getuid"):
        return True  # Windows gives a user's cache directory to that user alone.
    status = folder.stat()
    # Whoever owns a link to the folder can point it elsewhere later.
    owners = {status.st_uid, folder.lstat().st_uid}
    if owners == {os.getuid()} and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return True
    notify(f"{kept} are not kept, because others can write to {folder}")
    return False


def recall(namespace: str, contents: Sequence[str]) -> dict[str, bytes]:
    """Returns the cached value of each of these contents that has one in the namespace."""
    content_of = {_key(namespace, content): content for content in contents}
    found: dict[str, bytes] = {}
    with contextlib.suppress(_Unavailable), _database() as database:
        for start in range(0, len(keys := list(content_of)), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            among = f"WHERE key IN ({','.join('?' * len(some))})"
            rows = database.execute(f"SELECT key, value FROM entries {among}", some)
            found |= {content_of[key]: value for key, value in rows}
            database.execute(f"UPDATE entries SET used = ? {among}", [time.time(), *some])
    return found


def remember(namespace: str, values: Mapping[str, bytes]) -> None:
    """Caches a value for each content. Only a hash of the content is stored."""
    rows = [(_key(namespace, content), time.time(), value) for content, value in values.items()]
    with contextlib.suppress(_Unavailable), _database() as database:
        database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
        while _used_bytes(database) > _most_bytes():
            [count] = database.execute("SELECT count(*) FROM entries").fetchone()
            if not count:
                break
            oldest = "SELECT key FROM entries ORDER BY used LIMIT ?"
            evicted = int(_EVICTED_SHARE * count) + 1
            database.execute(f"DELETE FROM entries WHERE key IN ({oldest})", [evicted])


class _Unavailable(Exception):
    """The cache is off, or cannot be used. The caller then computes what it needs."""


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """Opens one transaction. Processes take turns, and each thread needs its own connection."""
    path = cache_folder("embeddings") / "entries.sqlite"
    try:
        if path in _unusable or not (_most_bytes() and make_private(path.parent, "embeddings")):
            raise _Unavailable
        path.touch(0o600)
        with contextlib.closing(sqlite3.connect(path, _WAIT_SECONDS)) as database, database:
            database.executescript(
                "PRAGMA auto_vacuum = FULL;"
                "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used REAL, value BLOB);"
                "CREATE INDEX IF NOT EXISTS by_use ON entries (used);"
            )
            yield database
    except (OSError, sqlite3.OperationalError) as error:  # The disk is read-only, full or busy.
        _unusable.add(path)
        notify(f"embeddings are not kept, because {path} cannot be used: {error}")
        raise _Unavailable from error
    except sqlite3.DatabaseError as error:
        path.unlink(missing_ok=True)  # It is damaged, and the next use starts anew.
        raise _Unavailable from error


def _key(namespace: str, content: str) -> bytes:
    return hashlib.sha256(f"{namespace}\0{content}".encode(errors="surrogatepass")).digest()


def _most_bytes() -> float:
    megabytes = os.environ.get(_SIZE_VARIABLE) or _DEFAULT_MEGABYTES
    return 1e6 * Rule(float, at_least=0).parse(_SIZE_VARIABLE, megabytes)


def _used_bytes(database: sqlite3.Connection) -> int:
    names = ("page_count", "freelist_count", "page_size")
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    return (pages - free) * size
