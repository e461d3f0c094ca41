"""All that a model without training rows needs in order to predict, in NumPy alone.

The library predicts with these modules, and `mlgcn export` copies them, with `errors.py`, into the
package that it writes. So they import only NumPy, the standard library and each other, and do so by
relative imports.

tagger      An exported model, from dictionaries to tags. It uses all the others.
records     Dictionaries as blocks of cells. It uses `columns`, `list_cells` and `spelling`.
scaling     Scaled numbers.
text        TF-IDF of words and characters.
pictures    Opening pictures, which needs Pillow, and their colour moments.
encoder     Embeddings of text, which need sentence-transformers. `image_encoder` is for pictures.
scorers     From those features to scores. It uses `number_code` and `gate`, as JAX does in a fit.
decisions   From scores to labels.
reasons     The words and columns that count most for a label.
operations  What lets one formula run in NumPy and in JAX.
sparse      A sparse matrix.
trees       Nested records of arrays, as they are saved.
"""
