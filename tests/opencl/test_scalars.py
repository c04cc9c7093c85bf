"""The host computes single numbers, and nobody can tell but by the time it saves."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad.opencl.pocl import PoCLDevice

BINARY = "add sub mul truediv floordiv mod eq ne lt le gt ge and_ or_"
FUNCTIONS = [getattr(operator, name) for name in BINARY.split()]
FUNCTIONS += [lambda a, b: -a, lambda a, b: a.bool(), lambda a, b: a.int(), lambda a, b: a.float()]
EDGES = [0, 1, -1, 2**31 - 1, -(2**31)]
VALUES = {
    mg.bool: st.booleans(),
    mg.int32: st.integers(-9, 9) | st.sampled_from(EDGES),
    mg.int64: st.integers(-9, 9) | st.sampled_from([*EDGES, 2**63 - 1, -(2**63), 2**53 + 1]),
    mg.float32: st.floats(width=32),
}


@pytest.fixture
def kernels(monkeypatch):
    """The names of those that are launched from now on."""
    if not isinstance(mg.device(), PoCLDevice) or mg.device().pool.nan_fill:
        pytest.skip("only PoCL's device does this")
    names, run = [], PoCLDevice.run
    monkeypatch.setattr(
        PoCLDevice,
        "run",
        lambda d, launch, *a: names.append(launch.kernel.name) or run(d, launch, *a),
    )
    return names


def outcome(function, values, dtype, size, is_number):
    a, b = (mg.tensor([value] * size, dtype=dtype) for value in values)
    mg.ones(2), mg.synchronize()
    try:
        with mg.no_grad():
            result = function(a, values[1] if is_number else b).numpy()[:1]
    except RuntimeError as error:
        return str(error)
    return result.dtype, b"nan" if np.isnan(result) else result.tobytes()


@pytest.mark.parametrize("dtype", VALUES, ids=str)
@settings(max_examples=10 * settings.default.max_examples)
@given(data=st.data(), function=st.sampled_from(FUNCTIONS), is_number=st.booleans())
def test_one_element_has_the_bits_that_a_kernel_gives_two(dtype, data, function, is_number):
    values = data.draw(VALUES[dtype]), data.draw(VALUES[dtype])
    one, two = (outcome(function, values, dtype, size, is_number) for size in (1, 2))
    assert one == two


def test_windows_and_a_tally_launch_nothing(kernels):
    text, starts, counts = mg.arange(50), mg.tensor([3, 9, 3]), mg.zeros(10, dtype=mg.int64)
    mg.synchronize(), kernels.clear()
    windows = [text[i : i + 2] for i in starts]
    for i in starts:
        if i == 3:
            counts[i] += 1
    assert not kernels
    assert mg.stack(windows).tolist() == [[3, 4], [9, 10], [3, 4]] and counts[3] == 2
    with pytest.raises(IndexError):
        text[:2][counts]  # what was known of the bounds of `counts` is void


def test_what_may_have_a_gradient_runs_on_a_kernel(kernels):
    x = mg.tensor(3.0, requires_grad=True)
    mg.ones(2), mg.synchronize(), kernels.clear()
    assert (x * x).item() == 9 and kernels == ["map_mul"]


def test_it_never_overtakes_a_launch():
    n = mg.tensor([1])
    for i in range(1, 200):
        copies = n.expand(300_000 if i % 2 else 3).clone()  # queued at once, or held back
        n += 1
        assert copies[-1].item() == i


def test_a_write_by_the_host_is_seen_by_backward():
    w, n = mg.ones(1, requires_grad=True), mg.tensor([2])
    y = w * n
    mg.synchronize()
    n += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()
