"""Setting JAX up for a run, and saying what it found."""

import os

import jax
import psutil

from mlgcn.errors import InputError

from .sweep import Shard

_PLATFORMS = {"cpu": "cpu", "cuda": "gpu", "tpu": "tpu"}


def use_one_device_per_core() -> None:
    """Lets fits run side by side on a CPU. Call it before JAX starts; a user's own choice wins."""
    if "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", ""):
        return
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    jax.config.update(
        "jax_num_cpu_devices", min(allowed or 1, psutil.cpu_count(logical=False) or 1)
    )


def join_hosts(coordinator: str | None, process: Shard | None) -> Shard:
    """Starts `jax.distributed`, and returns this process's share of the sweep.

    Args:
        coordinator: Process 0's HOST:PORT. Without it, JAX asks the cluster: Slurm or a TPU pod.
        process: This process's index and the process count, which go with `coordinator`.
    """
    # Fits never communicate, so no host needs to listen for CPU collectives.
    jax.config.update("jax_cpu_collectives_implementation", None)
    try:
        if coordinator is None or process is None:
            jax.distributed.initialize()
        else:
            jax.distributed.initialize(
                coordinator,
                process.total,
                process.number,
                cluster_detection_method="deactivate",
                coordinator_bind_address=coordinator,
            )
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot join the other hosts ({error}); outside Slurm or a TPU pod, "
            "give --coordinator and --process"
        ) from error
    share = Shard(jax.process_index(), jax.process_count())
    # Left connected, every host would abort with process 0, or time out waiting for the slowest.
    jax.distributed.shutdown()
    return share


def require_accelerator(name: str) -> None:
    """Raises `InputError` unless JAX runs on this kind of device: cpu, cuda or tpu."""
    try:
        found = jax.default_backend() == _PLATFORMS[name]
    except RuntimeError as error:
        raise InputError(f"no {name} device was found: {error}") from error
    if not found:
        raise InputError(f"no {name} device was found; JAX sees {describe_devices()}")


def describe_devices() -> str:
    """Returns, for example, `2 x cpu`."""
    return f"{jax.local_device_count()} x {jax.local_devices()[0].device_kind}"
