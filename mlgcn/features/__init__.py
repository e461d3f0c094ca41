"""From raw rows to a method's input: one transformer for each kind of block. No JAX."""
