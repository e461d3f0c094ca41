"""The runner's flags, and the configuration that they describe."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from mlgcn.data import CATALOGUE_NAMES, DATA_FLAGS
from mlgcn.errors import InputError, unknown_name
from mlgcn.methods.gcn import GCN
from mlgcn.runtime.resources import Resources
from mlgcn.settings import Rule, Settings

from .config import WHOLE, RunConfig, Shard
from .protocol import Protocol
from .results.store import file_name
from .variants import FLAGGED_METHODS, parse_methods, runner_methods

_USAGE = """\
Compares multilabel methods over repeated splits, with Gaussian noise on the test rows.

  python -m experiments.main --dataset=yeast        (installed: mlgcn-experiment)
  python -m experiments.main --dataset=emotions,scene --methods=gcn,gcn:k=30,mlknn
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
            "scikit-learn estimator, such as appnp.APPNP:alpha=0.2 or sklearn.svm.LinearSVC:C=0.1.",
        ),
        "noise": _Flag("0,0.06,0.12", "Standard deviations of the noise on the scaled test rows."),
        "repeats": _Flag(None, "Rounds of splitting: 10, or 1 with --folds."),
        **_setting_flags(Protocol),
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
        "report": _Flag(True, "Write the report when methods are compared."),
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
_LISTS = ("dataset", "methods", "noise")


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
    lines.append("Methods, with the defaults of their settings:")
    for name, method in runner_methods().items():
        defaults = " ".join(f"{key}={value}" for key, value in method.defaults().items())
        lines.append(_entry(name, defaults))
    lines.append("Each also takes threshold (a number, or tuned), top_k and at_least_one.")
    return "\n".join(lines)


def read_config(
    values: flags.FlagValues, arguments: Sequence[str], host: Shard = WHOLE
) -> RunConfig:
    """Checks the flags. `host` is this host's share of the shard that they name."""
    protocol = Protocol.from_text(_typed_settings(values, Protocol))
    level, rounds = Rule(float, at_least=0, below=1000), Rule(int, at_least=1, below=10_000)
    levels = [abs(level.parse("noise", text)) for text in _items(values, "noise")]  # -0 is 0.
    accelerator = Rule(str, choices=("cpu", "cuda", "cuda12", "tpu"), optional=True)
    per_device = Rule(int, at_least=1, optional=True).parse(
        "batch_size", values.batch_size or "none"
    )
    shard = Shard.from_text("shard", values.shard) if values.shard else WHOLE
    if values.force and not values.compute:
        raise InputError("--force discards results, so it does not go with --nocompute")
    methods, sources = parse_methods(_items(values, "methods"), _typed_settings(values, GCN))
    return RunConfig(
        datasets=tuple(_items(values, "dataset")),
        methods=methods,
        sources=sources,
        out=Path(values.out).expanduser() if values.out else _default_folder(values),
        noise=tuple(dict.fromkeys(levels)),
        rounds=rounds.parse("repeats", values.repeats or ("1" if protocol.folds else "10")),
        protocol=protocol,
        data_dir=values.data_dir,
        file_options={name: values[name].value for name in DATA_FLAGS},
        compute=values.compute,
        report=values.report,
        force=values.force,
        shard=shard.divide(host),
        resources=Resources(fits_per_device=per_device),
        accelerator=accelerator.check("accelerator", values.accelerator),
        arguments=tuple(arguments),
    )


def _default_folder(values: flags.FlagValues) -> Path:
    """Returns a name that differs between runs whose results must not mix."""
    parts = [Path(source).name.split(".")[0] for source in _items(values, "dataset")]
    for name in [*Protocol.setting_fields(), *GCN.setting_fields(), *DATA_FLAGS]:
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
