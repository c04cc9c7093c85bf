"""The command line, the progress bar, and the report, which is in Markdown."""

import argparse
import platform
import sys
from importlib import import_module
from typing import Any

import numpy as np

from ...devices import named_form
from ...opencl import drivers
from . import speeds, worker
from .worker import Cell

PURPOSE = "Checks every OpenCL device against NumPy, and times it."
TIMING = 20  # seconds for all the timings together. Compiling and checking take about as long
QUICK_TIMING = 1
BAR = 30  # characters
LINE = 79  # and of the line that it is in

Column = dict[str, Cell]  # by row


def main(words: list[str]) -> int:
    """Returns 1 if a device was wrong or failed on the way, or if none could be used."""
    parser = argparse.ArgumentParser("python -m minigrad bench", description=PURPOSE)
    parser.add_argument("devices", nargs="*", metavar="opencl:N", help="only these devices")
    parser.add_argument("--quick", action="store_true", help="a few checks, and rough timings")
    given = parser.parse_args(words)
    try:
        named_form()
        installed = {f"opencl:{n}": each for n, each in enumerate(drivers.installed())}
    except (ValueError, drivers.DriverError) as error:
        parser.error(str(error))
    if not installed:
        print(f"There is no OpenCL device. To get one, {drivers.advice()}.")
        return 1
    for name in given.devices:
        if name not in installed:
            parser.error(f"there is no {name}; the OpenCL devices are {', '.join(installed)}")

    names = [name for name in installed if name in (given.devices or installed)]
    rows = worker.rows(given.quick)
    columns = _measure(names, rows, QUICK_TIMING if given.quick else TIMING)
    status, verdict = _verdict(columns)
    listing = "\n".join(f"- {name}: {_describe(installed[name])}" for name in names)
    parts = _versions(), listing, _table(rows, columns), _notes(columns), verdict
    print("\n\n".join(filter(None, parts)))
    return status


def _measure(names: list[str], rows: list[str], seconds: float) -> dict[str, Column]:
    """One device after another, so that none slows the rest."""
    timings = len(names) * len(speeds.SPEEDS.keys() & rows)
    columns: dict[str, Column] = {name: {} for name in names}
    try:
        for n, name in enumerate(names):
            cells = worker.cells(name, rows, seconds / timings)
            for i, row in enumerate(rows):
                done = (n + i / len(rows)) / len(names)
                _draw(f"[{'#' * int(BAR * done):{BAR}}] {name}: {row}")
                if cell := next(cells, None):
                    columns[name][row] = cell
            cells.close()
    finally:
        _draw("")
    return columns


def _draw(line: str) -> None:
    """Over the last line, and only on a terminal."""
    if sys.stderr.isatty():
        print(f"\r{line:{LINE}}\r", end="", file=sys.stderr, flush=True)


def _versions() -> str:
    minigrad = import_module("minigrad").__version__
    libraries = f"pyopencl {drivers.opencl().VERSION_TEXT}, NumPy {np.__version__}"
    system = f"Python {platform.python_version()}, {platform.platform()}"
    return f"minigrad {minigrad}, {libraries}, {system}"


def _describe(hardware: Any) -> str:
    facts = [
        drivers.sort_of(hardware),
        f"{hardware.max_compute_units} compute units",
        f"{hardware.global_mem_size / 2**30:.1f} GiB",
    ]
    if not drivers.rounds_correctly(hardware):
        facts.append("division is not correctly rounded")
    return f"{drivers.describe(hardware)} ({', '.join(facts)})"


def _table(rows: list[str], columns: dict[str, Column]) -> str:
    lines = [["", *columns]]
    for row in rows:
        lines.append([row, *(column.get(row, Cell("")).text for column in columns.values())])
    widths = [max(map(len, texts)) for texts in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _notes(columns: dict[str, Column]) -> str:
    notes = []
    for name, column in columns.items():
        notes += [f"- {name}, {row}: {cell.note}" for row, cell in column.items() if cell.note]
    return "\n".join(notes)


def _verdict(columns: dict[str, Column]) -> tuple[int, str]:
    """A driver that runs no kernel at all is never chosen, so by itself that is no failure."""
    failed = [name for name in columns if any(cell.is_fault for cell in columns[name].values())]
    if failed:
        return 1, f"FAILED on {', '.join(failed)}. Please paste all of this into a bug report."
    used = [name for name in columns if columns[name][worker.KERNELS].text != worker.UNUSABLE]
    if not used:
        return 1, f"No device could be used. For another driver, {drivers.advice()}."
    return 0, f"Every result was right on {', '.join(used)}."
