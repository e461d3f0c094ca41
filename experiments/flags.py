"""The runner's absl flags and its `--help`.

The flags are defined on a new `FlagValues` for each command, so importing this module registers
nothing, and one process can run many commands.
"""

from collections.abc import Sequence
from typing import Any

from absl import flags

from mlgcn.data import CATALOGUE_NAMES, DATA_FLAGS
from mlgcn.data.options import DIRECTED_HELP, NO_HEADER_HELP
from mlgcn.errors import InputError, unknown_name
from mlgcn.features.transformer import Preprocessing
from mlgcn.methods.gcn import GCN
from mlgcn.model.decisions import DECISION_HELP
from mlgcn.model.grids import TuningOptions
from mlgcn.settings import Rule, Settings

from .config import DEFAULT_SCORES_MB
from .noise import NOISE_KINDS
from .protocol import Protocol
from .results.store import settings_text
from .variants import METHODS_WITH_GCN_FLAGS, runner_methods

HELP_FLAGS = {"-h", "--help", "--helpfull", "--helpshort"}
_USAGE = """\
Compares multilabel methods over repeated splits, with feature or label noise.

  python -m experiments.main --dataset=yeast     (installed: mlgcn-experiment)
  python -m experiments.main --dataset=scene --methods=gcn,gcn:k=30,mlknn --tune
  python -m experiments.main --flagfile=study.flags        (one flag per line)"""


class _RuleParser(flags.ArgumentParser):
    """Parses a flag with a `Rule`, so that it is checked and described like any setting."""

    def __init__(self, *, name: str, rule: Rule) -> None:
        self._name, self._rule = name, rule
        self.syntactic_help = str(rule)

    def parse(self, argument: Any) -> Any:
        return self._rule.parse(self._name, str(argument))


def define_typed(name: str, default: Any, doc: str, rule: Rule, **section: Any) -> None:
    """Defines a number or a choice. Unlike `DEFINE_float`, it refuses NaN and infinity."""
    parser = _RuleParser(name=name, rule=rule)
    flags.DEFINE(parser, name, default, doc, serializer=flags.ArgumentSerializer(), **section)


def help_section(values: flags.FlagValues, heading: str) -> dict[str, Any]:
    """Returns the arguments of a `DEFINE_*` call that put a flag under a heading of `--help`."""
    return {"flag_values": values, "module_name": heading}


def experiment_flags() -> flags.FlagValues:
    """Returns the flags of an experiment, not yet parsed."""
    values = flags.FlagValues()
    _define_sweep(help_section(values, "What to run"))
    _define_settings(TuningOptions, help_section(values, "Tuning, which a variant may override"))
    _define_report(help_section(values, "The report"))
    _define_files(help_section(values, "Files"))
    gcn_heading = f"The GCN's settings, for {', '.join(METHODS_WITH_GCN_FLAGS)}"
    _define_settings(GCN, help_section(values, gcn_heading))
    _define_devices(help_section(values, "Devices and clusters"))
    return values


def parse(values: flags.FlagValues, arguments: Sequence[str], advice: str | None = None) -> None:
    """Parses a command line without the program's name, and raises `InputError` on a mistake.

    After an unknown flag, the error gives the `advice`, or else lists the valid flags.
    """
    try:
        _, *extra = values(["", *arguments])
    except flags.UnrecognizedFlagError as error:
        valid = sorted(f"--{name}" for name in values)
        raise unknown_name("flag", f"--{error.flagname}", valid, advice) from error
    except (flags.Error, ValueError) as error:
        # A rule's own message already names the flag and the value.
        cause = error.__context__ if isinstance(error.__context__, InputError) else error
        raise InputError(str(cause).removeprefix("ERROR:: ")) from error
    if extra:
        advice = advice or "flags look like --dataset=yeast,scene"
        raise InputError(f"unexpected argument {extra[0]!r}; {advice}")


def help_text() -> str:
    """Returns the text of `--help`: the flags, the methods, and the options of every method."""
    values = experiment_flags()
    lines = [_USAGE, *map(values.module_help, values.flags_by_module_dict())]
    lines.append("\nMethods, with their default settings and the grids that --tune searches:")
    for name, method in runner_methods().items():
        lines.append(_wrap(f"{name}: {settings_text(method.defaults(), ' ')}"))
        if grid := method().tuning_grid():
            lines.append(_wrap(f"grid: {settings_text(grid, ' ')}", "    "))
    lines.append("\nEvery method also takes the tuning flags, as in br:tune=false, and these:")
    lines += [_wrap(f"{name}: {doc}") for name, doc in DECISION_HELP.items()]
    lines.append("\nEvery method except an imported scikit-learn estimator takes these too:")
    lines.append(_wrap(f"scaling: {Preprocessing.docs()['scaling']}"))
    lines.append(_wrap("drop_unlabelled: Drop the training rows that have no known label."))
    return "\n".join(lines)


def _wrap(text: str, indent: str = "  ") -> str:
    return flags.text_wrap(text, indent=f"{indent}  ", firstline_indent=indent)


