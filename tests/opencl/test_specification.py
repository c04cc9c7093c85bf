"""What the specification lets a driver insist on, though PoCL does not. Stand-ins insist on it."""

import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import minigrad as mg
from minigrad import sharing
from minigrad.core.tensor import from_array
from minigrad.memory.pool import Pool
from minigrad.opencl import drivers
from minigrad.opencl.plain import PlainDevice

ROUNDED = "-cl-fp32-correctly-rounded-divide-sqrt"
pytestmark = pytest.mark.filterwarnings("error:capture")
ONLY_HOST = pytest.mark.skipif(not mg.device().is_host, reason="it shares no memory with NumPy")


def new_device():
    return PlainDevice("strict", mg.device().hardware, allocator=Pool)


@pytest.mark.parametrize("is_offered", [True, False])
def test_correct_rounding_is_asked_for_only_where_it_is_offered(is_offered):
    config = cl.device_fp_config.INF_NAN
    config |= cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT * is_offered
    options = drivers.build_options(SimpleNamespace(single_fp_config=config))
    assert (ROUNDED in options) == is_offered


def test_every_kind_of_kernel_is_built_with_the_devices_options(monkeypatch):
    built = []
    build = cl.Program.build
    monkeypatch.setattr(
        cl.Program, "build", lambda p, given: built.append(given) or build(p, given)
    )
    own = mg.Kernel("kernel void third(global float *x) { x[get_global_id(0)] /= 3; }")
    fused = mg.fuse(lambda x: (x / 41 / 43).sqrt() / x)
    captured = mg.capture(lambda x: x / 47 / x.sqrt() / 53)
    x = mg.ones(2, device=new_device())
    for step in lambda x: own(x, size=2), fused, captured:
        built.clear()
        step(x), step(x), step(x)
        expected = set(drivers.build_options(x.device.hardware))
        assert built and all(expected <= set(given) for given in built)


def test_whole_quotients_and_roots_are_exact():
    if ROUNDED not in drivers.build_options(mg.device().hardware):
        pytest.skip("this device does not offer correct rounding")
    n = mg.arange(1.0, 300.0)
    assert (n * 41 / 41).tolist() == (n * n).sqrt().tolist() == n.tolist()
    assert mg.ones(41).mean().item() == 1


def test_no_launch_is_left_unflushed():
    """Or a driver might start nothing until Python next waits, and the two would take turns."""
    flushed = []

    class Queue(cl.CommandQueue):
        flush = staticmethod(partial(flushed.append, True))

    device = new_device()
    device.queue = Queue(device.context)
    x = mg.ones(3, device=device)
    captured = mg.capture(lambda x: x + x)
    for step in [lambda x: x + x] + [captured] * 4:
        flushed.clear()
        result = step(x)
        assert flushed and result.tolist() == [2] * 3


class Buffer(cl.Buffer):
    """One whose driver computes in a copy. Only mapping and unmapping bring the two in step."""

    hostbuf = None
    is_mapped = False


@pytest.fixture
def caching(monkeypatch):
    device = new_device()

    def buffer_over(memory):
        flags = cl.mem_flags.COPY_HOST_PTR
        buffer = Buffer(device.context, flags, hostbuf=memory)
        buffer.hostbuf = memory
        return buffer

    def map_buffer(queue, buffer, flags, start, size, dtype):
        def unmap():
            cl.enqueue_copy(queue, buffer, buffer.hostbuf[start:][:size], dst_offset=start)
            buffer.is_mapped = False

        assert not buffer.is_mapped
        buffer.is_mapped = True
        mapping = buffer.hostbuf[start:][:size]
        cl.enqueue_copy(queue, mapping, buffer, src_offset=start)
        weakref.finalize(mapping, unmap)
        return mapping, None

    monkeypatch.setattr(device, "buffer_over", buffer_over)
    monkeypatch.setattr(cl, "enqueue_map_buffer", map_buffer)
    mg.set_default_device(device)
    return device


@ONLY_HOST
@pytest.mark.parametrize("wrap", [lambda step: step, mg.capture], ids=["eager", "captured"])
@pytest.mark.parametrize("owner", ["the pool", "NumPy"])
def test_shared_memory_is_mapped_for_numpy_and_unmapped_for_kernels(caching, owner, wrap):
    step = wrap(lambda x: x.add_(x))
    other = mg.ones(3)
    step(other), step(other), step(other)
    if owner == "NumPy":
        seen = np.ones(3, "f4")
        x = from_array(sharing.as_array(seen, caching))
    else:
        x = mg.ones(3, device=caching)
        seen = sharing.as_ndarray(x._array)
    assert seen.tolist() == [1] * 3
    for n in range(4):
        seen[:] = n
        step(x)
        assert seen.tolist() == [2 * n] * 3
    seen[:] = 5
    with mg.trace():
        step(x)
    assert seen.tolist() == [10] * 3
    seen[0] = 7
    del seen
    assert x.tolist() == [7, 10, 10]
    assert x._array.storage.buffer.is_mapped == (owner == "NumPy")


@ONLY_HOST
def test_a_neighbour_in_the_same_buffer_is_not_written_over(caching):
    x, y = mg.ones(3, device=caching), mg.ones(3, device=caching)
    seen = sharing.as_ndarray(x._array)
    y += y
    seen[:] = 4
    assert (x.tolist(), y.tolist()) == ([4] * 3, [2] * 3)


@ONLY_HOST
def test_the_bytes_before_numpys_own_are_left_alone(caching):
    """Its buffer begins at the start of a page, where someone else's memory may be."""
    whole = np.zeros(64, "f4")
    x = from_array(sharing.as_array(whole[32:], caching))
    whole[:] = 1
    with caching._mappings.lifted([x._array.storage.buffer]):
        whole[:32] = 2
    assert whole.tolist() == [2] * 32 + [1] * 32
