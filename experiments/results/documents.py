"""Reading and writing the JSON files of a result folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlgcn.errors import InputError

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
