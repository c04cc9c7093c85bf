"""One device's column of the table, from a process of its own: a driver may crash, or hang.

The child, in `work`, prints a line for each cell. The parent, in `cells`, reads them.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Generator
from pathlib import Path
from typing import IO, NamedTuple

from ...core import Array, Device
from ...core.dtypes import float32
from ...devices import named_form, set_default_device, untested
from ...opencl import drivers
from . import checks, speeds

PATIENCE = 120  # seconds for one cell: enough for a slow machine to compile its kernels
MARK = "cell: "  # a driver may print lines of its own
KERNELS = "kernels"  # the first row, which says what form they have
UNUSABLE = "unusable"


class Cell(NamedTuple):
    text: str
    note: str = ""  # what went wrong
    is_fault: bool = False


def rows(is_quick: bool) -> list[str]:
    if is_quick:
        return [KERNELS, *checks.QUICK, *speeds.QUICK]
    return [KERNELS, *checks.CHECKS, *speeds.SPEEDS]


# The parent.


def cells(name: str, wanted: list[str], allowed: float) -> Generator[Cell, None, None]:
    """A cell for each row in turn, until the device fails. `allowed` is seconds for a timing."""
    code = f"from {__name__} import work; work({name!r}, {wanted!r}, {allowed})"
    with subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[3],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as child:
        try:
            for _ in wanted:
                cell = _next_cell(child)
                yield cell
                if cell.text in (UNUSABLE, "CRASHED", "HUNG"):
                    return
        finally:
            child.kill()


def _next_cell(child: subprocess.Popen[str]) -> Cell:
    is_hung = threading.Event()

    def give_up() -> None:
        is_hung.set()
        child.kill()

    watchdog = threading.Timer(PATIENCE, give_up)
    watchdog.start()
    output: IO[str] = child.stdout  # type: ignore[assignment]
    last_words = ""
    try:
        for line in output:
            _, mark, fields = line.partition(MARK)
            if mark:
                return Cell(*json.loads(fields))
            last_words = line.strip() or last_words
        status = child.wait()
    finally:
        watchdog.cancel()
    if is_hung.is_set():
        return Cell("HUNG", f"no answer in {PATIENCE} s", is_fault=True)
    return Cell("CRASHED", f"the process ended with status {status}. {last_words}", is_fault=True)


# The child.


def work(name: str, wanted: list[str], allowed: float) -> None:
    """The device skips its self-test, so that no other kernels stand in for wrong ones."""
    hardware = drivers.installed()[int(name.removeprefix("opencl:"))]
    try:
        Array.empty(untested(name, hardware, "plain"), float32, ()).write(0)
    except (drivers.DriverError, drivers.opencl().Error) as error:
        return _send(Cell(UNUSABLE, str(error)))
    device = untested(name, hardware, named_form())
    set_default_device(device)
    _send(Cell(device.form))
    for row in wanted[1:]:
        try:
            _send(_cell(row, device, allowed))
        except Exception as error:  # whatever it is, it belongs in the report
            _send(Cell("ERROR", f"{type(error).__name__}: {error}", is_fault=True))


def _cell(row: str, device: Device, allowed: float) -> Cell:
    if row in speeds.SPEEDS:
        return Cell(speeds.SPEEDS[row](device, allowed))
    if row == "float64" and not device.has_float64:
        return Cell("not offered")
    mistake = checks.mistake(checks.CHECKS[row], device)
    return Cell("WRONG", mistake, is_fault=True) if mistake else Cell("right")


def _send(cell: Cell) -> None:
    print(MARK + json.dumps(cell), flush=True)
