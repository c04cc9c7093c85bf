"""`python -m minigrad`: list the devices, and check a gradient on the one that will be used."""

import os
import subprocess
import sys
from pathlib import Path

from . import drivers

TIMEOUT = 120  # seconds: enough for a slow machine to compile its first kernels

# This runs in a process of its own, because a broken driver may crash or hang rather than raise.
_CHECK = """
import math, minigrad
x = minigrad.tensor([[0.5]], requires_grad=True)
(x @ x).tanh().sum().backward()
found, expected = x.grad.item(), 1 - math.tanh(0.25) ** 2
print(f"Using {x.device} ({x.device.description})")
if not abs(found - expected) < 1e-5:
    raise SystemExit(f"the gradient is {found}, but should be {expected}")
print(f"The gradient of tanh(x^2) at 0.5 is {found:.6f}, as it should be.")
"""


def examine() -> int:
    """Returns the exit status."""
    _list_devices()
    fault = _run_check()
    if fault is None:
        return 0
    print(f"The check failed: {fault}")
    names_a_fix = drivers.advice() in fault or "the OpenCL devices are" in fault
    if not names_a_fix:
        print(f"For another driver, {drivers.advice()}. MINIGRAD_DEVICE chooses among devices.")
    return 1


def _list_devices() -> None:
    print("Devices:")
    try:
        for n, device in enumerate(drivers.installed()):
            floats = "" if device.double_fp_config else ", no float64"
            print(f"  opencl:{n}  {drivers.describe(device)} ({drivers.sort_of(device)}{floats})")
    except drivers.DriverError as error:
        print(f"  {error}")
    print("  numpy     the reference device, on the host", flush=True)


def _run_check() -> str | None:
    """What went wrong, if anything did."""
    device = os.environ.get("MINIGRAD_DEVICE") or "opencl"
    warning_options = [f"-W{option}" for option in sys.warnoptions]
    try:
        child = subprocess.run(
            [sys.executable, *warning_options, "-c", _CHECK],
            cwd=Path(__file__).parents[2],
            env=dict(os.environ, MINIGRAD_DEVICE=device),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        return "the driver did not answer"
    print(child.stdout, end="")
    if child.returncode == 0:
        print(child.stderr, end="")  # such as that the tuned kernels, or a device, were passed over
        return None
    message = child.stderr.rpartition("DriverError: ")[2]
    return message.strip() or "the driver crashed"
