"""A data set's encoder. It is identified on loading, and run only by a process that has fits."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from mlgcn.data import Dataset
from mlgcn.data.raw_columns import embedded
from mlgcn.features.encoder import Encoder


def without_encoder(file_options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments with which `load_dataset` embeds nothing."""
    return {**file_options, "encoder": None, "encoder_prompt": None}


def with_encoder_identified(data: Dataset, name: str, prompt: str | None) -> Dataset:
    """Returns the data with the encoder in its schema, and so in its hash, but no embeddings."""
    schema = dataclasses.replace(data.schema, encoder=Encoder.find(name, prompt))
    return dataclasses.replace(data, x=dataclasses.replace(data.x, schema=schema), schema=schema)


def with_embeddings(data: Dataset) -> Dataset:
    """Returns the data with its texts embedded, if it has an encoder."""
    if not data.schema.encoder:
        return data
    return dataclasses.replace(data, x=embedded(data.x, data.schema))
