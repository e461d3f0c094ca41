"""Finding a catalogue file: in the user's folder, in the cache, or else at its URL."""

import email.utils
import hashlib
import time
from http import HTTPStatus
from pathlib import Path

from mlgcn.errors import InputError, notify

_TIMEOUT_SECONDS = 15
# The wait before each further attempt, unless the server asks for a longer one.
_PAUSES_SECONDS = (1, 2, 4)
_LONGEST_WAIT_SECONDS = 60
_TEMPORARY_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def fetch(url: str, sha256: str, data_dir: Path | None, name: str | None = None) -> Path:
    """Returns the path of the file at `url`, whose hash is `sha256`. A copy has this `name`."""
    published_name = url.rpartition("/")[2]
    name = name or published_name
    if data_dir and (path := data_dir / name).is_file():
        if _sha256(path) != sha256:
            raise InputError(
                f"{path}: is not the catalogue's file, as its SHA-256 differs; replace it from "
                f"{url}, or give its path to read it as it is"
            )
        return path

    import pooch

    cache = pooch.os_cache("mlgcn")
    if (path := cache / name).is_file() and _sha256(path) == sha256:
        return path
    notify(f"downloading {name} to {cache}")
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        return _download(url, sha256, path)
    except (OSError, ValueError) as error:
        # Failures of the network are OSErrors; pooch reports a wrong hash as a ValueError.
        cause = _cause(error) if isinstance(error, OSError) else "its SHA-256 differs"
        place = data_dir or "a folder, and name that with data_dir= (--data_dir) or MLGCN_DATA"
        renamed = "" if name == published_name else f", rename it {name}"
        raise InputError(
            f"{name}: could not be downloaded ({cause}); get it from {url}{renamed} and put it in "
            f"{place}"
        ) from error
    finally:
        logger.setLevel(level)


def _download(url: str, sha256: str, path: Path) -> Path:
    """Downloads to `path`, and tries again after a failure that may pass. pooch tries only once."""
    import pooch

    def attempt() -> Path:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        return Path(pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader))

    for pause in _PAUSES_SECONDS:
        try:
            return attempt()
        except OSError as error:
            wait = max(pause, _requested_wait(error))
            if not _may_pass(error) or wait > _LONGEST_WAIT_SECONDS:
                raise
            notify(f"{path.name}: {_cause(error)}; trying again in {wait} s")
            time.sleep(wait)
    return attempt()


def _may_pass(error: OSError) -> bool:
    # The errors of requests have a `response`, which is None if no server answered.
    if not hasattr(error, "response"):
        return False  # The disk is at fault.
    if error.response is None:
        return True
    status = error.response.status_code
    return status in _TEMPORARY_REFUSALS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _requested_wait(error: OSError) -> int:
    """Returns the seconds that a `Retry-After` header asks for, as a number or a date, or 0."""
    response = getattr(error, "response", None)
    header = "" if response is None else response.headers.get("Retry-After", "").strip()
    if header.isdecimal():
        return int(header)
    date = email.utils.parsedate_tz(header)
    return max(round(email.utils.mktime_tz(date) - time.time()), 0) if date else 0


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is None:
        return error.strerror or type(error).__name__
    status = f"HTTP {response.status_code} {response.reason}".strip()
    wait = _requested_wait(error)
    return f"{status}, and the server asks for a wait of {wait:,} s" if wait else status


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be opened: {error.strerror}") from error
