"""`python -m minigrad` checks the device; with `run train.py`, it runs a PyTorch script."""

import argparse
import runpy
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from . import __version__, memory, trace, viz
from .core import Observer
from .opencl.doctor import examine
from .tools.extras import require
from .tools.holders import in_units


class _Report(Observer):
    """Traces the first `blocks` allocations: the rest of a long run would only repeat them."""

    def __init__(self, stack: ExitStack, blocks: int, picture: Path | None, show: bool) -> None:
        self.blocks, self.picture, self.show = blocks, picture, show
        stack.callback(self.publish)
        self.tracing = stack.enter_context(ExitStack())
        self.record = self.tracing.enter_context(trace())
        self.tracing.enter_context(self)

    def ran(self, *event: Any) -> None:
        if len(self.record.allocations) >= self.blocks:
            self.tracing.close()

    def publish(self) -> None:
        if self.show:
            peak, count = in_units(memory.stats().peak_allocated), len(self.record.allocations)
            print(f"\nThe run peaked at {peak}. Its first {count:,} blocks:\n\n{self.record}")
        if self.picture:
            viz.memory(self.record, self.picture)


def run(script: Path, args: list[str], show: bool, picture: Path | None) -> None:
    import_module(f"{__package__}.torch").install()
    sys.argv, sys.path[0] = [str(script), *args], str(script.resolve().parent)
    with ExitStack() as stack:
        if picture:
            require("matplotlib", "viz")  # better to hear of it before the training than after
        if show or picture:
            _Report(stack, 3_000 if picture else 50_000, picture and picture.resolve(), show)
        runpy.run_path(str(script), run_name="__main__")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m minigrad", description=__doc__)
    command = parser.add_subparsers(dest="command").add_parser("run", help="run a PyTorch script")
    command.add_argument("--trace", action="store_true", help="then print where its bytes went")
    command.add_argument("--picture", type=Path, metavar="FILE", help="or draw that")
    command.add_argument("script", type=Path)
    command.add_argument("args", nargs=argparse.REMAINDER, help="passed to the script")
    given = parser.parse_args()
    if not given.command:
        print(f"minigrad {__version__}")
        sys.exit(examine())
    for needed in filter(None, [given.script, given.picture and given.picture.parent]):
        if not needed.exists():
            command.error(f"{needed} does not exist")
    run(given.script, given.args, given.trace, given.picture)
