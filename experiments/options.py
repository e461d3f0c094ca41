"""The runner's flags, and the sweep and result folder that they describe."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from mlgcn.data import CATALOGUE_NAMES, Dataset, load_dataset
from mlgcn.data.catalogue import in_catalogue
from mlgcn.errors import InputError, notify, unknown_name
from mlgcn.methods.gcn import GCN
from mlgcn.settings import Rule, Settings

from .protocol import Protocol
from .store import file_name
from .sweep import Sweep
from .variants import FLAGGED_METHODS, RUNNER_METHODS, parse_methods

_USAGE = """\
Compares multilabel methods over repeated splits, with Gaussian noise on the test rows.

  python -m experiments.main --dataset=yeast        (installed: mlgcn-experiment)
  python -m experiments.main --dataset=emotions,scene --methods=gcn,gcn:k=30,mlknn
"""
_DATA_FLAGS = {
    "labels": "A file's label columns: names, a glob, or a count (6: the first six; -6: the last).",
    "tags": "Instead of --labels, a file's one column of delimited tags.",
    "tag_delimiter": "What separates tags, if not a comma, semicolon or bar.",
    "id": "A file's identifier column, which is kept out of the features.",
}


def define_flags() -> flags.FlagValues:
    """Returns a fresh set of flags. Each one's module name is its heading in the help."""
    values = flags.FlagValues()

    def section(heading: str) -> functools.partial:
        return functools.partial(_define, values, heading)

    define = section("What to run")
    define(
        flags.DEFINE_list,
        "dataset",
        "yeast",
        f"Paths, or any of: {', '.join(CATALOGUE_NAMES)}. The last takes a size, as in "
        "synthetic:rows=30303:features=1024:labels=6.",
    )
    define(
        flags.DEFINE_list,
        "methods",
        "gcn",
        "Names from the list below; all; paper (the GCN and its eleven baselines); "
        "variants such as gcn:k=30:hidden=128; or the import path of a scikit-learn estimator, "
        "such as sklearn.svm.LinearSVC:C=0.1.",
    )
    define(
        flags.DEFINE_list,
        "noise",
        "0,0.06,0.12",
        "Standard deviations of the noise on the scaled test rows.",
    )
    define(flags.DEFINE_string, "repeats", None, "Rounds of splitting: 10, or 1 with --folds.")
    _define_settings(define, Protocol)

    define = section("Files")
    define(
        flags.DEFINE_string,
        "out",
        None,
        "The result folder, by default under results/. A run carries on from what is in it.",
    )
    define(
        flags.DEFINE_string,
        "data_dir",
        None,
        "Where to look for catalogue files before downloading them; by default $MLGCN_DATA.",
    )
    for name, doc in _DATA_FLAGS.items():
        define(flags.DEFINE_string, name, None, doc)
    define(flags.DEFINE_boolean, "report", True, "Write the report when methods are compared.")

    _define_settings(section(f"The GCN's settings, for {', '.join(FLAGGED_METHODS)}"), GCN)

    define = section("Devices and clusters")
    define(
        flags.DEFINE_string,
        "batch_size",
        None,
        "Fits per device at a time; by default 1 on a CPU, and what fits on an accelerator.",
    )
    define(
        flags.DEFINE_enum,
        "accelerator",
        None,
        ["cpu", "cuda", "tpu"],
        "Fail unless JAX runs on this.",
    )
    define(flags.DEFINE_string, "shard", None, "I/N: compute only part I of N, counted from 0.")
    define(
        flags.DEFINE_boolean,
        "compute",
        True,
        "With --nocompute, only gather and report what is stored.",
    )
    define(
        flags.DEFINE_boolean,
        "distributed",
        False,
        "Share the sweep between the hosts of a TPU pod or a multi-node job.",
    )
    define(
        flags.DEFINE_string,
        "coordinator",
        None,
        "HOST:PORT of process 0, where --distributed cannot ask the cluster.",
    )
    define(flags.DEFINE_string, "process", None, "I/N: this process's place, with --coordinator.")
    return values


