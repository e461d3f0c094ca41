"""Columns of text: the rows that carry them, their n-grams, and their embeddings."""
