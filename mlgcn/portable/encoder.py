"""Embeddings from sentence-transformers, which is imported only when it is first needed."""

import math
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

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
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which mlgcn never runs"
        else:
            cause = describe_error(error)
        raise InputError(f"cannot load the encoder {quote(name)}: {cause}") from error


def encode(model: Any, texts: Sequence[str], prompt: str) -> np.ndarray:
    """Returns the embeddings [m, width] of the texts, each of length 1."""
    return model.encode(
        list(texts), prompt=prompt or None, normalize_embeddings=True, show_progress_bar=False
    )


def probe(model: Any, prompt: str) -> tuple[float, ...]:
    """Returns the embeddings of the `PROBES`, end to end."""
    return tuple(encode(model, PROBES, prompt).astype(float).round(5).ravel().tolist())


def are_alike(probes: Sequence[float], others: Sequence[float]) -> bool:
    """Tells whether two results of `probe` came from the same encoder."""
    return len(probes) == len(others) and math.dist(probes, others) <= _ROUNDING


class SharedEncoder:
    """An exported model's encoder. Threads take turns, because its tokeniser cannot be shared."""

    def __init__(
        self, source: str, revision: str | None, width: int, prompt: str, probes: Sequence[float]
    ) -> None:
        self._source, self._revision = source, revision
        self._width, self._prompt, self._probes = width, prompt, probes
        self._model: Any = None
        self._turn = threading.Lock()
        if hasattr(os, "register_at_fork"):
            release = self._turn.release
            os.register_at_fork(
                before=self._turn.acquire, after_in_parent=release, after_in_child=self._after_fork
            )

    def embed(self, texts: np.ndarray) -> np.ndarray:
        """Returns the embeddings of strings [m, t] side by side, and zeros for an empty one."""
        embeddings, filled = np.zeros((*texts.shape, self._width), np.float32), texts != ""
        if filled.any():
            # A tokeniser refuses the half of an emoji in which a cut text may end.
            starts = [t[:MOST_CHARACTERS].encode(errors="replace").decode() for t in texts[filled]]
            with self._turn:
                embeddings[filled] = encode(self._loaded(), starts, self._prompt)
        return embeddings.reshape(len(texts), -1)

    def _loaded(self) -> Any:
        if self._model is None:
            model = load(self._source, self._source, self._revision)
            if self._probes and not are_alike(probe(model, self._prompt), self._probes):
                raise InputError(
                    f"the encoder {quote(self._source)} no longer embeds text as it did in the fit"
                )
            self._model = model
        return self._model

    def _after_fork(self) -> None:
        self._turn.release()
        if self._model is not None:
            # PyTorch would wait forever for the threads of its pool, which a child does not have.
            sys.modules["torch"].set_num_threads(1)
