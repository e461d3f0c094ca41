"""`python -m mlgcn`, the same as the `mlgcn` script."""

from mlgcn.cli.main import run

run()
