"""The runner's flags, and the configuration that they describe."""

import textwrap
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from mlgcn.data import CATALOGUE_NAMES, DATA_FLAGS
from mlgcn.data.options import SPLIT_FLAGS
from mlgcn.errors import InputError, unknown_name
from mlgcn.methods.gcn import GCN
from mlgcn.metrics import METRICS
from mlgcn.model.grids import TuningOptions
from mlgcn.runtime.resources import Resources
from mlgcn.settings import Rule, Settings

from .config import DEFAULT_SCORES_MB, WHOLE, Presentation, RunConfig, Shard
from .noise import NOISE_KINDS
from .protocol import Protocol
from .results.store import file_name, settings_text
from .variants import FLAGGED_METHODS, Variants, parse_methods, runner_methods

_USAGE = """\
Compares multilabel methods over repeated splits, with noise on the features or labels.

  python -m experiments.main --dataset=yeast        (installed: mlgcn-experiment)
  python -m experiments.main --dataset=emotions,scene --methods=gcn,gcn:k=30,mlknn
  python -m experiments.main --methods=gcn,br --tune --noise_kind=label_flips --noise=0,0.1
"""


class _Flag(NamedTuple):
    """A default of True or False makes a switch. Any other flag is text, which a `Rule` reads."""

    default: Any
    doc: str


def _setting_flags(settings: type[Settings]) -> dict[str, _Flag]:
    found = {}
    for name, field in settings.setting_fields().items():
        rule, doc = field.metadata["rule"], field.metadata["doc"]
        choices = f" One of: {', '.join(rule.choices)}." if rule.choices else ""
        is_text = rule.kind is not bool and field.default is not None
        found[name] = _Flag(str(field.default) if is_text else field.default, doc + choices)
    return found


_SECTIONS = {
    "What to run": {
        "dataset": _Flag(
            "yeast",
            f"Paths, or any of: {', '.join(CATALOGUE_NAMES)}. The last takes a size, as in "
            "synthetic:rows=30303:features=1024:labels=6.",
        ),
        "methods": _Flag(
            "gcn",
            "Names from the list below; all; paper (the GCN and its eleven baselines); variants "
            "such as gcn:k=30:threshold=tuned; or the import path of your own mlgcn.Method or of a "
            "scikit-learn estimator, such as appnp.APPNP:alpha=0.2 or sklearn.svm.LinearSVC:C=0.1. "
            "A list, as in gcn:k=5/10/20, gives a curve, or with --tune the grid.",
        ),
        "noise": _Flag(
            None,
            "The levels, by --noise_kind. "
            + " ".join(
                f"{name}: {kind.meaning}; by default {','.join(f'{x:g}' for x in kind.levels)}."
                for name, kind in NOISE_KINDS.items()
            ),
        ),
        "repeats": _Flag(None, "Rounds of splitting: 10, or 1 with --folds."),
        **_setting_flags(Protocol),
    },
    "Tuning, unless a variant says otherwise, as in br:tune=false": _setting_flags(TuningOptions),
    "The report": {
        "report": _Flag(True, "Write the report when methods are compared."),
        "reference": _Flag(None, "The method that the others are tested against."),
        "metrics": _Flag(None, "The metrics to print, test and draw; any of --tune_metric's."),
        "names": _Flag(None, "What to call methods, as in gcn=GCN,mlknn:k=5=ML-5NN."),
    },
    "Files": {
        "out": _Flag(
            None,
            "The result folder, by default under results/. A run carries on from what is in it.",
        ),
        "force": _Flag(
            False, "Replace a method's stored results if its source or settings changed."
        ),
        "data_dir": _Flag(
            None,
            "Where to look for catalogue files before downloading them; by default $MLGCN_DATA.",
        ),
        **{name: _Flag(None, f"For a file: {doc}.") for name, doc in DATA_FLAGS.items()},
        "scores_mb": _Flag(
            f"{DEFAULT_SCORES_MB:g}",
            "The most MB for each result's stored test scores and decisions; 0 stores none.",
        ),
        "compile_cache": _Flag(True, "Keep compiled programs in the user's cache directory."),
    },
    f"The GCN's settings, for {', '.join(FLAGGED_METHODS)}": _setting_flags(GCN),
    "Devices and clusters": {
        "batch_size": _Flag(
            None,
            "Fits per device at a time; by default 1 on a CPU, and what fits on an accelerator.",
        ),
        "accelerator": _Flag(None, "Fail unless JAX runs on this: cpu, cuda, cuda12 or tpu."),
        "shard": _Flag(None, "I/N: compute only part I of N, counted from 0."),
        "compute": _Flag(True, "With --nocompute, only gather and report what is stored."),
        "distributed": _Flag(
            False, "Share the sweep between the hosts of a TPU pod or a multi-node job."
        ),
        "coordinator": _Flag(
            None, "HOST:PORT of process 0, where --distributed cannot ask the cluster."
        ),
        "process": _Flag(None, "I/N: this process's place, with --coordinator."),
    },
}
_LISTS = ("dataset", "methods", "noise", "metrics", "names")


