"""Pure kernels that know nothing of graphs or methods."""
