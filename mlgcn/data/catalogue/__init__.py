"""The data sets that are known by name."""

from mlgcn.data.catalogue.benchmarks import (
    BENCHMARKS,
    CATALOGUE_NAMES,
    Benchmark,
    in_catalogue,
    load_benchmark,
)

__all__ = ["BENCHMARKS", "CATALOGUE_NAMES", "Benchmark", "in_catalogue", "load_benchmark"]
