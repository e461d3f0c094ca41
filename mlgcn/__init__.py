"""Multilabel classification with a graph convolutional network on a learned sparse graph."""

__version__ = "0.1.0"
