"""Whole jobs: what the commands print, and what `mlgcn.fit_best` and its kin return."""
