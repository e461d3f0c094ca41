"""Data sets: the catalogue of benchmarks and users' own files."""

from mlgcn.data.catalogue import CATALOGUE_NAMES
from mlgcn.data.dataset import Dataset, Rows
from mlgcn.data.edge_sources import load_edges
from mlgcn.data.edges import Edges
from mlgcn.data.loading import load_dataset, load_rows
from mlgcn.data.options import DATA_FLAGS
from mlgcn.data.schema import Schema
from mlgcn.features.blocks import Blocks

# The manual's name for `x` when the rows have text.
TextRows = Blocks

__all__ = [
    "CATALOGUE_NAMES",
    "DATA_FLAGS",
    "Blocks",
    "Dataset",
    "Edges",
    "Rows",
    "Schema",
    "TextRows",
    "load_dataset",
    "load_edges",
    "load_rows",
]
