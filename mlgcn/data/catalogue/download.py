"""Finding a catalogue file: in the user's folder, in the cache, or else at its URL."""

import hashlib
from pathlib import Path

from mlgcn.errors import InputError, notify

_TIMEOUT_SECONDS = 15


def fetch(url: str, sha256: str, data_dir: Path | None) -> Path:
    """Returns the path of the file that `url` names, whose content has the hash `sha256`."""
    name = url.rpartition("/")[2]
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
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        return Path(pooch.retrieve(url, sha256, name, cache, downloader=downloader))
    except (OSError, ValueError) as error:
        # Failures of the network are OSErrors; pooch reports a wrong hash as a ValueError.
        cause = type(error).__name__ if isinstance(error, OSError) else "its SHA-256 differs"
        place = data_dir or "a folder, and name that with data_dir= (--data_dir) or MLGCN_DATA"
        raise InputError(
            f"{name}: could not be downloaded ({cause}); get it from {url} and put it in {place}"
        ) from error
    finally:
        logger.setLevel(level)


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be opened: {error.strerror}") from error
