"""The `mlgcn` command: fit, predict and describe."""
