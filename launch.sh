#!/usr/bin/env bash
# Installs the project into .venv on first use, then runs it.
#
#   ./launch.sh --dataset=yeast [FLAGS]    an experiment; --help lists the flags
#   ./launch.sh slurm [FLAGS] [-- SBATCH]  the same as a Slurm job array; see slurm --help
#   ./launch.sh test [PYTEST ARGUMENTS]    the tests
#
# --accelerator=cuda or --accelerator=tpu also installs that build of JAX, and the experiment
# then fails unless it finds such a device.
# PYTHON names the interpreter that makes .venv (default: python3).
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=$root/.venv/bin/python

fail() {
  echo "error: $1" >&2
  exit 1
}

# Installs one extra of pyproject.toml, unless that is already done for this version of the file.
install() {
  local stamp=$root/.venv/installed-$1
  cmp -s "$root/pyproject.toml" "$stamp" && return
  echo "Installing mlgcn[$1] into $root/.venv ..." >&2
  "$python" -m pip install --quiet --editable "${root}[$1]" >&2 || fail "pip could not install mlgcn[$1]"
  cp "$root/pyproject.toml" "$stamp"
}

if [[ ! -x $root/.venv/bin/pip ]]; then
  base=${PYTHON:-python3}
  "$base" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "mlgcn needs Python 3.11 or later; name one with PYTHON=..."
  "$base" -m venv "$root/.venv" || fail "$base could not make $root/.venv"
fi
install test

if [[ ${1:-} == test ]]; then
  cd "$root"
  exec "$python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal "${@:2}"
fi

accelerator='' dry_run='' previous=''
for argument in "$@"; do
  case $argument in
    --) break ;; # The rest is sbatch's.
    --accelerator=* | -accelerator=*) accelerator=${argument#*=} ;;
    --dry_run | --dry-run) dry_run=yes ;;
    *) [[ $previous != --accelerator && $previous != -accelerator ]] || accelerator=$argument ;;
  esac
  previous=$argument
done
if [[ -z $dry_run && ($accelerator == cuda || $accelerator == tpu) ]]; then
  install "$accelerator"
fi
# -P keeps a folder named `experiments` in the working directory from shadowing ours.
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -P -m experiments.main "$@"
