"""`mlgcn export`."""

import argparse
import os
import shlex

from mlgcn.cli.models import read_model
from mlgcn.runtime.console import one_line, print_table, working
from mlgcn.workflows.export import check_folder, export_model
from mlgcn.workflows.model_card import cost_table, example_row, requirements


def run(options: argparse.Namespace) -> None:
    """Writes the package, and says what any distilling cost."""
    folder = options.out
    check_folder(folder, options.force, [options.model, *filter(None, [options.data])])
    model, name = read_model(options)
    with working(f"Exporting {options.model}"):
        cost = export_model(model, name, folder, options.data, options.force)
    if cost:
        title, header, rows = cost_table(cost, name)
        print_table(title, header, rows)
        print()
    packages = requirements(model.names.schema)
    needs = ", ".join(packages) if len(packages) > 1 else "only NumPy"
    package, row = folder.resolve().name, example_row(model.names.schema)
    code = f"import {package}; print({package}.predict_tags([{row}]))"
    lines = [
        f"Wrote {folder}: a Python package that needs {needs}, and holds no training row",
        f"Its model card is {folder / 'README.md'}",
        f"Next: pip install {shlex.quote(os.path.join(os.curdir, folder))}",  # noqa: PTH118
        f"Then, in Python: {code}",
    ]
    print(*map(one_line, lines), sep="\n")