def parse_flags(arguments: Sequence[str]) -> flags.FlagValues:
    """Parses the command line, without the program's name."""
    values = define_flags()
    try:
        _, *extra = values(["", *arguments])
    except flags.UnrecognizedFlagError as error:
        raise unknown_name(
            "flag", f"--{error.flagname}", sorted(f"--{name}" for name in values)
        ) from error
    except flags.Error as error:
        raise InputError(str(error)) from error
    if extra:
        raise InputError(f"unexpected argument {extra[0]!r}; flags look like --dataset=yeast,scene")
    return values


def help_text() -> str:
    """Returns the text of `--help`: the flags by section, then every method's settings."""
    lines = [_USAGE]
    for heading, section in define_flags().flags_by_module_dict().items():
        lines.append(f"{heading}:")
        for flag in section:
            name = f"--{'[no]' * flag.boolean}{flag.name}"
            default = "" if flag.default is None else f" Default: {flag.default_unparsed}."
            lines.append(_entry(name, flag.help + default))
        lines.append("")
    lines.append("Methods, with the defaults of their settings:")
    for name, method in RUNNER_METHODS.items():
        lines.append(
            _entry(name, " ".join(f"{key}={value}" for key, value in method().settings().items()))
        )
    return "\n".join(lines)


def read_sweep(values: flags.FlagValues) -> Sweep:
    """Checks the flags, and then loads the data sets."""
    protocol = Protocol.from_text(_typed_settings(values, Protocol))
    methods = parse_methods(_items(values, "methods"), _typed_settings(values, GCN))
    noise = [
        Rule(float, at_least=0, below=1000).parse("noise", text) + 0.0
        for text in _items(values, "noise")
    ]
    rounds = Rule(int, at_least=1, below=10_000).parse(
        "repeats", values.repeats or ("1" if protocol.folds else "10")
    )
    return Sweep(_load(values), methods, tuple(dict.fromkeys(noise)), rounds, protocol)


def result_folder(values: flags.FlagValues) -> Path:
    """Returns `--out`, or a default that differs between runs whose results must not mix."""
    if values.out:
        return Path(values.out).expanduser()
    names = "-".join(Path(source).name.split(".")[0] for source in _items(values, "dataset"))
    choices = [*Protocol.setting_fields(), *GCN.setting_fields(), *_DATA_FLAGS]
    changed = {
        name: values[name].value
        for name in choices
        if str(values[name].value) != str(values[name].default)
    }
    return Path(
        "results",
        file_name("-".join([names, *(f"{name}_{value}" for name, value in changed.items())])),
    )


def _load(values: flags.FlagValues) -> dict[str, Dataset]:
    datasets: dict[str, Dataset] = {}
    file_options = {name: values[name].value for name in _DATA_FLAGS}
    sources = _items(values, "dataset")
    for source in sources:
        # In a list of both kinds, the flags about a file's columns are meant for the files.
        is_listed_name = in_catalogue(source) and not all(map(in_catalogue, sources))
        data = load_dataset(
            source, data_dir=values.data_dir, **({} if is_listed_name else file_options)
        )
        if data.name in datasets:
            raise InputError(f"two data sets are named {data.name}; rename one file")
        if missing := np.isnan(data.x).sum():
            notify(
                f"{data.name}: {missing:,} missing feature cells are filled from each split's "
                "training rows"
            )
        datasets[data.name] = data
    return datasets


def _items(values: flags.FlagValues, name: str) -> list[str]:
    items = list(dict.fromkeys(item for item in values[name].value or () if item))
    if not items:
        raise InputError(f"--{name} needs at least one value")
    return items


def _define(values: flags.FlagValues, heading: str, definer: Any, *arguments: Any) -> None:
    definer(*arguments, flag_values=values, module_name=heading)


def _define_settings(define: functools.partial, settings: type[Settings]) -> None:
    for name, field in settings.setting_fields().items():
        rule, doc = field.metadata["rule"], field.metadata["doc"]
        choices = f" One of: {', '.join(rule.choices)}." if rule.choices else ""
        define(
            flags.DEFINE_boolean if rule.kind is bool else flags.DEFINE_string,
            name,
            field.default if rule.kind is bool or field.default is None else str(field.default),
            doc + choices,
        )


def _typed_settings(values: flags.FlagValues, settings: type[Settings]) -> dict[str, str]:
    return {
        name: str(values[name].value) for name in settings.setting_fields() if values[name].present
    }


def _entry(name: str, text: str) -> str:
    return textwrap.fill(f"  {name:<18}{text}", 100, subsequent_indent=" " * 20)
