"""How the commands configure JAX before they compute. The library itself configures nothing."""

import contextlib
import os
import tempfile
import warnings
from pathlib import Path

import jax
import psutil

from mlgcn.runtime.caches import cache_folder, make_private

_CACHE_BYTES = 2**29
# A program that compiles faster than this is not worth a file.
_LEAST_CACHED_SECONDS = 0.02
# The starts of their names in the table of mounts, without any "fuse." before them.
_NETWORK_FILE_SYSTEMS = (
    *("afs", "beegfs", "ceph", "cifs", "dvs", "gcsfuse", "glusterfs", "gpfs", "lustre", "nfs"),
    *("panfs", "smb", "sshfs", "wekafs"),
)


def configure(compile_cache: bool = True) -> None:
    """Gives JAX one CPU device per core, and a persistent compilation cache.

    The user's own JAX settings take precedence over both.
    """
    chosen = jax.config.values
    _use_one_device_per_core()
    if "JAX_TRACEBACK_IN_LOCATIONS_LIMIT" not in os.environ:
        # Recording each operation's stack takes a third of tracing, and only profilers read it.
        jax.config.update("jax_traceback_in_locations_limit", 0)
    if not compile_cache:
        jax.config.update("jax_enable_compilation_cache", False)
    elif chosen["jax_enable_compilation_cache"] and not chosen["jax_compilation_cache_dir"]:
        _use_private_cache(_programs_folder())


def _use_one_device_per_core() -> None:
    is_set = jax.config.values["jax_num_cpu_devices"] > 0
    if is_set or "device_count" in os.environ.get("XLA_FLAGS", ""):
        return
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(allowed or 1, psutil.cpu_count(logical=False) or 1)
    # Not every Slurm site confines a job to the cores that it was given.
    if (granted := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        cores = min(cores, int(granted) or 1)
    # If the caller has already started JAX, its devices cannot be changed, and are kept.
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", cores)


def _programs_folder() -> Path:
    """Returns the folder for compiled programs, which is on this machine's own disk if possible.

    JAX opens a file for every entry on each write, under a lock that readers need too. On a network
    file system, that would stall all the processes of a cluster.
    """
    usual = cache_folder("compiled")
    if not (hasattr(os, "getuid") and _is_on_a_network(usual)):
        return usual
    return Path(tempfile.gettempdir(), f"mlgcn-compiled-{os.getuid()}")


def _is_on_a_network(folder: Path) -> bool:
    try:
        kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    except OSError:
        return False
    real = Path(os.path.realpath(folder))
    kind = next((kinds[path] for path in (real, *real.parents) if path in kinds), "")
    return kind.removeprefix("fuse.").startswith(_NETWORK_FILE_SYSTEMS)


def _use_private_cache(folder: Path) -> None:
    """Uses the folder if it is private, since whoever can write to it can run code as the user."""
    try:
        if not make_private(folder, "compiled programs"):
            return
        _remove_unfinished_entries(folder)
    except OSError:
        return  # For example, on a cluster node whose home folder is read-only.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", _LEAST_CACHED_SECONDS)
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    # On a full disk, the run goes on silently without caching. Errors in reading are still shown.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")


def _remove_unfinished_entries(folder: Path) -> None:
    """Removes the entries that a killed process or a full disk left without an access-time file.

    JAX has no public call for this, and never replaces such an entry. A truncated one gives a
    warning on every run, and in JAX 0.10 any of them makes all later writes fail.
    """
    for entry in folder.glob("*-cache"):
        if not entry.with_name(entry.name.removesuffix("cache") + "atime").exists():
            entry.unlink(missing_ok=True)
