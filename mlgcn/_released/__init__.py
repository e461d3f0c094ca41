"""Modules that released pickles and manuals name, and that have moved since.

This folder is on `mlgcn.__path__`, so `model.py` here is imported as `mlgcn.model`. Nothing else
in the project imports it.
"""
