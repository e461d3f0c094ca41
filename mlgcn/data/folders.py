"""A folder of pictures, or one picture, as new rows for a model of pictures."""

from pathlib import Path

from mlgcn.data.schema import Schema
from mlgcn.errors import InputError, listing, notify
from mlgcn.portable.pictures import SUFFIXES


def holds_pictures(path: Path) -> bool:
    """Tells whether a path is a folder or a picture, and so no table."""
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def list_pictures(path: Path, schema: Schema) -> list[dict[str, str]]:
    """Returns a row for each picture in a folder or below it, named from the folder above."""
    column, *others = [*schema.image_columns, *(f.name for f in schema.features)]
    if needed := [name for name in dict.fromkeys(others) if name != column]:
        raise InputError(f"{path}: the model also needs {listing(needed)}, so give it a table")
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    # Hidden files include the ._ companions that macOS writes beside each picture.
    shown = [
        f for f in found if f == path or not any(p[0] == "." for p in f.relative_to(path).parts)
    ]
    names = [file.relative_to(path.parent).as_posix() for file in shown if not file.is_dir()]
    if skipped := [name for name in names if not name.lower().endswith(SUFFIXES)]:
        notify(f"{path}: skipped {listing(skipped)}; convert any that are pictures to JPEG or PNG")
    if len(skipped) == len(names):
        raise InputError(f"{path}: holds no picture that ends in {', '.join(SUFFIXES)}")
    return [{column: name} for name in names if name.lower().endswith(SUFFIXES)]
