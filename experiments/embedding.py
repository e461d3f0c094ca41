"""A data set's encoders. They are identified on loading, and run only where there are fits."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from mlgcn.data import Dataset
from mlgcn.data.options import ENCODER_FLAGS, Options
from mlgcn.data.raw_columns import embedded, find_encoders

_OPTIONS = (*ENCODER_FLAGS.values(), "encoder_prompt")


def names_an_encoder(file_options: Mapping[str, Any]) -> bool:
    """Tells whether `load_dataset` would embed anything with these arguments."""
    return any(file_options.get(option) for option in ENCODER_FLAGS.values())


def without_encoders(file_options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments with which `load_dataset` embeds nothing."""
    return {**file_options, **dict.fromkeys(_OPTIONS)}


def with_encoders_identified(data: Dataset, file_options: Mapping[str, Any]) -> Dataset:
    """Returns the data with the encoders in its schema, and so in its hash, but no embeddings."""
    options = Options(
        **{option: file_options[option] for option in _OPTIONS if option in file_options}
    )
    encoders: dict[str, Any] = find_encoders(options)
    schema = dataclasses.replace(data.schema, **encoders)
    return dataclasses.replace(data, x=dataclasses.replace(data.x, schema=schema), schema=schema)


def with_embeddings(data: Dataset) -> Dataset:
    """Returns the data with its texts and pictures embedded, if it has encoders."""
    if not data.schema.encoders:
        return data
    return dataclasses.replace(data, x=embedded(data.x, data.schema))
