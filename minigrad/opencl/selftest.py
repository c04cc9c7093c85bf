"""Before a device is used, its kernels must agree with NumPy on a few small problems.

The verdict is kept in a file, whose name stands for the driver, its version and the kernels.
A change to any of those is tested afresh. An error is no verdict, since its cause may pass: the
disk was full, or memory was short. Even a wrong result is believed for only a day.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..core import Array, dtypes
from ..core.elementwise import add
from ..core.kernels import FOLDER
from . import drivers, notice
from .plain import PlainDevice

PASSED = "passed"
DAY = 24 * 60 * 60  # seconds

# Sizes that are no multiple of a vector or of a tile, so that edges are tested too.
ROWS = 19
COLUMNS = 70

Results = tuple[Array, np.ndarray]  # the device's and NumPy's


def _sample(rows: int, columns: int) -> np.ndarray:
    """Small whole numbers. Their sums and products are exact, in whatever order they are taken."""
    return np.random.default_rng(rows).integers(-9, 10, (rows, columns)).astype(np.float32)


def _on(device: PlainDevice, data: np.ndarray) -> Array:
    return Array.empty(device, dtypes.from_numpy(data.dtype), data.shape).upload(data)


def _blank(device: PlainDevice, *shape: int) -> Array:
    """A result that no kernel writes stays NaN, and cannot be right by chance."""
    return _on(device, np.full(shape, np.nan, np.float32))


def _map(device: PlainDevice) -> Results:
    x = _sample(ROWS, COLUMNS)
    row = _sample(1, COLUMNS)
    out = _blank(device, ROWS, COLUMNS)
    device.map(add.value, out.dtype, [out], [_on(device, x), _on(device, row)])
    return out, x + row


def _product(device: PlainDevice) -> Results:
    a = _sample(ROWS, ROWS)
    b = _sample(ROWS, COLUMNS)
    out = _blank(device, ROWS, COLUMNS)
    device.contract("mk,kn->mn", out, _on(device, a), _on(device, b), None)
    return out, a @ b


def _reduction(device: PlainDevice) -> Results:
    x = _sample(ROWS, COLUMNS)
    out = _blank(device, ROWS)
    device.reduce(add.value, 0, out, _on(device, x), (ROWS, COLUMNS, 1), 1, False)
    return out, x.sum(axis=1)


def _index(device: PlainDevice) -> Results:
    x = _sample(ROWS, COLUMNS)
    rows = np.array([ROWS - 1, 0, 7, 7], np.int64)
    out = _blank(device, len(rows), COLUMNS)
    device.take(out, _on(device, x), _on(device, rows), 1)
    return out, x[rows]


PROBLEMS: dict[str, Callable[[PlainDevice], Results]] = {
    "a map": _map,
    "a product": _product,
    "a reduction": _reduction,
    "an index": _index,
}


def check(device: PlainDevice) -> None:
    """Raise a DriverError unless the device passes, or is known to have passed."""
    file = drivers.cache_folder() / "minigrad" / f"self-test-{_fingerprint(device)}"
    verdict = _remembered(file)
    if verdict is None:
        verdict = _examine(device)
        with contextlib.suppress(OSError):  # then the next run tests again
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(verdict, "ascii")
    if verdict != PASSED:
        raise drivers.DriverError(f"{verdict} came out wrong in the self-test")


def _examine(device: PlainDevice) -> str:
    """PASSED, or the first problem that it gets wrong."""
    notice.explain_wait(device.name)
    for name, problem in PROBLEMS.items():
        found, expected = problem(device)
        if not np.array_equal(found.numpy(), expected):
            return name
    return PASSED


def _remembered(file: Path) -> str | None:
    with contextlib.suppress(OSError, UnicodeError):
        verdict = file.read_text("ascii")
        is_recent = abs(time.time() - file.stat().st_mtime) < DAY
        if verdict == PASSED or (verdict in PROBLEMS and is_recent):
            return verdict
    return None


def _fingerprint(device: PlainDevice) -> str:
    """A hash of all that the verdict depends on."""
    hardware = device.hardware
    driver = hardware.platform.version, hardware.driver_version, device.description
    settings = device.form, os.environ.get("PYOPENCL_BUILD_OPTIONS")
    digest = hashlib.sha256(ascii((driver, settings)).encode())
    for file in sorted(FOLDER.rglob("*.cl")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:32]
