"""The command line. Imports wait until they are needed, so it starts fast and Ctrl-C is clean."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from mlgcn import __version__
from mlgcn.errors import InputError
from mlgcn.runtime.interrupts import run_script

DEFAULT_METHOD = "gcn_plus"
_TABLE_HELP = "the .csv, .tsv, .xlsx, .jsonl or .parquet file to write"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _add_method_arguments(parser: argparse.ArgumentParser, note: str = "") -> None:
    from mlgcn.features.transformer import Preprocessing

    parser.add_argument(
        "--method",
        default=DEFAULT_METHOD,
        help="a method, with any settings, as in gcn:k=30, or the import path of your own"
        f"{note} (default: %(default)s)",
    )
    parser.add_argument(
        "--norobust",
        dest="robust",
        action="store_false",
        help="scale by minimum and maximum alone, without bounding wild values and long tails",
    )
    parser.add_argument("--scaling", help=Preprocessing.docs()["scaling"].replace("%", "%%"))
    parser.add_argument("--seed", default="0", help="the random seed (default: %(default)s)")


def _add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", required=True, type=_path, help="a saved model")
    add("--method", help="for a model of your own method, its import path")
    add("--encoder", help="where the model's encoder is, if it has moved")
    add("--image_encoder", help="where the model's encoder of pictures is, if it has moved")
    add(
        "--threshold",
        help="override the model's rule: a number, own, micro_f1, tuned, or a precision such as "
        "precision:0.9",
    )
    add("--top_k", type=int, help="override the model's rule: exactly this many labels")
    add("--at_least_one", action="store_true", help="give a row with no label its best one")


def _parser() -> argparse.ArgumentParser:
    from mlgcn.cli.inputs import add_dataset_arguments, add_reading_arguments
    from mlgcn.data.options import DATA_FLAGS, LABEL_FLAGS
    from mlgcn.model.decisions import DECISION_HELP, DEFAULT_THRESHOLD
    from mlgcn.portable.reasons import DEFAULT_TOP

    parser = _Parser(
        prog="mlgcn",
        description="From a file of text, pictures or features, and tags, to predictions.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, doc: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=doc, description=doc, allow_abbrev=False)
        added.add_argument(
            "--nocompile_cache",
            dest="compile_cache",
            action="store_false",
            help="neither read nor keep compiled programs in the user's cache directory",
        )
        added.add_argument(
            "--force",
            action="store_true",
            help="let an output replace a file that is not an earlier output of its kind",
        )
        return added

    fit = command("fit", "Show held-out scores, then fit on all rows and save the model.")
    add_dataset_arguments(fit)
    fit.add_argument("--model", required=True, type=_path, help="the .npz file to write")
    _add_method_arguments(fit, "; of several, as in gcn_plus,br, the best is saved")
    fit.add_argument("--metric", help="what chooses among methods (default: average_precision)")
    fit.add_argument(
        "--tune",
        action="store_true",
        default=None,
        help="choose the method's settings by validation inside the training rows; values such as "
        "--method=gcn:k=5/10/20 replace its grid",
    )
    fit.add_argument("--tune_metric", help="what tuning optimises (default: average_precision)")
    fit.add_argument(
        "--tune_folds", help="tuning's folds; 1 validates once, on a fifth (default: 3)"
    )
    fit.add_argument(
        "--threshold", help=f"{DECISION_HELP['threshold']} (default: {DEFAULT_THRESHOLD})"
    )
    fit.add_argument("--top_k", type=int, help=DECISION_HELP["top_k"])
    fit.add_argument(
        "--at_least_one", action="store_true", default=None, help=DECISION_HELP["at_least_one"]
    )

    fit.add_argument(
        "--keep_rows",
        action="store_true",
        help="keep the training rows in the model, with their ids and text, for --explain",
    )
    fit.add_argument("--all_tags", action="store_true", help="show every tag's held-out scores")

    predict = command("predict", "Write the tags and scores of new rows.")
    predict.add_argument(
        "file",
        type=_path,
        help="new rows, with the training file's columns in any order; or a folder of pictures",
    )
    add_reading_arguments(predict)
    _add_model_arguments(predict)
    predict.add_argument("--out", required=True, type=_path, help=_TABLE_HELP)
    predict.add_argument(
        "--noscores", dest="scores", action="store_false", help="write the tags alone"
    )
    predict.add_argument(
        "--words",
        type=_path,
        metavar="FILE",
        help="also write the words and columns that count most for each tag here",
    )
    predict.add_argument(
        "--top", type=int, help=f"how many of those to give for a tag (default: {DEFAULT_TOP})"
    )
    predict.add_argument(
        "--explain",
        type=_path,
        metavar="FILE",
        help="also write the training rows behind each prediction here",
    )

    evaluate = command("evaluate", "Score a saved model on labelled rows.")
    evaluate.add_argument("file", type=_path, help="rows with the training file's columns")
    add_reading_arguments(evaluate)
    _add_model_arguments(evaluate)
    for name in LABEL_FLAGS:
        evaluate.add_argument(f"--{name}", help=f"{DATA_FLAGS[name]} (default: as in training)")
    for name, what in {
        "out": "write each metric's value to this .json file",
        "details": "write those, prior's, each label's and the unseen tags to this .json file",
        "curves": "draw precision-recall curves in this .png, .pdf or .svg file, or write their "
        "points to this table, such as a .csv file",
    }.items():
        evaluate.add_argument(f"--{name}", type=_path, metavar="FILE", help=what)

    export = command("export", "Write a model as a Python package that needs only NumPy.")
    _add_model_arguments(export)
    export.add_argument(
        "--out", required=True, type=_path, help="the folder to write, which names the package"
    )
    export.add_argument(
        "--data",
        type=_path,
        metavar="FILE",
        help="the training file, for a model that must be distilled and does not hold its rows",
    )

    audit = command("audit", "List the likeliest wrong or missing tags, worst first.")
    add_dataset_arguments(audit)
    audit.add_argument("--out", required=True, type=_path, help=_TABLE_HELP)
    _add_method_arguments(audit)
    audit.add_argument(
        "--top", type=int, help="how many to list (default: all that the method disputes)"
    )

    audit.add_argument(
        "--sheet",
        type=_path,
        metavar="FILE",
        help="draw the worst suspects beside their neighbours in this .png, .pdf or .svg",
    )

    describe = command(
        "describe", "Give a data set's size, labels and missing cells, and draw its graph."
    )
    add_dataset_arguments(describe)
    describe.add_argument(
        "--plot",
        type=_path,
        metavar="FILE",
        help="draw the graph's embedding in this .png, .pdf or .svg file",
    )
    describe.add_argument(
        "--k", type=int, default=10, help="neighbours per row in the drawing (default: %(default)s)"
    )
    return parser


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    from mlgcn.runtime.console import run_command
    from mlgcn.runtime.memory import require_address_space

    def dispatch() -> int:
        options = _parser().parse_args(arguments)
        if options.command != "describe":
            require_address_space()
        importlib.import_module(f"mlgcn.cli.{options.command}").run(options)
        return 0

    return run_command(dispatch)


def run() -> None:
    """The `mlgcn` script."""
    run_script(lambda: main(sys.argv[1:]))
