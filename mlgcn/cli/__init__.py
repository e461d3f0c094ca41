"""The `mlgcn` command: it parses flags, calls a workflow, and prints."""
