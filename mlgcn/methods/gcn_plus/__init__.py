"""`gcn_plus`: several sources estimate each label, and a small gate learns to weigh them.

It is a stacked ensemble. Read the modules in this order:

method        The settings, and the calls that the engine makes.
plan          Which sources are used and how. It is chosen once from the rows, and saved.
fitting       The steps of a fit, and of a prediction.
space         Where rows are compared: as codes of length 1, on a sphere. It uses `codes`,
              `views` and `denoising`.
pilot         A trial on a few rows, which decides how the numbers are coded.
relevance     How much each column says about the labels. The kernels and the SVMs weigh by it.
folds         The four folds. A source that is fitted has a model for each, which never sees it.
rows          What a source is given: the training rows, and queries with their neighbours.
sources/      One file for each source: kernels, the neighbours' votes, a GCN, and linear SVMs.
augmentation  The rows that train the gate: training rows, as they are and with noise.
gate          The weights of the sources, and the calibration of the result.
repeats       What the labels of its copies add, for a row that repeats training rows.
description   What a fit chose, in words.
conversion    A model of text, made ready to predict without JAX.
"""

from mlgcn.methods.gcn_plus.method import GCNPlus

__all__ = ["GCNPlus"]