def parse_flags(arguments: Sequence[str], hint: str | None = None) -> flags.FlagValues:
    """Parses the command line, without the program's name.

    A `hint` takes the place of the list of valid flags, after an unknown one.
    """
    values = flags.FlagValues()
    for section in _SECTIONS.values():
        for name, (default, doc) in section.items():
            define: Any = flags.DEFINE_list if name in _LISTS else flags.DEFINE_string
            if isinstance(default, bool):
                define = flags.DEFINE_boolean
            define(name, default, doc, flag_values=values)
    try:
        _, *extra = values(["", *arguments])
    except flags.UnrecognizedFlagError as error:
        valid = sorted(f"--{name}" for name in values)
        raise unknown_name("flag", f"--{error.flagname}", valid, hint) from error
    except flags.Error as error:
        raise InputError(str(error)) from error
    if extra:
        advice = hint or "flags look like --dataset=yeast,scene"
        raise InputError(f"unexpected argument {extra[0]!r}; {advice}")
    return values


def help_text() -> str:
    """Returns the text of `--help`: the flags by section, then every method's settings."""
    lines = [_USAGE]
    for heading, section in _SECTIONS.items():
        lines.append(f"{heading}:")
        for name, (default, doc) in section.items():
            dashes = "--[no]" if isinstance(default, bool) else "--"
            lines.append(
                _entry(dashes + name, doc if default is None else f"{doc} Default: {default}.")
            )
        lines.append("")
    lines.append("Methods, with the defaults of their settings, and the grids that --tune tries:")
    for name, method in runner_methods().items():
        lines.append(_entry(name, settings_text(method.defaults(), " ")))
        if grid := method().tuning_grid():
            lines.append(_entry("", f"grid: {settings_text(grid, ' ')}"))
    lines.append(
        "Each also takes threshold (a number, tuned, micro_f1 or precision:0.9), top_k, "
        "at_least_one and tuning's flags.\nAll but an imported scikit-learn estimator take "
        "drop_unlabelled."
    )
    return "\n".join(lines)


