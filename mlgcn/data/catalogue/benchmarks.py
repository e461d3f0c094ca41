"""The benchmark data sets: where each comes from, and how it is read."""

import dataclasses
import gzip
import warnings
from importlib import resources
from pathlib import Path

import numpy as np

from mlgcn.data.catalogue.download import fetch
from mlgcn.data.catalogue.synthetic import Synthetic
from mlgcn.data.dataset import Dataset
from mlgcn.data.inference import to_dataset
from mlgcn.data.inference.labels import select_labels
from mlgcn.data.options import Options
from mlgcn.data.readers import read_table
from mlgcn.data.source import Source
from mlgcn.data.table import NumberColumn, Table, number_columns
from mlgcn.errors import InputError, Notice
from mlgcn.settings import split_variant


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A data set that is published as ARFF.

    Attributes:
        files: The SHA-256 of each file, by its URL, in the order in which their rows are joined.
        labels: Its label columns, as `load_dataset` takes them.
        abundances: Whether those columns hold amounts, so that a label is "above 0".
    """

    files: dict[str, str]
    labels: int | str
    abundances: bool = False


_MULAN = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/"
    "43f6389095ad71984264db4387a8074b22bc7d4a/data"
)
_BOOMER = (
    "https://media.githubusercontent.com/media/mrapp-ke/Boomer-Datasets/"
    "f7e13d57a83f95c00098252641d69f78a8d0c204"
)

BENCHMARKS = {
    "emotions": Benchmark(
        {
            f"{_MULAN}/multi-label/emotions/emotions.arff": (
                "6f2f790047073d1293ac0872c0d55f2dc98b6177802fc96c6b66b309dfee1e4b"
            ),
        },
        labels=-6,
    ),
    "scene": Benchmark(
        {
            f"{_MULAN}/multi-label/scene/scene-train.arff": (
                "b53ba93bdf412de922e3960389bcee24744fa3e872ce610511fc1d750888b64d"
            ),
            f"{_MULAN}/multi-label/scene/scene-test.arff": (
                "ea38d20296b3ff7e220f477a3b802a9bcb2d768881fe6ee163efbc97ea527a42"
            ),
        },
        labels=-6,
    ),
    "water_quality": Benchmark(
        {
            f"{_MULAN}/multi-target/wq.arff": (
                "4a0906b4a51bf52c986790ddaf261ba51faa3da9cffe823badabd88d38d252fe"
            ),
        },
        labels=-14,
        abundances=True,
    ),
    "image": Benchmark(
        {
            f"{_BOOMER}/image.arff": (
                "cb96890b9785746efda51036688e49f2c1e32503a0d98fa163bf7c03ae764c3d"
            ),
        },
        labels="label[1-5]",
    ),
    "birds": Benchmark(
        {
            f"{_MULAN}/multi-label/birds/birds-train.arff": (
                "8f215db6ee163149901e753977f631ba8bea0e0e8e1abc42b234414822f8ae36"
            ),
            f"{_MULAN}/multi-label/birds/birds-test.arff": (
                "51ba6326d65ccdd7c755b6461280eb6d2769c7f59d8e12fd4250f91e6ca28326"
            ),
        },
        labels=-19,
    ),
    "cal500": Benchmark(
        {
            f"{_MULAN}/multi-label/cal500/cal500.arff": (
                "cfe6097ba5fd6e8584e54911ab9783dcab34e898446b7c9370c71d477eae56d3"
            ),
        },
        labels=-174,
    ),
    "enron": Benchmark(
        {
            f"{_MULAN}/multi-label/enron/enron.arff": (
                "d0889ef0576d4e7b5ec0df3b3e4760e476ac11a6e7d7ddeee4c4a34470dedf97"
            ),
        },
        labels=-53,
    ),
    "flags": Benchmark(
        {
            f"{_MULAN}/multi-label/flags/flags.arff": (
                "d3ed8b5683f1b27e68069aad2c29388bb57d4caa5041b559e646cc3854a0cd1e"
            ),
        },
        labels=-7,
    ),
    "genbase": Benchmark(
        {
            f"{_MULAN}/multi-label/genbase/genbase.arff": (
                "cb23052a49191e36e9a59cd661e97d79bed2e3f2583030a206692b57bf1e3671"
            ),
        },
        labels=-27,
    ),
    "medical": Benchmark(
        {
            f"{_MULAN}/multi-label/medical/medical.arff": (
                "ad0630a9a409ed0023c3bb56a0be7610b635c1ca185c6035e3b198b01167aac4"
            ),
        },
        labels=-45,
    ),
    "tmc2007": Benchmark(
        {
            f"{_MULAN}/multi-label/tmc2007/tmc2007-500.arff": (
                "3ea7e95dd80a78a3e7d521d77c3371bfef888da1d364b5a3bb71c7222ad7f013"
            ),
        },
        labels=-22,
    ),
}

CATALOGUE_NAMES: tuple[str, ...] = ("yeast", *BENCHMARKS, "ar_face", "synthetic")


def in_catalogue(source: str) -> bool:
    """Tells a name, which for `synthetic` may carry settings, from a path."""
    return source in CATALOGUE_NAMES or source.startswith("synthetic:")


def load_benchmark(name: str, data_dir: Path | None) -> Dataset:
    """Loads what is `in_catalogue`, looking for its files in `data_dir` first."""
    if name.startswith("synthetic"):
        try:
            return Synthetic.from_text(split_variant(name, "synthetic:rows=50000")[1]).generate()
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    if name == "yeast":
        return _load_yeast()
    if name == "ar_face":
        from mlgcn.data.catalogue.ar_face import load_ar_face  # Imports Pillow.

        return load_ar_face(data_dir)

    benchmark = BENCHMARKS[name]
    paths = [fetch(url, sha256, data_dir) for url, sha256 in benchmark.files.items()]
    with warnings.catch_warnings():
        # How these files are read is settled and documented, so there is nothing to tell.
        warnings.simplefilter("ignore", Notice)
        parts = [_load_part(name, benchmark, path) for path in paths]
    if len(parts) == 1:
        return parts[0]
    return dataclasses.replace(
        parts[0],
        x=np.concatenate([part.x for part in parts]),
        y=np.concatenate([part.y for part in parts]),
        row_numbers=np.arange(sum(len(part.x) for part in parts)) + 1,
    )


def _load_yeast() -> Dataset:
    # NumPy reads this one clean file in less time than the CSV reader takes to import.
    packed = resources.files("mlgcn.data.bundled").joinpath("yeast.csv.gz").read_bytes()
    header, *rows = gzip.decompress(packed).decode().splitlines()
    columns = number_columns(header.split(","), np.loadtxt(rows, delimiter=","))
    table = Table("yeast", columns, np.arange(len(rows)) + 1)
    return to_dataset("yeast", table, Options(labels=-14))


def _load_part(name: str, benchmark: Benchmark, path: Path) -> Dataset:
    table = read_table(Source(path))
    labels = select_labels(table, benchmark.labels)
    columns = [
        NumberColumn(column.name, column.values > 0.0)
        if benchmark.abundances and column in labels and isinstance(column, NumberColumn)
        else column
        for column in table.columns
    ]
    # The catalogue's word on the labels replaces the file's: medical has a stale -C.
    label_names = tuple(column.name for column in labels)
    row_numbers = np.arange(len(table.row_numbers)) + 1
    return to_dataset(name, Table(table.path, columns, row_numbers, label_names), Options())
