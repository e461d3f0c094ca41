"""Embeddings from sentence-transformers, an optional extra that is imported only when needed."""

import functools
import hashlib
import importlib.util
import math
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import InputError, describe_error, quote
from mlgcn.runtime.progress import reporting

_OWNER = "sentence-transformers"
_FOLDER_HASH = "sha256:"
# An encoder reads only a few hundred tokens, so tokenising a longer text would waste time.
_MOST_CHARACTERS = 20_000
_TEXTS_PER_REPORT = 256


class Encoder(NamedTuple):
    """A pretrained text encoder, identified precisely enough to be loaded again.

    Attributes:
        name: The model's name on the Hugging Face Hub, or the absolute path of its folder.
        revision: The commit hash on the Hub, or a hash of the folder's files.
        width: The number of dimensions of an embedding.
    """

    name: str
    revision: str
    width: int

    @classmethod
    def find(cls, name: str | os.PathLike[str]) -> Self:
        """Returns the encoder in this folder, or else the latest revision of this Hub model."""
        _require_extra()
        if (folder := Path(name).expanduser()).is_dir():
            name, revision = str(folder.resolve()), _folder_revision(folder)
        else:
            name = str(name) if "/" in str(name) else f"{_OWNER}/{name}"
            revision = _hub_revision(name)
        return cls(name, revision, _load(name, revision).get_embedding_dimension())

    def moved_to(self, name: str | os.PathLike[str]) -> Self:
        """Returns the same encoder in another folder, or under another name on the Hub."""
        if (found := self.find(name)).revision != self.revision:
            raise InputError(
                f"the encoder {quote(found.name)} is not the one that this model was fitted with, "
                f"which was {quote(self.name)} at revision {self.revision}"
            )
        return found

    def embed(self, texts: np.ndarray) -> np.ndarray:
        """Returns embeddings [..., width] of length 1, and zeros for an empty text."""
        embeddings = np.zeros((texts.size, self.width), np.float32)
        places: dict[str, list[int]] = {}
        for place, text in enumerate(texts.flat):
            places.setdefault(text[:_MOST_CHARACTERS], []).append(place)
        distinct = sorted(filter(None, places), key=len)  # Similar lengths need less padding.
        starts = range(0, len(distinct), _TEXTS_PER_REPORT)
        model = _load(self.name, self.revision)
        total = math.ceil(len(distinct) / _TEXTS_PER_REPORT)
        for start in reporting("embedding texts", starts, total):
            part = distinct[start : start + _TEXTS_PER_REPORT]
            vectors = model.encode(part, normalize_embeddings=True, show_progress_bar=False)
            for text, vector in zip(part, vectors, strict=True):
                embeddings[places[text]] = vector
        return embeddings.reshape(*texts.shape, self.width)


def _require_extra() -> None:
    if importlib.util.find_spec("sentence_transformers") is None:
        raise InputError('an encoder needs sentence-transformers: pip install "mlgcn[encoder]"')


def _folder_revision(folder: Path) -> str:
    if not any((folder / name).is_file() for name in ("modules.json", "config.json")):
        raise InputError(f"the folder {folder} holds no sentence-transformers model")
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        if (folder / name).is_file() and not (is_hidden or name.endswith(".md")):
            with (folder / name).open("rb") as file:
                digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return _FOLDER_HASH + digest.hexdigest()


def _hub_revision(name: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        # The download records the latest commit in the cache, and the dry run reads it from there.
        hf_hub_download(name, "config.json")
        return hf_hub_download(name, "config.json", local_files_only=True, dry_run=True).commit_hash
    except Exception as error:  # The Hub's client also raises the errors of its HTTP library.
        raise InputError(
            f"the encoder {quote(name.removeprefix(f'{_OWNER}/'))} is not a folder, and could not "
            "be fetched from the Hugging Face Hub; check its name and your connection"
        ) from error


@functools.lru_cache(maxsize=1)
def _load(name: str, revision: str) -> Any:
    _require_extra()
    is_folder = revision.startswith(_FOLDER_HASH)
    if is_folder and not Path(name).is_dir():
        raise InputError(
            f"the model's encoder was in {name}, which is gone; say where it is now with "
            "encoder= (--encoder)"
        )
    if is_folder and _folder_revision(Path(name)) != revision:
        raise InputError(
            f"the encoder in {name} has changed since the fit; restore it, or fit again"
        )
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        pinned = None if is_folder else revision
        return SentenceTransformer(name, revision=pinned, trust_remote_code=False)
    except Exception as error:  # A damaged or foreign model can raise anything.
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which mlgcn never runs"
        else:
            cause = describe_error(error)
        raise InputError(f"cannot load the encoder {quote(name)}: {cause}") from error
