"""Run a command on the PoCL that pip installs, even where a better driver would be preferred."""

import os
import subprocess
import sys

from minigrad.opencl import drivers

for number, device in enumerate(drivers.installed()):
    if drivers.is_from_pypi(device):
        settings = {**os.environ, "MINIGRAD_DEVICE": f"opencl:{number}"}
        probe = [sys.executable, "-m", "minigrad"]
        said = subprocess.run(probe, env=settings, capture_output=True, text=True).stdout
        if "unknown target CPU" not in said:
            sys.exit(subprocess.run(sys.argv[1:], env=settings).returncode)
print("The PoCL from PyPI is not installed, or does not support this processor.")
