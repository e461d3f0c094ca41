"""Decides what a table's columns mean: which are labels, identifiers and features, of what kind."""
