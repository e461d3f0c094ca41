"""The experiment runner's entry point: it parses the flags into a configuration and runs that.

Modules are imported inside the functions, so that Ctrl-C during a slow import gives no traceback.
"""

import sys
from collections.abc import Sequence

from mlgcn.runtime.interrupts import run_script


def main(arguments: Sequence[str]) -> int:
    """Runs the command, and returns its exit status."""
    from mlgcn.runtime.console import run_command

    return run_command(lambda: _main(arguments))


def _main(arguments: Sequence[str]) -> int:
    from mlgcn.runtime.memory import require_address_space

    require_address_space()
    from mlgcn.runtime.startup import configure

    from . import flags, options, review, runner
    from .cluster import hosts, slurm

    if arguments and arguments[0] == "slurm":
        return slurm.main(arguments[1:])
    if flags.HELP_FLAGS.intersection(arguments):
        print(flags.help_text(), slurm.help_text(), sep="\n\n")
        return 0
    values = options.parse_flags(arguments)
    # JAX is set up first, because importing a user's method may start it.
    configure(values.compile_cache)
    if not values.compute:
        return 1 if review.review(values) else 0
    host = hosts.join_hosts(values.distributed, values.coordinator, values.process)
    failures = runner.run(options.read_config(values, arguments, host))
    return 1 if failures else 0


def run() -> None:
    """The `mlgcn-experiment` script."""
    run_script(lambda: main(sys.argv[1:]))


if __name__ == "__main__":
    run()
