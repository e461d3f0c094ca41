"""Writes the small and awkward data sets on which `gcn_plus` is developed, as `.npz` files.

    python -m experiments.benchmarks.small_sets FOLDER VirusPseAAC.arff foodtruck.arff

The two files are copied as they are. The other sets are cut from the catalogue, or generated.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mlgcn

# Features [n, d] and labels [n, c].
Rows = tuple[np.ndarray, np.ndarray]

_CUTS = {
    "emotions": 150,
    "water_quality": 200,
    "yeast": 300,
    "scene": 300,
    "birds": 300,
    "medical": 300,
    "enron": 400,
    "tmc2007": 400,
    "arts": 600,
}
_LEAST_POSITIVES = 5
_LABELS = 6


def cut(name: str, rows: int) -> Rows:
    """Returns a random sample of a catalogue set, with the labels that occur often enough in it."""
    data = mlgcn.load_dataset(name)
    kept = np.random.RandomState(0).permutation(len(data.y))[:rows]
    y = data.y[kept]
    return np.asarray(data.x)[kept], y[:, y.sum(axis=0) >= _LEAST_POSITIVES]


def rectified(rng: np.random.RandomState) -> Rows:
    """Wide measurements with many zeros: scene, through a random layer of 600 ReLU units."""
    x, y = cut("scene", 400)
    inputs = (x - x.mean(axis=0)) @ rng.standard_normal((x.shape[1], 600))
    return np.maximum(inputs / inputs.std(axis=0) - 0.3, 0), y


def compositions(rng: np.random.RandomState) -> Rows:
    """More of those: the shares of 400 kinds in samples of unequal size, which the labels tilt."""
    y = rng.uniform(size=(450, _LABELS)) < np.linspace(0.4, 0.12, _LABELS)
    causes = np.hstack([0.09 * y, 0.12 * rng.standard_normal((len(y), 10))])
    rates = np.exp(0.7 * rng.standard_normal(400) + causes @ rng.standard_normal((16, 400)))
    sizes = np.exp(rng.normal(5.7, 0.6, (len(y), 1)))
    counts = rng.poisson(sizes * rates / rates.sum(axis=1, keepdims=True))
    return counts / counts.sum(axis=1, keepdims=True), y


def diluted(rng: np.random.RandomState) -> Rows:
    """Mostly irrelevant columns: the 72 of emotions, beside 428 of noise."""
    x, y = cut("emotions", 400)
    return np.hstack([x, rng.standard_normal((len(x), 428))]), y


def few_causes(rng: np.random.RandomState) -> Rows:
    """More of those: of 100 columns, 8 decide the labels, by a step, a slope and a product each."""
    x = rng.standard_normal((400, 100))
    a, b, c = x[:, np.array([rng.permutation(8)[:3] for _ in range(_LABELS)]).T].swapaxes(0, 1)
    logits = 2.5 * (a > 0.3) + b + 2 * (a > 0) * (c > 0) - 2.5
    return x, rng.logistic(size=logits.shape) < logits


def weak_answers(rng: np.random.RandomState) -> Rows:
    """Weak binary features: 60 answers, each of which says a little about 4 hidden traits."""
    traits = rng.standard_normal((350, 4))
    leanings = 0.25 * traits @ rng.standard_normal((4, 60)) + rng.normal(-0.7, 0.8, 60)
    logits = 0.6 * traits @ rng.standard_normal((4, _LABELS)) + np.linspace(0, -1.8, _LABELS)
    return rng.logistic(size=leanings.shape) < leanings, rng.logistic(size=logits.shape) < logits


def small_sets(virus: Path, foodtruck: Path) -> Iterator[tuple[str, Rows]]:
    """Yields each set with its name."""
    for name, path, labels in (("virus", virus, -6), ("foodtruck", foodtruck, -12)):
        data = mlgcn.load_dataset(path, labels=labels)
        yield name, (np.asarray(data.x), data.y)
    for name, rows in _CUTS.items():
        yield f"{name}_{rows}", cut(name, rows)
    for make in (rectified, compositions, diluted, few_causes, weak_answers):
        yield make.__name__, make(np.random.RandomState(0))


def main() -> None:
    """Writes the files."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("folder", "virus", "foodtruck"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", mlgcn.Notice)
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, (x, y) in small_sets(options.virus, options.foodtruck):
        np.savez(options.folder / f"{name}.npz", x=x.astype(float), y=y.astype(float))
        print(f"{name}: {len(x)} rows, {x.shape[1]} features, {y.shape[1]} labels")


if __name__ == "__main__":
    main()
