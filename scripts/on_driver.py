"""Run Python on one particular driver, even where another would be preferred.

    python scripts/on_driver.py pypi-pocl|intel|rusticl ARGUMENTS...     (from the project's root)

The device is named in MINIGRAD_DEVICE, so nothing can fall back to another. A missing or broken
driver is a failure, except that the PoCL from PyPI is excused where it cannot work.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

# What each description holds. Intel's CPU runtime has a year there, and its GPU driver a word.
MARKS = {"pypi-pocl": "PoCL 3.0-rc2", "intel": "Intel(R) OpenCL 20", "rusticl": "rusticl"}
LIST = """
from minigrad.opencl import drivers
for device in drivers.installed():
    print(drivers.describe(device))
"""
TRY = "import minigrad; print(minigrad.device(), minigrad.device().description)"

MESA = Path(".drivers/mesa").absolute()
DEBIAN_13 = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
    "http://deb.debian.org/debian trixie main\n"
)


def find(python, name):
    """What minigrad calls this driver's device, or None."""
    listed = subprocess.run([*python, "-c", LIST], stdout=subprocess.PIPE, text=True, check=True)
    for number, description in enumerate(listed.stdout.splitlines()):
        if MARKS[name] in description:
            return f"opencl:{number}"
    return None


def unpack_mesa():
    """Debian 13's Mesa and all that it needs, without root and without installing anything.

    Debian 12 has no rusticl that works on a CPU, not even in its backports.
    """
    if not shutil.which("apt-get"):
        sys.exit("Install Mesa's rusticl: without apt-get, this script cannot fetch it.")
    print(f"Unpacking Debian 13's Mesa into {MESA}", flush=True)
    shutil.rmtree(MESA, ignore_errors=True)
    apt = MESA / "apt"
    (apt / "lists/partial").mkdir(parents=True)
    (apt / "archives/partial").mkdir(parents=True)
    (apt / "sources.list").write_text(DEBIAN_13)
    (apt / "status").touch()  # nothing counts as installed, so every dependency is fetched
    places = {
        "Dir::Etc::SourceList": apt / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State": apt,
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt,
    }
    apt_get = ["apt-get", "-qq", *(f"-o{key}={place}" for key, place in places.items())]
    subprocess.run([*apt_get, "update"], check=True)
    download = ["install", "--download-only", "--no-install-recommends", "mesa-opencl-icd"]
    subprocess.run([*apt_get, *download], check=True)
    for package in apt.glob("archives/*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, MESA], check=True)
    shutil.rmtree(apt)

    # The folder of OpenCL's built-in functions is compiled in. Put in one of the same length.
    Path(".drivers/clc").unlink(missing_ok=True)
    Path(".drivers/clc").symlink_to("mesa/usr/lib/clc")
    [library] = MESA.glob("usr/lib/*/libRusticlOpenCL.so.1")
    library.write_bytes(library.read_bytes().replace(b"/usr/lib/clc/", b".drivers/clc/"))
    (MESA / "usr/lib/lib").symlink_to("llvm-19/lib")  # clang looks for its headers in ../lib
    (MESA / "ready").touch()


def python_with_mesa():
    """The command that starts Python on the C library which the unpacked Mesa needs."""
    if not (MESA / "ready").exists():
        unpack_mesa()
    libraries = MESA / f"usr/lib/{platform.machine()}-linux-gnu"
    [loader] = libraries.glob("ld-linux*")
    os.environ["OCL_ICD_VENDORS"] = str(libraries / "libRusticlOpenCL.so.1")
    return [loader, "--library-path", libraries, sys.executable]


def main(name, *arguments):
    python = [sys.executable]
    if name == "rusticl":
        os.environ["RUSTICL_ENABLE"] = "llvmpipe"
        if not find(python, name):
            python = python_with_mesa()
    device = find(python, name)
    if device is None:
        print(f"The {name} driver is not installed.")
        return 0 if name == "pypi-pocl" else 1
    os.environ["MINIGRAD_DEVICE"] = device
    trial = subprocess.run([*python, "-c", TRY], capture_output=True, text=True)
    if name == "pypi-pocl" and "unknown target CPU" in trial.stderr:
        print("The PoCL from PyPI does not support this processor.")
        return 0
    if trial.returncode or MARKS[name] not in trial.stdout:
        return f"The {name} driver does not work:\n{trial.stdout}{trial.stderr}"
    print(f"On {trial.stdout}", end="", flush=True)
    return subprocess.run([*python, *arguments]).returncode


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in MARKS:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