def read_config(
    values: flags.FlagValues, arguments: Sequence[str], host: Shard = WHOLE
) -> RunConfig:
    """Checks the flags. `host` is this host's share of the shard that they name."""
    protocol, rounds = _protocol(values), Rule(int, at_least=1, below=10_000)
    levels = protocol.noise.levels
    if values["text"].value and not protocol.noise.train_labels:
        levels = (0.0,)
    if values["noise"].present:
        levels = tuple(map(protocol.noise.read_level, _items(values, "noise")))
    accelerator = Rule(str, choices=("cpu", "cuda", "cuda12", "tpu"), optional=True)
    per_device = Rule(int, at_least=1, optional=True).parse(
        "batch_size", values.batch_size or "none"
    )
    shard = Shard.from_text("shard", values.shard) if values.shard else WHOLE
    if values.force and not values.compute:
        raise InputError("--force discards results, so it does not go with --nocompute")
    flagged = _typed_settings(values, GCN) | _typed_settings(values, TuningOptions)
    variants = parse_methods(_items(values, "methods"), flagged)
    return RunConfig(
        datasets=tuple(_items(values, "dataset")),
        methods=variants.recipes,
        sources=variants.sources,
        out=Path(values.out).expanduser() if values.out else _default_folder(values),
        noise=tuple(dict.fromkeys(levels)),
        rounds=rounds.parse("repeats", values.repeats or ("1" if protocol.folds else "10")),
        protocol=protocol,
        data_dir=values.data_dir,
        file_options={name: values[name].value for name in DATA_FLAGS},
        compute=values.compute,
        report=values.report,
        presentation=_presentation(values, variants),
        scores_mb=Rule(float, at_least=0).parse("scores_mb", values.scores_mb),
        force=values.force,
        shard=shard.divide(host),
        resources=Resources(fits_per_device=per_device),
        accelerator=accelerator.check("accelerator", values.accelerator),
        arguments=tuple(arguments),
    )


def _protocol(values: flags.FlagValues) -> Protocol:
    typed = _typed_settings(values, Protocol)
    own = [name for name in SPLIT_FLAGS if values[name].value is not None]
    protocol = Protocol.from_text({"split": "standard"} | typed if own else typed)
    if own and not protocol.is_standard:
        raise InputError(f"--{own[0]} gives a standard split, so leave out --split={values.split}")
    return protocol


def _presentation(values: flags.FlagValues, variants: Variants) -> Presentation:
    labels = variants.recipes.keys()
    if values.reference is not None and values.reference not in labels:
        raise InputError(f"--reference: {unknown_name('method', values.reference, labels)}")
    metrics = _items(values, "metrics") if values["metrics"].present else []
    if unknown := set(metrics) - METRICS.keys():
        raise unknown_name("metric", min(unknown), METRICS)
    curves = [series.name for series in variants.series]
    names = _items(values, "names") if values["names"].present else []
    return Presentation(
        reference=values.reference,
        metrics=tuple(metrics),
        names=_display_names(names, [*dict.fromkeys([*labels, *curves])]),
        series=tuple(variants.series),
    )


def _display_names(items: Sequence[str], labels: Collection[str]) -> dict[str, str]:
    """Reads LABEL=NAME. Both may hold an equals sign, so the label is the longest that fits."""
    names: dict[str, str] = {}
    for item in items:
        label = max((each for each in labels if item.startswith(f"{each}=")), key=len, default="")
        name = item.removeprefix(f"{label}=").strip()
        if not (label and name) or label in names:
            raise InputError(
                f"--names: cannot read {item!r}; give LABEL=NAME, at most once for each of "
                f"{', '.join(labels)}"
            )
        names[label] = name
    shown = [names.get(label, label) for label in labels]
    if shared := [name for name in shown if shown.count(name) > 1]:
        raise InputError(f"--names: two methods would be called {shared[0]!r}")
    return names


def _default_folder(values: flags.FlagValues) -> Path:
    """Returns a name that differs between runs whose results must not mix."""
    parts = [Path(source).name.split(".")[0] for source in _items(values, "dataset")]
    for name in [*Protocol.defaults(), *TuningOptions.defaults(), *GCN.defaults(), *DATA_FLAGS]:
        if str(values[name].value) != str(values[name].default):
            parts.append(f"{name}_{values[name].value}")
    return Path("results", file_name("-".join(parts)))


def _items(values: flags.FlagValues, name: str) -> list[str]:
    items = list(dict.fromkeys(item for item in values[name].value or () if item))
    if not items:
        raise InputError(f"--{name} needs at least one value")
    return items


def _typed_settings(values: flags.FlagValues, settings: type[Settings]) -> dict[str, str]:
    return {
        name: str(values[name].value) for name in settings.setting_fields() if values[name].present
    }


def _entry(name: str, text: str) -> str:
    return textwrap.fill(f"  {name:<21}{text}", 100, subsequent_indent=" " * 23)
