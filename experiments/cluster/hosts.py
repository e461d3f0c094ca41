"""Checking a run's devices, and dividing a sweep between several hosts."""

import os
from collections.abc import Mapping

import jax

from mlgcn.errors import InputError

from ..config import WHOLE, Shard

_PLATFORMS = {"cpu": "cpu", "cuda": "gpu", "cuda12": "gpu", "tpu": "tpu"}


def join_hosts(distributed: bool, coordinator: str | None, process: str | None) -> Shard:
    """Returns the shard that this host computes, after meeting the others if `distributed`.

    Args:
        distributed: Whether several hosts share the sweep.
        coordinator: Process 0's HOST:PORT. Without it, JAX asks the cluster: Slurm or a TPU pod.
        process: I/N, this process's index and the number of processes. It needs `coordinator`.
    """
    if bool(coordinator) != bool(process) or (process and not distributed):
        raise InputError("--coordinator and --process go together, and with --distributed")
    if not distributed:
        return WHOLE
    place = Shard.from_text("process", process) if process else None
    # Fits never communicate, so no host needs to listen for CPU collectives.
    jax.config.update("jax_cpu_collectives_implementation", None)
    # The pre-emption service catches SIGTERM, so a cancelled host would keep running.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        if place is None:
            jax.distributed.initialize(local_device_ids=slurm_gpus(os.environ))
        else:
            jax.distributed.initialize(
                coordinator,
                place.total,
                place.number,
                cluster_detection_method="deactivate",
                coordinator_bind_address=coordinator,
            )
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot join the other hosts ({error}); outside srun or a TPU pod, "
            "give --coordinator and --process"
        ) from error
    shard = Shard(jax.process_index(), jax.process_count())
    # Connected hosts would all abort when process 0 ends, or time out waiting for the slowest.
    jax.distributed.shutdown()
    return shard


def slurm_gpus(variables: Mapping[str, str]) -> list[int] | None:
    """Returns the visible GPUs that a task of `srun` should use, or None to leave that to JAX.

    By default, JAX gives task i on a node GPU i. That GPU does not exist if Slurm shows each task
    only its own GPUs, and the other GPUs stay idle if the task is alone on the node.
    """
    visible = variables.get("CUDA_VISIBLE_DEVICES")
    if not visible or "SLURM_STEP_NUM_NODES" not in variables:
        return None
    if variables.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    count = len(visible.split(","))
    is_alone = variables.get("SLURM_NTASKS") == variables["SLURM_STEP_NUM_NODES"]
    sees_its_own = count == 1 or is_alone or "SLURM_GPUS_PER_TASK" in variables
    return list(range(count)) if sees_its_own else None


def require_accelerator(name: str) -> None:
    """Raises `InputError` unless JAX runs on this kind of device: cpu, cuda, cuda12 or tpu."""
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
