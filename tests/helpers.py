"""Small things that many tests need."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import minigrad as mg
from minigrad.opencl.tuned import TunedDevice

ROOT = Path(__file__).parent.parent


def close(ours, expected, rtol=1e-5, atol=1e-6):
    with mg.no_grad():
        ours, expected = np.asarray(ours), np.asarray(expected)
    assert ours.shape == expected.shape
    np.testing.assert_allclose(ours, expected, rtol, atol)


def leaf(values):
    return mg.tensor(np.array(values, "f4"), requires_grad=True)


def is_tuned(device=None):
    """Whether it has fast paths, which the plain kernels and NumPy lack."""
    return isinstance(device or mg.device(), TunedDevice)


def is_cpu_form(device=None):
    return is_tuned(device) and not (device or mg.device()).gpu_style


def allocated():
    return mg.memory.stats().allocated


def environment(**changes):
    """This process's environment with `changes`. None removes a variable."""
    merged = {**os.environ, "PYTHONPATH": str(ROOT), **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run_python(code, *args, cwd=None, **env):
    """Run `code` (or the arguments, if it is None) in a new interpreter."""
    command = [sys.executable, *(["-c", textwrap.dedent(code)] if code else []), *args]
    return subprocess.run(
        command, env=environment(**env), cwd=cwd, capture_output=True, text=True, timeout=300
    )


def output_of(code, *args, **options):
    done = run_python(code, *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
