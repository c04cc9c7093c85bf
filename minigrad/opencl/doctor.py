"""`python -m minigrad`: list the devices, and check a gradient on the one that will be used."""

import os
import subprocess
import sys
from pathlib import Path

from . import drivers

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
    print("Devices:")
    try:
        for n, device in enumerate(drivers.installed()):
            floats = "" if device.double_fp_config else ", no float64"
            print(f"  opencl:{n}  {drivers.describe(device)} ({drivers.kind(device)}{floats})")
    except drivers.DriverError as error:
        print(f"  {error}")
    print("  numpy     the reference device, on the host", flush=True)

    settings = dict(os.environ, MINIGRAD_DEVICE=os.environ.get("MINIGRAD_DEVICE") or "opencl")
    python = [sys.executable, *(f"-W{option}" for option in sys.warnoptions)]
    try:
        child = subprocess.run(
            [*python, "-c", _CHECK], cwd=Path(__file__).parents[2], env=settings,
            capture_output=True, text=True, timeout=120,
        )  # fmt: skip
        print(child.stdout, end="")
        if child.returncode == 0:
            return 0
        fault = child.stderr.rpartition("DriverError: ")[2].strip() or "the driver crashed"
    except subprocess.TimeoutExpired:
        fault = "the driver did not answer"
    print(f"The check failed: {fault}")
    if drivers.advice() not in fault and "the OpenCL devices are" not in fault:
        print(f"For another driver, {drivers.advice()}. MINIGRAD_DEVICE chooses among devices.")
    return 1
