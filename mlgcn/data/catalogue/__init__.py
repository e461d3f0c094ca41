"""The data sets that are known by name."""

from mlgcn.data.catalogue.benchmarks import CATALOGUE_NAMES, in_catalogue, load_benchmark
from mlgcn.data.catalogue.graphs import GRAPHS
from mlgcn.data.catalogue.sources import BENCHMARKS, Benchmark

__all__ = ["BENCHMARKS", "CATALOGUE_NAMES", "GRAPHS", "Benchmark", "in_catalogue", "load_benchmark"]
