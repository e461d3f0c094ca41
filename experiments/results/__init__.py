"""The result folder: its cells, the manifests that say what made them, and their summaries."""
