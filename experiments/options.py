"""Turning the parsed flags into a `RunConfig`, with the checks that involve several flags."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from absl.flags import FlagValues

from mlgcn.data import DATA_FLAGS
from mlgcn.data.options import DATA_SWITCHES, ENCODER_FLAGS, SPLIT_FLAGS
from mlgcn.errors import InputError, unknown_name
from mlgcn.methods.gcn import GCN
from mlgcn.metrics import metric_named
from mlgcn.model.grids import TuningOptions
from mlgcn.runtime.resources import Resources
from mlgcn.settings import Settings

from . import flags
from .config import WHOLE, Curve, Presentation, RunConfig, Shard
from .own_noise import OwnNoise
from .protocol import Protocol
from .results import fingerprint
from .results.store import file_name
from .variants import parse_methods

_PATH_FLAGS = ("out", "data_dir", "labels_file", "test_file", "edges", *ENCODER_FLAGS.values())


def parse_flags(arguments: Sequence[str]) -> FlagValues:
    """Parses an experiment's command line, without the program's name."""
    values = flags.experiment_flags()
    flags.parse(values, arguments)
    return values


def read_config(values: FlagValues, arguments: Sequence[str], host: Shard = WHOLE) -> RunConfig:
    """Returns the configuration. `host` is the part of `--shard` that this host computes."""
    protocol = _protocol(values)
    levels = protocol.noise.levels
    if (values.text or values.images) and not protocol.noise.train_labels:
        levels = (0.0,)  # Feature noise is for numbers.
    for kind, option in ENCODER_FLAGS.items():
        if values[option].value and not values[kind].value:
            raise InputError(f"--{option} needs columns to embed; name them with --{kind}")
    shard = Shard.from_text("shard", values.shard) if values.shard else WHOLE
    with fingerprint.unchanged_source(_items(values, "methods")):
        methods, curves = parse_methods(_items(values, "methods"), method_flags(values))
        sources = fingerprint.source_hashes(methods)
    return RunConfig(
        datasets=tuple(_items(values, "dataset")),
        methods=methods,
        sources=sources,
        out=result_folder(values),
        noise=given_levels(values, protocol) or levels,
        rounds=values.repeats or (1 if protocol.folds else 10),
        protocol=protocol,
        data_dir=values.data_dir,
        file_options={name: values[name].value for name in (*DATA_FLAGS, *DATA_SWITCHES)},
        group_copies=values.group_copies,
        report=values.report,
        presentation=read_presentation(values, methods, curves),
        scores_mb=values.scores_mb,
        force=values.force,
        shard=shard.divide(host),
        resources=Resources(fits_per_device=values.batch_size),
        accelerator=values.accelerator,
        arguments=_recorded_arguments(values, arguments),
    )


def result_folder(values: FlagValues) -> Path:
    """Returns `--out`, or else the default folder."""
    return Path(values.out).expanduser() if values.out else _default_folder(values)


def method_flags(values: FlagValues) -> dict[str, str]:
    """Returns the GCN and tuning settings that were given as flags, as text."""
    return _given_settings(values, GCN) | _given_settings(values, TuningOptions)


def given_items(values: FlagValues, name: str) -> list[str]:
    """Returns the items of a list flag, or none if it was not given."""
    return _items(values, name) if values[name].present else []


def given_levels(values: FlagValues, protocol: Protocol) -> tuple[float, ...]:
    """Returns the distinct levels of `--noise`, or none if it was not given."""
    return tuple(dict.fromkeys(map(protocol.noise.read_level, given_items(values, "noise"))))


def given_protocol(values: FlagValues) -> dict[str, object]:
    """Returns the settings of the protocol that were given as flags."""
    given = _given_settings(values, Protocol)
    return {name: Protocol.read_value(name, text) for name, text in given.items()}


def _protocol(values: FlagValues) -> Protocol:
    given = _given_settings(values, Protocol)
    own = [name for name in SPLIT_FLAGS if values[name].value is not None]
    protocol = Protocol.from_text({"split": "standard"} | given if own else given)
    if own and not protocol.is_standard:
        raise InputError(f"--{own[0]} gives a standard split, so leave out --split={values.split}")
    if "." in protocol.noise_kind:
        return dataclasses.replace(protocol, own_noise=OwnNoise.find(protocol.noise_kind))
    return protocol


def read_presentation(
    values: FlagValues, methods: Collection[str], curves: Sequence[Curve]
) -> Presentation:
    """Returns how the results of these methods are to be shown."""
    if values.reference is not None and values.reference not in methods:
        raise InputError(f"--reference: {unknown_name('method', values.reference, methods)}")
    metrics = _items(values, "metrics")
    for name in metrics:
        metric_named(name)
    nameable = dict.fromkeys([*methods, *(curve.name for curve in curves)])
    names = _display_names(_items(values, "names"), nameable)
    return Presentation(reference=values.reference, metrics=metrics, names=names, curves=curves)


def _display_names(items: Sequence[str], methods: Collection[str]) -> dict[str, str]:
    """Reads METHOD=NAME items. Both parts may contain "=", so the longest matching method wins."""
    names: dict[str, str] = {}
    for item in items:
        method = max((each for each in methods if item.startswith(f"{each}=")), key=len, default="")
        name = item.removeprefix(f"{method}=").strip()
        if not (method and name) or method in names:
            raise InputError(
                f"--names: cannot read {item!r}; give METHOD=NAME, at most once for each of "
                f"{', '.join(methods)}"
            )
        names[method] = name
    shown = [names.get(method, method) for method in methods]
    if shared := [name for name in shown if shown.count(name) > 1]:
        raise InputError(f"--names: two methods would be called {shared[0]!r}")
    return names


def _default_folder(values: FlagValues) -> Path:
    """Names the folder after the data sets and after every flag that changes the results."""
    parts = [Path(source).name.split(".")[0] for source in _items(values, "dataset")]
    settings = [*Protocol.defaults(), *TuningOptions.defaults(), *GCN.defaults()]
    for name in [*settings, *DATA_FLAGS, *DATA_SWITCHES, "group_copies"]:
        if values[name].value != values[name].default:
            parts.append(f"{name}_{values[name].value}")
    return Path("results", file_name("-".join(parts)))


def _recorded_arguments(values: FlagValues, arguments: Sequence[str]) -> tuple[str, ...]:
    """Returns the command line with any flag file written out, and without absolute paths."""
    expanded = values.read_flags_from_files(arguments)
    paths = [*values.dataset, *(values[name].value for name in _PATH_FLAGS)]
    for path in sorted(filter(None, paths), key=len, reverse=True):
        if Path(path).is_absolute() and Path(path).name:
            expanded = [argument.replace(path, Path(path).name) for argument in expanded]
    return tuple(expanded)


def _items(values: FlagValues, name: str) -> list[str]:
    """Returns the distinct items of a list flag. If the flag is given, it must not be empty."""
    items = list(dict.fromkeys(item for item in values[name].value or () if item))
    if values[name].present and not items:
        raise InputError(f"--{name} needs at least one value")
    return items


def _given_settings(values: FlagValues, settings: type[Settings]) -> dict[str, str]:
    """Returns the settings that were given as flags, as text, like the settings of a variant."""
    return {name: str(values[name].value) for name in settings.defaults() if values[name].present}
