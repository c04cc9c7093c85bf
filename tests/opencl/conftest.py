import pytest

import minigrad as mg
from minigrad.devices import open_hardware


@pytest.fixture(scope="session", params=["cpu8", "cpu16", "gpu", "plain"])
def styled(request):
    """The default device's hardware, with the kernels in each of their forms."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINIGRAD_KERNELS", request.param)
        device = open_hardware(f"opencl ({request.param} kernels)", mg.device().hardware)
    # Oclgrind mixes up what was written to a released buffer and to its successor, so keep all.
    kept, new_buffer = [], device.new_buffer
    device.new_buffer = lambda size: (kept.append(new_buffer(size)), kept[-1])[1]
    return device
