"""Setting JAX up for a run, and saying what it found."""

import os
from collections.abc import Mapping

import jax
import psutil

from mlgcn.errors import InputError
from mlgcn.settings import Rule

from .sweep import Shard

_PLATFORMS = {"cpu": "cpu", "cuda": "gpu", "tpu": "tpu"}


def use_one_device_per_core() -> None:
    """Lets fits run side by side on a CPU. Call it before JAX starts; a user's own choice wins."""
    if "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", ""):
        return
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(allowed or 1, psutil.cpu_count(logical=False) or 1)
    # Not every Slurm site confines a job to the cores that it was given.
    if (granted := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        cores = min(cores, int(granted) or 1)
    jax.config.update("jax_num_cpu_devices", cores)


def read_width(text: str | None) -> int | None:
    """Reads `--batch_size`."""
    return Rule(int, at_least=1, optional=True).parse("batch_size", text or "none")


def join_hosts(coordinator: str | None, process: Shard | None) -> Shard:
    """Starts `jax.distributed`, and returns this process's share of the sweep.

    Args:
        coordinator: Process 0's HOST:PORT. Without it, JAX asks the cluster: Slurm or a TPU pod.
        process: This process's index and the process count, which go with `coordinator`.
    """
    # Fits never communicate, so no host needs to listen for CPU collectives.
    jax.config.update("jax_cpu_collectives_implementation", None)
    # That service would catch SIGTERM, and a cancelled or pre-empted host would run on.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        if coordinator is None or process is None:
            jax.distributed.initialize(local_device_ids=slurm_gpus(os.environ))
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
            f"cannot join the other hosts ({error}); outside srun or a TPU pod, "
            "give --coordinator and --process"
        ) from error
    share = Shard(jax.process_index(), jax.process_count())
    # Left connected, every host would abort with process 0, or time out waiting for the slowest.
    jax.distributed.shutdown()
    return share


def slurm_gpus(variables: Mapping[str, str]) -> list[int] | None:
    """Returns the visible GPUs that a task of `srun` should use, or None to leave that to JAX.

    JAX gives the node's task i its GPU i. That GPU does not exist if Slurm shows each task only its
    own, and the others stay idle if the task has the node to itself.
    """
    visible = variables.get("CUDA_VISIBLE_DEVICES")
    if not visible or "SLURM_STEP_NUM_NODES" not in variables:
        return None
    if variables.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    count = len(visible.split(","))
    is_alone = variables.get("SLURM_NTASKS") == variables["SLURM_STEP_NUM_NODES"]
    return list(range(count)) if count == 1 or is_alone else None


def require_accelerator(name: str) -> None:
    """Raises `InputError` unless JAX runs on this kind of device: cpu, cuda or tpu."""
    try:
        found = jax.default_backend() == _PLATFORMS[name]
    except (RuntimeError, AssertionError) as error:
        # With JAX_PLATFORMS=cuda and no GPU, JAX fails an assertion that has no message.
        cause = str(error) or "JAX could start none of JAX_PLATFORMS"
        raise InputError(f"no {name} device was found: {cause}") from error
    if not found:
        raise InputError(f"no {name} device was found; JAX sees {describe_devices()}")


def describe_devices() -> str:
    """Returns, for example, `2 x cpu`."""
    return f"{jax.local_device_count()} x {jax.local_devices()[0].device_kind}"
