"""Timings beside peers. Run them from a checkout, on a machine that is doing nothing else."""
