"""The time to read and embed pictures, beside a plain batched loop over the same model.

    python -m experiments.benchmarks.timing.pictures FOLDER

Both sides have loaded the model before they are timed, and the cache starts empty.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

import mlgcn
from mlgcn.features.encoder import ImageEncoder

_BATCH = 32


def compare(paths: Sequence[Path], name: str, turns: int) -> pd.DataFrame:
    """Returns each side's seconds in each turn."""
    processor = AutoImageProcessor.from_pretrained(name, backend="pil")
    network = AutoModel.from_pretrained(name)
    ImageEncoder.find(name)
    table = pd.DataFrame({"file": paths, "tags": [f"tag{j % 2}" for j in range(len(paths))]})

    def plain_loop() -> None:
        for start in range(0, len(paths), _BATCH):
            pictures = [Image.open(path).convert("RGB") for path in paths[start : start + _BATCH]]
            with torch.inference_mode():
                network(**processor(images=pictures, return_tensors="pt"))

    def ours() -> None:
        mlgcn.load_dataset(table, tags="tags", images="file", image_encoder=name)

    def turn() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            sides = {"plain loop": plain_loop, "mlgcn": ours, "mlgcn again": ours}
            return {side: _seconds(run) for side, run in sides.items()}

    return pd.DataFrame(turn() for _ in range(turns))


def _seconds(run: Callable[[], None]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a folder that holds only pictures")
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--pictures", type=int, default=256)
    parser.add_argument("--turns", type=int, default=2)
    given = parser.parse_args()
    chosen = sorted(given.folder.iterdir())[: given.pictures]
    print(compare(chosen, given.encoder, given.turns).round(2).to_string())
