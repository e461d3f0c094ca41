"""Pretrained encoders of text and of pictures. They need the optional extra `encoder`."""

import contextlib
import functools
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import InputError, describe_error, quote
from mlgcn.features import pretrained
from mlgcn.portable.encoder import MOST_CHARACTERS, PROBES, TEXT, Medium, are_alike
from mlgcn.portable.image_encoder import PICTURES
from mlgcn.portable.pictures import DECODING_VERSION
from mlgcn.runtime import caches
from mlgcn.runtime.progress import reporting

_CELLS_PER_REPORT = 128
# For no more than these, moving the model to a GPU takes longer than it saves.
_FEW_CELLS = 256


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
        found = cls(*pretrained.identify(name, for_text=cls is Encoder), 0, prompt or "")
        probes = _probes(found.name, found.revision, found.medium, found.prompt)
        return found._replace(width=len(probes) // len(PROBES), probes=probes)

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

    @property
    def medium(self) -> Medium:
        """What it embeds."""
        return TEXT

    def embed(self, cells: np.ndarray) -> np.ndarray:
        """Returns the embeddings [..., width] of a block's cells: of length 1, or 0 for a blank."""
        medium = self.medium
        loaded = self.name, self.revision, medium
        if self.probes and not are_alike(_probes(*loaded, self.prompt), self.probes):
            raise InputError(
                f"the encoder {quote(self.name)} no longer embeds {medium.noun} as it did in the "
                "fit; some of its files may be missing from the cache, so go online, or give a "
                f"whole copy with {medium.option}= (--{medium.option})"
            )
        contents, inputs = self._contents_and_inputs(cells)
        input_of = {content: each for content, each in zip(contents, inputs, strict=True) if each}
        namespace = self._namespace()
        found = caches.recall(namespace, list(input_of))
        # Texts of similar length need less padding.
        missing = sorted((content for content in input_of if content not in found), key=len)
        starts = range(0, len(missing), _CELLS_PER_REPORT)
        with _borrowing_a_gpu(_load(*loaded), wanted=len(missing) > _FEW_CELLS) as model:
            for start in reporting(f"embedding {medium.noun}", starts, len(starts)):
                part = missing[start : start + _CELLS_PER_REPORT]
                vectors = medium.encode(model, [input_of[content] for content in part], self.prompt)
                values = (vector.astype(np.float32).tobytes() for vector in vectors)
                made = dict(zip(part, values, strict=True))
                caches.remember(namespace, made)
                found |= made
        embeddings = np.zeros((cells.size, self.width), np.float32)
        for place, content in enumerate(contents):
            if content in found:
                embeddings[place] = np.frombuffer(found[content], np.float32)
        return embeddings.reshape(*cells.shape, self.width)

    def _namespace(self) -> str:
        """Returns the name under which the cache keeps its embeddings."""
        name = repr((self.medium.noun, self.revision, self.prompt, DECODING_VERSION))
        # A revision with a file missing embeds otherwise. The empty key holds the first probes.
        if (first := caches.recall(name, [""]).get("")) is None:
            caches.remember(name, {"": np.array(self.probes, float).tobytes()})
        elif not are_alike(tuple(np.frombuffer(first)), self.probes):
            return f"{name} {self.probes}"
        return name

    def _contents_and_inputs(self, cells: np.ndarray) -> tuple[list[str], list[str]]:
        """Returns what each cell is known by in the cache, and what the medium encodes for it."""
        texts = [text[:MOST_CHARACTERS] for text in cells.flat]
        return texts, texts


class ImageEncoder(Encoder):
    """A pretrained encoder of pictures. It has no prompt, and its probes are two patterns."""

    @property
    def medium(self) -> Medium:
        return PICTURES

    def _contents_and_inputs(self, cells: np.ndarray) -> tuple[list[str], list[str]]:
        return cells["sha256"].ravel().tolist(), cells["path"].ravel().tolist()


def _require_extra() -> None:
    if importlib.util.find_spec("sentence_transformers") is None:
        raise InputError('an encoder needs sentence-transformers: pip install "mlgcn[encoder]"')


@functools.lru_cache(maxsize=2)
def _probes(name: str, revision: str, medium: Medium, prompt: str) -> tuple[float, ...]:
    model = _load(name, revision, medium)
    try:
        return medium.probe(model, prompt)
    except Exception as error:  # A model for another task can raise anything.
        cause = describe_error(error)
        raise InputError(
            f"the encoder {quote(name)} cannot embed {medium.noun}: {cause}"
        ) from error


@contextlib.contextmanager
def _borrowing_a_gpu(model: Any, wanted: bool) -> Iterator[Any]:
    """Moves the model to any accelerator, and frees that afterwards, since JAX will claim it."""
    import torch

    is_allowed = os.environ.get("JAX_PLATFORMS") != "cpu"
    if not (wanted and is_allowed and (device := torch.accelerator.current_accelerator(True))):
        yield model
        return
    try:
        yield model.to(device)
    finally:
        model.to("cpu")
        torch.cuda.empty_cache()


@functools.lru_cache(maxsize=2)
def _load(name: str, revision: str, medium: Medium) -> Any:
    _require_extra()
    if pretrained.is_folder(revision):
        return medium.load(name, str(pretrained.folder_of(name, revision, medium.option)), None)
    return medium.load(name, name, revision)
