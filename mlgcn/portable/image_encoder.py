"""Embeddings of pictures from transformers, which is imported only when it is first needed."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import InputError, quote
from .encoder import Medium, refusal
from .pictures import SHORT_SIDE, in_threads, open_picture

_BATCH = 16


class VisionModel(NamedTuple):
    """A `network`, the `processor` that prepares its input, and the `size` that pictures get."""

    network: Any
    processor: Any
    size: tuple[int, int]

    def to(self, device: str) -> Self:
        """Moves the network to a device."""
        self.network.to(device)
        return self


def load(name: str, source: str, revision: str | None) -> VisionModel:
    """Loads the encoder called `name` from a folder or the Hub. Its remote code is never run."""
    try:
        import torch
        from transformers import AutoImageProcessor, AutoModel
        from transformers.utils import logging
    except ImportError as error:
        raise InputError(f"the encoder {quote(name)} needs transformers and torch") from error

    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It would list a classifier's head, which is not needed.
    where: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        processor = AutoImageProcessor.from_pretrained(source, backend="pil", **where)
        network, report = AutoModel.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, **where
        )
        # transformers makes up any weights that it lacks.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its files lack some weights, such as {missing[0]}")
        crops = getattr(processor, "do_center_crop", False)
        side = processor.crop_size if crops else processor.size
        size = side.width or side.shortest_edge, side.height or side.shortest_edge
    except Exception as error:  # A damaged or foreign model can raise anything.
        raise refusal(name, error) from error
    finally:
        logging.set_verbosity(verbosity)
    # `encode` resizes. A processor would cut the picture's edges off, and a tag may be about those.
    processor.do_center_crop = processor.do_resize = False
    return VisionModel(getattr(network, "vision_model", network).eval(), processor, size)


def encode(model: VisionModel, paths: Sequence[str], prompt: str) -> np.ndarray:
    """Returns the embeddings [m, width] of the pictures, each of length 1."""
    from PIL.Image import Resampling

    def resized(path: str) -> Any:
        return open_picture(path, max(*model.size, SHORT_SIDE)).resize(
            model.size, Resampling.BICUBIC
        )

    batches = (paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH))
    return np.concatenate([_embed(model, in_threads(resized, batch)) for batch in batches])


def probe(model: VisionModel, prompt: str) -> tuple[float, ...]:
    """Returns the embeddings of two patterns, end to end. Saved models hold them."""
    from PIL import Image

    rows, columns, channels = np.indices((*model.size[::-1], 3))
    patterns = rows * (channels + 1) + columns, (rows // 16 + columns // 24 + channels) % 3 * 120
    pictures = [Image.fromarray((pattern % 256).astype(np.uint8)) for pattern in patterns]
    return tuple(_embed(model, pictures).astype(float).round(5).ravel().tolist())


def _embed(model: VisionModel, pictures: Sequence[Any]) -> np.ndarray:
    """Joins a transformer's first token and the mean of its others, or averages a feature map."""
    import torch

    pixels = model.processor(images=list(pictures), return_tensors="pt")["pixel_values"]
    with torch.inference_mode():
        states = model.network(pixel_values=pixels.to(model.network.device)).last_hidden_state
    parts = [states.mean((2, 3))] if states.ndim == 4 else [states[:, 0], states[:, 1:].mean(1)]
    joined = torch.hstack([torch.nn.functional.normalize(part) for part in parts])
    return joined.cpu().numpy() / np.float32(len(parts) ** 0.5)


PICTURES = Medium("pictures", "image_encoder", load, encode, probe)
