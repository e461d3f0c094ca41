"""Embeddings from sentence-transformers, an optional extra that is imported only when needed."""

import contextlib
import functools
import importlib.util
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import InputError, quote
from mlgcn.features import pretrained
from mlgcn.portable.encoder import MOST_CHARACTERS, PROBES, are_alike, encode, load, probe
from mlgcn.runtime.progress import reporting

_TEXTS_PER_REPORT = 256


class Encoder(NamedTuple):
    """A pretrained text encoder, identified precisely enough to be loaded again.

    Attributes:
        name: The model's name on the Hugging Face Hub, or the absolute path of its folder. Of that
            path, a saved model keeps only the last part.
        revision: The commit hash on the Hub, or a hash of the folder's files.
        width: The number of dimensions of an embedding.
        prompt: What is put before each text, such as "query: ".
        probes: Its embeddings of two fixed texts, end to end. Older models lack them.
    """

    name: str
    revision: str
    width: int
    prompt: str = ""
    probes: tuple[float, ...] = ()

    @classmethod
    def find(cls, name: str | os.PathLike[str], prompt: str | None = None) -> Self:
        """Returns the encoder in this folder, or else the Hub's `name` or `name@revision`."""
        _require_extra()
        name, revision = pretrained.identify(name)
        probes = _probes(name, revision, prompt or "")
        return cls(name, revision, len(probes) // len(PROBES), prompt or "", probes)

    def moved_to(self, name: str | os.PathLike[str]) -> Self:
        """Returns the same encoder in another folder, or under another name on the Hub."""
        found = self.find(name, self.prompt)
        if not (
            are_alike(found.probes, self.probes) if self.probes else found.revision == self.revision
        ):
            raise InputError(
                f"the encoder {quote(found.name)} is not the one that this model was fitted with, "
                f"which was {quote(self.name)} at revision {self.revision}"
            )
        return self._replace(name=found.name, revision=found.revision)

    @property
    def source(self) -> str:
        """What `find` takes: the name on the Hub, or the path at which the folder was last used."""
        is_folder = pretrained.is_folder(self.revision)
        return pretrained.last_path(self.name, self.revision) if is_folder else self.name

    @property
    def is_lost(self) -> bool:
        """Whether it is a folder that cannot be found."""
        return pretrained.is_folder(self.revision) and not Path(self.source).is_dir()

    def is_like(self, other: Self | None) -> bool:
        """Tells whether the other encoder is the same revision, with the same prompt."""
        return other is not None and (other.revision, other.prompt) == (self.revision, self.prompt)

    def without_path(self) -> Self:
        """Returns the encoder as a model saves it. A path would reveal the user's folders."""
        return (
            self._replace(name=Path(self.name).name)
            if pretrained.is_folder(self.revision)
            else self
        )

    def embed(self, texts: np.ndarray) -> np.ndarray:
        """Returns embeddings [..., width] of length 1, and zeros for an empty text."""
        if self.probes and not are_alike(
            _probes(self.name, self.revision, self.prompt), self.probes
        ):
            raise InputError(
                f"the encoder {quote(self.name)} no longer embeds text as it did in the fit; some "
                "of its files may be missing from the cache, so go online, or give a whole copy "
                "with encoder= (--encoder)"
            )
        embeddings = np.zeros((texts.size, self.width), np.float32)
        places: dict[str, list[int]] = {}
        for place, text in enumerate(texts.flat):
            places.setdefault(text[:MOST_CHARACTERS], []).append(place)
        distinct = sorted(filter(None, places), key=len)  # Similar lengths need less padding.
        starts = range(0, len(distinct), _TEXTS_PER_REPORT)
        total = math.ceil(len(distinct) / _TEXTS_PER_REPORT)
        with _borrowing_a_gpu(_load(self.name, self.revision), wanted=total > 1) as model:
            for start in reporting("embedding texts", starts, total):
                part = distinct[start : start + _TEXTS_PER_REPORT]
                for text, vector in zip(part, encode(model, part, self.prompt), strict=True):
                    embeddings[places[text]] = vector
        return embeddings.reshape(*texts.shape, self.width)


def _require_extra() -> None:
    if importlib.util.find_spec("sentence_transformers") is None:
        raise InputError('an encoder needs sentence-transformers: pip install "mlgcn[encoder]"')


@functools.lru_cache(maxsize=1)
def _probes(name: str, revision: str, prompt: str) -> tuple[float, ...]:
    return probe(_load(name, revision), prompt)


@contextlib.contextmanager
def _borrowing_a_gpu(model: Any, wanted: bool) -> Iterator[Any]:
    """Moves the model to any accelerator, and frees that afterwards, since JAX will claim it."""
    import torch
    from sentence_transformers.util import get_device_name

    is_allowed = os.environ.get("JAX_PLATFORMS") != "cpu"
    if not (wanted and is_allowed) or (device := get_device_name()) == "cpu":
        yield model
        return
    try:
        yield model.to(device)
    finally:
        model.to("cpu")
        torch.cuda.empty_cache()


@functools.lru_cache(maxsize=1)
def _load(name: str, revision: str) -> Any:
    _require_extra()
    if pretrained.is_folder(revision):
        return load(name, str(pretrained.folder_of(name, revision)), None)
    return load(name, name, revision)
