"""Where a pretrained model is, and at which revision: on the Hugging Face Hub, or in a folder."""

import contextlib
import hashlib
import os
from pathlib import Path

from mlgcn.errors import InputError, quote
from mlgcn.runtime.caches import cache_folder
from mlgcn.runtime.files import atomic_write

_OWNER = "sentence-transformers"
_FOLDER_HASH = "sha256:"
# A sentence-transformers model has the first of these, and a plain transformer only the second.
_MODULES, _CONFIG = "modules.json", "config.json"


def identify(name: str | os.PathLike[str], for_text: bool = True) -> tuple[str, str]:
    """Returns the full name and the revision of a folder, a Hub `name`, or `name@revision`."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder.resolve()), _folder_revision(folder)
    repository, _, revision = str(name).partition("@")
    full_name = f"{_OWNER}/{repository}" if for_text and "/" not in repository else repository
    try:
        file = (_text_model_file if for_text else _config_file)(full_name, revision or None)
    except Exception as error:  # The Hub's client also raises the errors of its HTTP library.
        raise InputError(
            f"the encoder {quote(str(name))} is not a folder, and {_hub_refusal(error)}"
        ) from error
    # The cache keeps each commit's files in a folder of its name.
    return full_name, Path(file).parent.name


def is_folder(revision: str) -> bool:
    """Tells whether this is the revision of a folder, and not a commit on the Hub."""
    return revision.startswith(_FOLDER_HASH)


def last_path(name: str, revision: str) -> str:
    """Returns a folder's path, given that or only its last part.

    A saved model holds no path, so the user's own cache remembers where each folder was last used.
    One that it does not know is taken to be in the working directory.
    """
    if not Path(name).is_absolute():
        with contextlib.suppress(OSError):
            return os.fsdecode(_record(revision).read_bytes())
    return str(Path(name).absolute())


def folder_of(name: str, revision: str, option: str) -> Path:
    """Returns the folder at its `last_path`, unless it is gone or has changed; and remembers it."""
    if not (folder := Path(last_path(name, revision))).is_dir():
        raise InputError(
            f"the model's encoder was in a folder called {quote(folder.name)}, which is gone or on "
            f"another machine; say where it is with {option}= (--{option})"
        )
    if _folder_revision(folder) != revision:
        raise InputError(
            f"the encoder in {folder} has changed since the fit; restore it, or fit again"
        )
    with contextlib.suppress(OSError):  # The cache may be read-only.
        _record(revision).parent.mkdir(0o700, parents=True, exist_ok=True)
        with atomic_write(_record(revision), private=True) as file:
            file.write(os.fsencode(folder))
    return folder


def _record(revision: str) -> Path:
    # The revision comes from a model's file, so it is not trusted to be a file name.
    name = hashlib.sha256(revision.encode()).hexdigest()
    return cache_folder("encoders") / name


def _folder_revision(folder: Path) -> str:
    if not any((folder / name).is_file() for name in (_MODULES, _CONFIG)):
        raise InputError(f"the folder {folder} holds no pretrained model")
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        if (folder / name).is_file() and not (is_hidden or name.endswith(".md")):
            with (folder / name).open("rb") as file:
                digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return _FOLDER_HASH + digest.hexdigest()


def _config_file(name: str, revision: str | None) -> str:
    import huggingface_hub as hub

    return hub.hf_hub_download(name, _CONFIG, revision=revision)


def _text_model_file(name: str, revision: str | None) -> str:
    import huggingface_hub as hub

    where: dict = {"revision": revision, "cache_dir": os.environ.get("SENTENCE_TRANSFORMERS_HOME")}
    try:
        return hub.hf_hub_download(name, _MODULES, **where)
    except hub.errors.EntryNotFoundError as error:
        # If the file is merely out of reach, the library would silently build another encoder.
        is_absent = isinstance(error, hub.errors.RemoteEntryNotFoundError) or (
            hub.try_to_load_from_cache(name, _MODULES, **where) is hub._CACHED_NO_EXIST
        )
        if not is_absent:
            raise
        return hub.hf_hub_download(name, _CONFIG, **where)


def _hub_refusal(error: Exception) -> str:
    from huggingface_hub import errors

    causes = {
        errors.GatedRepoError: "it is gated on the Hugging Face Hub; accept its terms, and log in",
        errors.RevisionNotFoundError: "the Hugging Face Hub has no such revision of it",
        errors.RepositoryNotFoundError: "the Hugging Face Hub has no public model of that name",
        errors.RemoteEntryNotFoundError: "on the Hugging Face Hub it is no model that can embed",
    }
    found = (cause for kind, cause in causes.items() if isinstance(error, kind))
    return next(
        found,
        "it could not be fetched from the Hugging Face Hub; check its name and your connection",
    )
