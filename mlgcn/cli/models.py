"""The saved model that a command's flags name, under the rule that they give it."""

import argparse
import dataclasses

from mlgcn.methods.importing import resolve
from mlgcn.model.decisions import Decision
from mlgcn.model.fitted import Model
from mlgcn.settings import split_variant
from mlgcn.workflows.loading import load_model


def read_model(options: argparse.Namespace) -> Model:
    """Returns the saved model, under any rule that the flags give it."""
    users_class = resolve(split_variant(options.method)[0]) if options.method else None
    model, _ = load_model(options.model, users_class)
    model = model.with_decision(_decision(model.decision, options))
    if options.threshold is not None:  # It replaces thresholds that were set by hand, too.
        model = model.with_thresholds(options.threshold)
    return model.with_schema(model.names.schema.with_encoder_in(options.encoder))


def _decision(saved: Decision, options: argparse.Namespace) -> Decision:
    at_least_one = options.at_least_one or saved.at_least_one
    if options.threshold is None and options.top_k is None:
        return dataclasses.replace(saved, at_least_one=at_least_one)
    return Decision(options.threshold, options.top_k, at_least_one)
