"""Made-up pictures whose tags follow from their colours."""

import numpy as np
import pandas as pd
from PIL import Image


def scene(seed, red=False, blue=False, size=(84, 56)):
    """Returns smooth random colours, with a red top if `red` and a blue bottom if `blue`."""
    coarse = np.random.RandomState(seed).randint(30, 150, (4, 6, 3))
    coarse[:2, :, 0] += 100 * red
    coarse[2:, :, 2] += 100 * blue
    return Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def album(folder, n=60):
    """Writes `photos/` and `labels.csv` into the folder, and returns the table."""
    (folder / "photos").mkdir(parents=True)
    rows = []
    for number in range(n):
        tags = [["red"], ["blue"], ["red", "blue"]][number % 3]
        name = f"photos/my shot {number:02}.{'JPG' if number % 2 else 'png'}"
        scene(number, "red" in tags, "blue" in tags).save(folder / name)
        rows.append({"file": name, "tags": ";".join(tags)})
    (table := pd.DataFrame(rows)).to_csv(folder / "labels.csv", index=False)
    return table
