"""The devices of a run, and its share of a sweep on several hosts."""

import os
from collections.abc import Mapping

import jax

from mlgcn.errors import InputError

from ..config import WHOLE, Shard

_PLATFORMS = {"cpu": "cpu", "cuda": "gpu", "cuda12": "gpu", "tpu": "tpu"}


def share_of_host(distributed: bool, coordinator: str | None, process: str | None) -> Shard:
    """Reads the three flags about hosts, joins the others if they say so, and returns our share."""
    if bool(coordinator) != bool(process) or (process and not distributed):
        raise InputError("--coordinator and --process go together, and with --distributed")
    if not distributed:
        return WHOLE
    return join_hosts(coordinator, Shard.from_text("process", process) if process else None)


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
