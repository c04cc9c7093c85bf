"""Fixtures, Hypothesis profiles, and switches that run the whole suite under harsher conditions."""

import gc
import os
import weakref

import pytest
from hypothesis import HealthCheck, Phase, settings

import minigrad as mg
from minigrad.core.context import process
from minigrad.opencl.pocl import PoCLDevice
from minigrad.opencl.runtime import Runtime

os.environ.setdefault("MINIGRAD_DEVICE", "opencl")  # named, so a missing driver fails every test
os.environ.setdefault("MPLBACKEND", "Agg")

shared = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=12, derandomize=True, **shared)
settings.register_profile(
    "thorough", max_examples=120, derandomize=False, print_blob=True, **shared
)
settings.register_profile("first-failure", settings.get_profile("quick"), phases=[Phase.generate])
settings.load_profile("quick")


class _Plug:
    pass


def pytest_addoption(parser):
    parser.addoption("--nan-fill", action="store_true", help="fill fresh and freed blocks with NaN")
    parser.addoption("--no-cache", action="store_true", help="turn the pool off: exact buffers")
    parser.addoption("--no-float64", action="store_true", help="pretend to be a device without it")


@pytest.fixture(autouse=True, scope="session")
def _hide_float64(request):
    """As on Apple's devices: the host is told there is none, and a kernel that uses it fails."""
    if request.config.getoption("--no-float64"):
        mg.device().has_float64 = False
        compile = Runtime.compile
        hidden = "#undef cl_khr_fp64\n#define double no_float64\n"
        Runtime.compile = lambda self, text, *rest: compile(self, hidden + text, *rest)


@pytest.fixture(autouse=True)
def _conditions(request):
    """Each test starts from the same seed, and leaves the default device as it found it."""
    default = mg.device()
    for pool in (default.pool, mg.device("numpy").pool):
        pool.nan_fill = request.config.getoption("--nan-fill")
        pool.caching = not request.config.getoption("--no-cache")
        pool.limit = None
    mg.manual_seed(0)
    yield
    mg.set_default_device(default)


@pytest.fixture(autouse=True)
def _as_pytorch(request):
    """Importing minigrad.torch sets a switch for the whole process. Only tests/compat/ sees it."""
    process.as_pytorch = request.path.parent.name == "compat"


@pytest.fixture(params=["opencl", "numpy"])
def device(request):
    """Runs a test on both devices, each as the default."""
    if request.param == "numpy":
        mg.set_default_device("numpy")
    return mg.device()


@pytest.fixture
def no_holes():
    """Fills the room that earlier tests left in the pools, which would add to any limit."""
    plugs = []
    for pool in (mg.device().pool, mg.device("numpy").pool):
        pool.empty_cache()
        for hole in list(pool.free):
            plugs.append(_Plug())
            pool.in_use[weakref.ref(plugs[-1], pool.dead_owners.append)] = hole
        pool.repair()
    yield


@pytest.fixture
def float64():
    """Makes the default a device that has float64."""
    if not mg.device().has_float64:
        mg.set_default_device("numpy")
    return mg.float64


@pytest.fixture
def backwards(monkeypatch):
    """Replays run as far out of order as they may, so that a missing wait shows every time."""

    def latest_first(device, launches):
        waiting, events = dict(enumerate(launches)), {}
        while waiting:
            i = max(i for i, (*_, after) in waiting.items() if waiting.keys().isdisjoint(after))
            (events[i],) = Runtime.replay(device, [waiting.pop(i)])
        return [events[i] for i in sorted(events)]

    return lambda: monkeypatch.setattr(PoCLDevice, "_replay_out_of_order", latest_first)


@pytest.fixture
def no_collector():
    """Memory must be freed by reference counts alone."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()
