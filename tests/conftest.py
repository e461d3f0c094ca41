import os
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

# Three simulated devices, so that every run in the suite is spread unevenly.
jax.config.update("jax_num_cpu_devices", 3)
# The problems are tiny, so nearly all the time goes into compiling them.
# XLA reads its flags once, so the commands that tests start still run with the defaults.
QUICK_COMPILING = ["--xla_backend_optimization_level=0", "--xla_cpu_parallel_codegen_split_count=1"]
if jax.__version_info__ < (0, 11):
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")
with mock.patch.dict(os.environ, XLA_FLAGS=" ".join(QUICK_COMPILING)):
    jax.numpy.ones(2).sum()


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("MLGCN_DATA"):
        pytest.skip("MLGCN_DATA does not name a folder of benchmark files")
    return Path(os.environ["MLGCN_DATA"])


@pytest.fixture(scope="session")
def formats_dir(data_dir):
    if not (data_dir.parent / "formats").is_dir():
        pytest.skip("there is no folder `formats` beside MLGCN_DATA")
    return data_dir.parent / "formats"


@pytest.fixture(scope="session")
def make_problem():
    """Returns a maker of features in [0, 1] with correlated, learnable labels."""

    def make(n=60, d=5, c=4, seed=0):
        rng = np.random.RandomState(seed)
        x = rng.uniform(size=(n, d))
        logits = (x - 0.5) @ rng.standard_normal((d, c)) + 0.15 * rng.standard_normal((n, 1))
        return x.astype(np.float32), (logits > 0).astype(np.float32)

    return make
