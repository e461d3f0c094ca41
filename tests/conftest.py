import contextlib
import gc
import logging
import os
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest

import mlgcn

# Three simulated devices, so that every run in the suite is spread unevenly.
jax.config.update("jax_num_cpu_devices", 3)
# The processes of a run share their compiled programs, and later runs reuse them.
CACHE = Path(__file__).parents[1] / ".pytest_cache" / "compiled"
CACHE.mkdir(0o700, parents=True, exist_ok=True)
jax.config.update("jax_compilation_cache_dir", str(CACHE))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
# Tracing makes objects by the million, and records the stack for each operation.
gc.set_threshold(100_000, 50, 50)
jax.config.update("jax_traceback_in_locations_limit", 0)
# The problems are tiny, so nearly all the time goes into compiling them.
# XLA reads its flags once, so the commands that tests start still run with the defaults.
QUICK_COMPILING = ["--xla_backend_optimization_level=0", "--xla_cpu_parallel_codegen_split_count=1"]
if jax.__version_info__ < (0, 11):
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")
with mock.patch.dict(os.environ, XLA_FLAGS=" ".join(QUICK_COMPILING)):
    jax.numpy.ones(2).sum()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the commands that tests start out of the user's cache directory."""
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache"))):
        yield


@pytest.fixture
def compilations(caplog):
    """Returns a context that lists the programs compiled inside it, once it has ended."""

    @contextlib.contextmanager
    def watch():
        caplog.clear()
        found = []
        with jax.log_compiles(), caplog.at_level(logging.WARNING):
            yield found
        found += [text for text in caplog.messages if text.startswith("Finished XLA compilation")]

    return watch


@pytest.fixture
def registry():
    """Undoes whatever a test registers."""
    with mock.patch.dict(mlgcn.METHODS):
        yield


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
def make_tickets():
    """Returns a maker of tickets: three tags follow from the text, and one from a number."""
    cues = {"billing": "invoice refund", "login": "password locked", "shipping": "parcel courier"}
    filler = ["please", "help", "today", "my", "the", "again", "still", "since", "thanks", "order"]

    def make(n=200, seed=0):
        rng, rows = np.random.RandomState(seed), []
        for number in range(n):
            tags, days = [tag for tag in cues if rng.uniform() < 0.35], rng.randint(30)
            words = [rng.choice(cues[tag].split()) for tag in tags] + list(rng.choice(filler, 6))
            text, plan = " ".join(rng.permutation(words)), str(rng.choice(["free", "pro", "team"]))
            rows.append((f"t{seed}-{number}", text, days, plan, tags + ["late"] * (days > 20)))
        frame = pd.DataFrame(rows, columns=["id", "text", "days", "plan", "tags"])
        return frame.assign(tags=frame["tags"].str.join(";"))

    return make


@pytest.fixture(scope="session")
def make_problem():
    """Returns a maker of features in [0, 1] with correlated, learnable labels."""

    def make(n=60, d=5, c=4, seed=0):
        rng = np.random.RandomState(seed)
        x = rng.uniform(size=(n, d))
        logits = (x - 0.5) @ rng.standard_normal((d, c)) + 0.15 * rng.standard_normal((n, 1))
        return x.astype(np.float32), (logits > 0).astype(np.float32)

    return make


@pytest.fixture
def faiss():
    return pytest.importorskip("faiss", reason="it needs mlgcn[approximate]")
