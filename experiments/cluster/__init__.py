"""Running a sweep on accelerators, on several hosts, and under Slurm."""
