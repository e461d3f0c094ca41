#!/usr/bin/env bash
# Installs the project into .venv on first use, then runs it.
#
#   ./launch.sh --dataset=yeast [FLAGS]    an experiment; --help lists the flags
#   ./launch.sh slurm [FLAGS] [-- SBATCH]  the same as a Slurm job array; see slurm --help
#   ./launch.sh test [PYTEST ARGUMENTS]    the quick tests; --all adds the slow ones
#
# --accelerator=cuda, cuda12 or tpu also installs that build of JAX, and the experiment then fails
# unless it finds such a device. search=approximate also installs faiss.
# PYTHON names the interpreter that makes .venv (default: python3).
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=$root/.venv/bin/python

fail() {
  echo "error: $1" >&2
  exit 1
}

# Installs the project with one extra of pyproject.toml, or with none, unless that is already done
# for this version of the file.
install() {
  local extra=${1:+[$1]} stamp=$root/.venv/installed-${1:-core}
  cmp -s "$root/pyproject.toml" "$stamp" && return
  echo "Installing mlgcn$extra into $root/.venv ..." >&2
  "$python" -m pip install --quiet --editable "$root$extra" >&2 && cp "$root/pyproject.toml" "$stamp"
}

require() {
  install "$@" || fail "pip could not install mlgcn${1:+[$1]}"
}

if [[ ! -x $root/.venv/bin/pip ]]; then
  base=${PYTHON:-python3}
  "$base" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "mlgcn needs Python 3.11 or later; name one with PYTHON=..."
  "$base" -m venv "$root/.venv" || fail "$base could not make $root/.venv"
fi

if [[ ${1:-} == test ]]; then
  require test
  install approximate || echo "note: faiss cannot be installed here, so its tests will skip" >&2
  cd "$root"
  # Each of the tests' processes would take most of a GPU's memory.
  JAX_PLATFORMS=cpu exec "$python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal "${@:2}"
fi

require ''
accelerator='' search='' dry_run='' previous=''
for argument in "$@"; do
  case $argument in
    --) break ;; # The rest is sbatch's.
    --accelerator=* | -accelerator=*) accelerator=${argument#*=} ;;
    --dry_run | --dry-run) dry_run=yes ;;
    *) [[ $previous != --accelerator && $previous != -accelerator ]] || accelerator=$argument ;;
  esac
  [[ $argument != *search=approximate* && "$previous $argument" != *-search\ approximate ]] || search=yes
  previous=$argument
done
if [[ -z $dry_run && $accelerator =~ ^(cuda|cuda12|tpu)$ ]]; then
  require "$accelerator"
fi
[[ -z $search ]] || require approximate
# -P keeps a folder named `experiments` in the working directory from shadowing ours.
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -P -m experiments.main "$@"
