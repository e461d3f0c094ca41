"""Every guess about what a file means."""

from mlgcn.data.inference.labelled_rows import to_labelled_rows
from mlgcn.data.inference.new_rows import to_rows
from mlgcn.data.inference.splits import to_split_dataset
from mlgcn.data.inference.training_rows import to_dataset, to_unlabelled_dataset

__all__ = ["to_dataset", "to_labelled_rows", "to_rows", "to_split_dataset", "to_unlabelled_dataset"]
