"""Make sure that this environment has a working OpenCL driver, installing one if it can."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / ".driver"


def check():
    return subprocess.run([sys.executable, "-m", "minigrad"], capture_output=True, text=True)


def from_conda_forge():
    tool = shutil.which("micromamba") or shutil.which("conda")
    if tool:
        print(f"Installing conda-forge's PoCL into {PREFIX}", flush=True)
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            [tool, "create", "--yes", "--quiet", "--prefix", PREFIX, *channel, "pocl-cpu"]
        )
        # pyopencl looks for drivers in this folder of its own, as well as in the system's.
        folder = Path(find_spec("pyopencl").origin).parent / ".libs"
        folder.mkdir(exist_ok=True)
        for entry in PREFIX.glob("etc/OpenCL/vendors/*.icd"):
            shutil.copy(entry, folder / f"conda-{entry.name}")
    return tool


def from_intel():
    supported = sysconfig.get_platform() in ("linux-x86_64", "win-amd64")
    if supported:
        print("Installing Intel's CPU runtime (about 850 MB, under Intel's licence)", flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--editable", ".[intel]"], cwd=ROOT)
    return supported


def from_debian():
    allowed = shutil.which("apt-get") and os.geteuid() == 0
    if allowed:
        print("Installing Debian's PoCL", flush=True)
        subprocess.run(["apt-get", "update", "-qq"])
        subprocess.run(["apt-get", "install", "-y", "-qq", "pocl-opencl-icd", "binutils"])
    return allowed


if __name__ == "__main__":
    import_module("minigrad")  # if that fails, no driver will help, so none should be installed
    result = check()
    for install in (from_conda_forge, from_intel, from_debian):
        if result.returncode and install():
            result = check()
    if result.returncode:
        sys.exit(result.stdout + result.stderr)  # which ends with the command to run