def _define_settings(settings: type[Settings], section: dict[str, Any]) -> None:
    for name, default in settings.defaults().items():
        rule, doc = settings.setting_fields()[name].metadata["rule"], settings.docs()[name]
        if rule.kind is bool:
            flags.DEFINE_boolean(name, default, doc, **section)
        elif settings is GCN or rule.kind is float:
            # These stay text: a GCN flag may be a list such as 5/10/20, and the default result
            # folder is named after a real number as it was typed.
            text = None if default is None else str(default)
            flags.DEFINE_string(name, text, f"{doc} It must be {rule}.", **section)
        else:
            define_typed(name, default, doc, rule, **section)


def _define_sweep(section: dict[str, Any]) -> None:
    datasets = (
        f"Paths, or any of: {', '.join(CATALOGUE_NAMES)}. The last takes a size, as in "
        "synthetic:rows=30303:features=1024:labels=6."
    )
    methods = (
        "Names from the list below; all; paper (the GCN and its eleven baselines); variants such "
        "as gcn:k=30:threshold=tuned; or the import path of your own mlgcn.Method or of a "
        "scikit-learn estimator, such as appnp.APPNP:alpha=0.2 or sklearn.svm.LinearSVC:C=0.1. "
        "A list of values, as in gcn:k=5/10/20, is drawn as a curve, or searched with --tune."
    )
    levels = "The noise levels. Their meaning depends on --noise_kind. " + " ".join(
        f"{name}: {kind.meaning}; by default {','.join(f'{x:g}' for x in kind.levels)}."
        for name, kind in NOISE_KINDS.items()
    )
    repeats = "How many times the rows are split: by default 10, or 1 with --folds."
    flags.DEFINE_list("dataset", "yeast", datasets, **section)
    flags.DEFINE_list("methods", "gcn", methods, **section)
    flags.DEFINE_list("noise", None, levels, **section)
    define_typed("repeats", None, repeats, Rule(int, at_least=1, below=10_000), **section)
    _define_settings(Protocol, section)
    copies = "In a file, keep duplicate and near-duplicate rows on one side of each drawn split."
    flags.DEFINE_boolean("group_copies", True, copies, **section)


def _define_report(section: dict[str, Any]) -> None:
    metrics = (
        "The metrics to print, test and draw: names, which --tune_metric lists, or the import "
        "path of your own function, such as mine.ece."
    )
    flags.DEFINE_boolean("report", True, "Write the report when methods are compared.", **section)
    flags.DEFINE_string("reference", None, "The method to test the others against.", **section)
    flags.DEFINE_list("metrics", None, metrics, **section)
    flags.DEFINE_list("names", None, "Display names, as in gcn=GCN,mlknn:k=5=ML-5NN.", **section)


def _define_files(section: dict[str, Any]) -> None:
    out = "The result folder, by default under results/. A run resumes from the results in it."
    force = "Replace a method's stored results if its source code or settings have changed."
    data_dir = "Where to look for catalogue files before downloading them; by default $MLGCN_DATA."
    scores = "The size limit in MB for each result's stored scores and decisions; 0 stores none."
    cache = "Keep compiled programs in the user's cache directory."
    flags.DEFINE_string("out", None, out, **section)
    flags.DEFINE_boolean("force", False, force, **section)
    flags.DEFINE_string("data_dir", None, data_dir, **section)
    define_typed("scores_mb", DEFAULT_SCORES_MB, scores, Rule(float, at_least=0), **section)
    flags.DEFINE_boolean("compile_cache", True, cache, **section)
    for name, doc in DATA_FLAGS.items():
        flags.DEFINE_string(name, None, f"For a file: {doc}.", **section)
    flags.DEFINE_boolean("header", True, f"With --noheader, {NO_HEADER_HELP}.", **section)
    flags.DEFINE_boolean("directed", False, f"With --edges: {DIRECTED_HELP}.", **section)


def _define_devices(section: dict[str, Any]) -> None:
    batch = "Fits per device at a time: by default 1 on a CPU, or else as many as memory allows."
    devices = Rule(str, choices=("cpu", "cuda", "cuda12", "tpu"))
    compute = "With --nocompute, only report what the result folder holds. No data is loaded."
    distributed = "Divide the sweep between the hosts of a TPU pod or a multi-node job."
    coordinator = "HOST:PORT of process 0, for --distributed outside Slurm or a TPU pod."
    define_typed("batch_size", None, batch, Rule(int, at_least=1, optional=True), **section)
    define_typed("accelerator", None, "Fail unless JAX runs on this device.", devices, **section)
    flags.DEFINE_string("shard", None, "I/N: compute only shard I of N, counted from 0.", **section)
    flags.DEFINE_boolean("compute", True, compute, **section)
    flags.DEFINE_boolean("distributed", False, distributed, **section)
    flags.DEFINE_string("coordinator", None, coordinator, **section)
    flags.DEFINE_string("process", None, "I/N: process I of N, with --coordinator.", **section)
