"""Reading and writing the JSON files of a result folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlgcn.errors import InputError
from mlgcn.runtime.files import atomic_write

ANOTHER_FOLDER = "choose another --out"
FORCE_OR_ANOTHER_FOLDER = f"replace those results with --force, or {ANOTHER_FOLDER}"


def to_json(content: Mapping[str, Any]) -> str:
    """Returns the content as indented JSON."""
    return json.dumps(content, indent=1) + "\n"


def read_json(path: Path, advice: str = "delete it and run again") -> dict[str, Any]:
    """Reads a JSON object. If the file is damaged, raises `InputError` with the `advice`."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged; {advice}") from error


def as_stored(content: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the content as it would be read back, so that it can be compared with a file's."""
    return json.loads(to_json(content))


def as_tuples(value: Any) -> Any:
    """Returns a value that was read from JSON with tuples for its lists, so that it is hashable."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def write_if_changed(path: Path, content: bytes) -> None:
    """Writes a file that shards share, unless it already has this content."""
    # On NFS, replacing a file fails the read of another shard that has it open.
    if not (path.exists() and path.read_bytes() == content):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(content)
