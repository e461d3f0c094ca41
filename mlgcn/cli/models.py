"""The saved model that a command's flags name, under the rule that they give it."""

import argparse
import functools

from mlgcn.model.fitted import Model
from mlgcn.settings import parse_literal, split_variant
from mlgcn.workflows.loading import load_model


def read_model(options: argparse.Namespace) -> tuple[Model, str]:
    """Returns the saved model, under any rule that the flags give it, and its method's name."""
    users_class, before_jax = None, functools.partial(_configure_jax, options)
    if options.method:
        from mlgcn.methods.registry import resolve

        before_jax()
        users_class = resolve(split_variant(options.method)[0])
    model, name = load_model(options.model, users_class, before_jax)
    threshold = options.threshold and parse_literal(options.threshold.strip().lower())
    at_least_one = options.at_least_one or model.decision.at_least_one
    model = model.with_rule(threshold, options.top_k, at_least_one)
    places = {"encoder": options.encoder, "image_encoder": options.image_encoder}
    return model.with_schema(model.names.schema.with_encoders_in(**places)), name


def _configure_jax(options: argparse.Namespace) -> None:
    """Imports JAX and sets it up, which a portable model never needs."""
    from mlgcn.runtime.startup import configure

    configure(options.compile_cache)
