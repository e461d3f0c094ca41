"""Embeddings from sentence-transformers, which is imported only when it is first needed."""

import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, describe_error, quote

# An encoder reads only a few hundred tokens, so tokenising a longer text would waste time.
MOST_CHARACTERS = 20_000
# Saved models hold the embeddings of these two, so they must never change. The second changes its
# subject as it goes, and so shows how much of a text the encoder reads.
_SUBJECTS = ("rain and snow", "a bank loan", "the violin", "knee surgery", "two old cats", "Mars")
PROBES = ("Where is my parcel?", "".join(f"This is about {each}. " * 25 for each in _SUBJECTS))
# One encoder's embeddings differ by less than this on two machines, even in half precision.
_ROUNDING = 0.03


class Medium(NamedTuple):
    """Text or pictures: what an encoder embeds, and how.

    Attributes:
        noun: What messages call it.
        option: The option that names its encoder.
        load: Maps an encoder's name, its folder or name on the Hub, and any revision to its model.
        encode: Maps the model, texts or paths, and a prompt to their embeddings [m, width].
        probe: Maps the model and a prompt to its embeddings of two fixed inputs, end to end.
    """

    noun: str
    option: str
    load: Callable[[str, str, str | None], Any]
    encode: Callable[[Any, Sequence[str], str], np.ndarray]
    probe: Callable[[Any, str], tuple[float, ...]]


def load(name: str, source: str, revision: str | None) -> Any:
    """Loads the encoder called `name` from a folder or the Hub, and runs no code of its own."""
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging
    except ImportError as error:
        raise InputError(f"the encoder {quote(name)} needs sentence-transformers") from error

    logging.disable_progress_bar()
    try:
        return SentenceTransformer(source, revision=revision, device="cpu", trust_remote_code=False)
    except Exception as error:  # A damaged or foreign model can raise anything.
        raise refusal(name, error) from error


def refusal(name: str, error: Exception) -> InputError:
    """Returns the error for an encoder that could not be loaded."""
    if "trust_remote_code" in str(error):
        cause = "it needs code of its own, which mlgcn never runs"
    else:
        cause = describe_error(error)
    return InputError(f"cannot load the encoder {quote(name)}: {cause}")


def encode(model: Any, texts: Sequence[str], prompt: str) -> np.ndarray:
    """Returns the embeddings [m, width] of the texts, each of length 1."""
    # A tokeniser refuses the half of an emoji in which a cut text may end.
    starts = [text[:MOST_CHARACTERS].encode(errors="replace").decode() for text in texts]
    return model.encode(
        starts, prompt=prompt or None, normalize_embeddings=True, show_progress_bar=False
    )


def probe(model: Any, prompt: str) -> tuple[float, ...]:
    """Returns the embeddings of the `PROBES`, end to end."""
    return tuple(encode(model, PROBES, prompt).astype(float).round(5).ravel().tolist())


TEXT = Medium("text", "encoder", load, encode, probe)


def are_alike(probes: Sequence[float], others: Sequence[float]) -> bool:
    """Tells whether two results of `probe` came from the same encoder."""
    return len(probes) == len(others) and math.dist(probes, others) <= _ROUNDING


class SharedEncoder:
    """An exported model's encoder. Threads take turns, because its tokeniser cannot be shared."""

    def __init__(
        self,
        medium: Medium,
        source: str,
        revision: str | None,
        width: int,
        prompt: str,
        probes: Sequence[float],
    ) -> None:
        self._medium, self._source, self._revision = medium, source, revision
        self._width, self._prompt, self._probes = width, prompt, probes
        self._model: Any = None
        self._turn = threading.Lock()
        if hasattr(os, "register_at_fork"):
            release = self._turn.release
            os.register_at_fork(
                before=self._turn.acquire, after_in_parent=release, after_in_child=self._after_fork
            )

    def embed(self, cells: np.ndarray) -> np.ndarray:
        """Returns the embeddings of texts or paths [m, t] side by side, and zeros for a blank."""
        embeddings, filled = np.zeros((*cells.shape, self._width), np.float32), cells != ""
        if filled.any():
            with self._turn:
                embeddings[filled] = self._medium.encode(
                    self._loaded(), cells[filled], self._prompt
                )
        return embeddings.reshape(len(cells), -1)

    def _loaded(self) -> Any:
        if self._model is None:
            model = self._medium.load(self._source, self._source, self._revision)
            if self._probes and not are_alike(
                self._medium.probe(model, self._prompt), self._probes
            ):
                raise InputError(
                    f"the encoder {quote(self._source)} no longer embeds {self._medium.noun} as "
                    "it did in the fit"
                )
            self._model = model
        return self._model

    def _after_fork(self) -> None:
        self._turn.release()
        if self._model is not None:
            # PyTorch would wait forever for the threads of its pool, which a child does not have.
            sys.modules["torch"].set_num_threads(1)
