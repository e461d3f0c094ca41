"""All that happens around a method, from raw rows to a saved model."""
