"""`python -m minigrad` checks the device; with `run train.py`, it runs a PyTorch script.

`run` hands its command line to a new Python, so a program behaves just as it does under `python`.
That Python first imports torch/startup/sitecustomize.py, which makes `torch` mean minigrad.
"""

import argparse
import os
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from . import __version__
from .memory.sizes import from_units
from .opencl.doctor import examine
from .tools.extras import require
from .tools.tracing.inspector import SUFFIXES

PURPOSE = "Checks the device. With `run train.py`, it runs a PyTorch script."
USAGE = "%(prog)s [option ...] (script | -m module | -c code | -) [argument ...]"
TAKE_A_VALUE = "--inspect", "--picture", "--memory-limit"

# Each of these commands has a module of its own, whose `main` reads the rest of the command line.
OTHER_COMMANDS = {
    "check": ("torch.check", "list the names that a folder's programs use, and minigrad lacks"),
    "bench": ("tools.bench", "check every device against NumPy, and time it"),
}


def main(words: list[str]) -> int:
    if words and words[0] in OTHER_COMMANDS:
        module, _ = OTHER_COMMANDS[words[0]]
        return import_module(f"{__package__}.{module}").main(words[1:])
    parser = argparse.ArgumentParser("python -m minigrad", description=PURPOSE)
    commands = parser.add_subparsers(dest="command")
    command = commands.add_parser("run", usage=USAGE, help="run a PyTorch script, as python would")
    command.add_argument("--inspect", type=Path, metavar="FILE", help="write the inspector's page")
    command.add_argument("--trace", action="store_true", help="print where time and bytes went")
    command.add_argument("--picture", type=Path, metavar="FILE", help="draw its memory")
    command.add_argument("--memory-limit", type=_size, metavar="SIZE", help="such as 200MiB")
    for name, (_, purpose) in OTHER_COMMANDS.items():
        commands.add_parser(name, help=purpose)
    ours, program = _split(words)
    given = parser.parse_args(ours)
    if not given.command:
        print(f"minigrad {__version__}")
        return examine()
    objection = _objection(program, given.picture, given.inspect)
    if objection:
        command.error(objection)
    if given.picture:
        require("matplotlib", "viz")
    environment = _environment(given.trace, given.picture, given.inspect)
    if given.memory_limit is not None:
        environment["MINIGRAD_MEMORY_LIMIT"] = str(given.memory_limit)
    return _become_python(program, environment)


def _size(text: str) -> int:
    try:
        return from_units(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """The command with its options, and what is left for Python."""
    end = 1
    while end < len(words) and words[end].startswith("-"):
        option = words[end]
        if option == "--":
            return words[:end], words[end + 1 :]
        if option == "-" or option.startswith(("-m", "-c")):
            break
        takes_a_value = any(name.startswith(option) for name in TAKE_A_VALUE)
        end += 2 if takes_a_value else 1
    return words[:end], words[end:]


def _objection(program: list[str], picture: Path | None, page: Path | None) -> str | None:
    if page and page.suffix.lower() not in SUFFIXES:
        return f"--inspect takes the name of the page to write, such as run.html, and not {page}"
    if not program:
        return "name a script, or a module after -m"
    if program[0].lower().endswith(".ipynb"):
        return f"{program[0]} is a notebook: open it, and begin with `%load_ext minigrad`"
    for file in filter(None, [picture, page]):  # better to hear of it now than after the training
        if not file.parent.is_dir():
            return f"{file.parent} does not exist"
        if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
            return f"{file} cannot be written"
    if sys.flags.ignore_environment or sys.flags.no_site:
        return "under -E, -I or -S, Python cannot be told that torch means minigrad"
    return None


def _environment(show: bool, picture: Path | None, page: Path | None) -> dict[str, str]:
    folders = [str(Path(__file__).parent / "torch" / "startup"), os.environ.get("PYTHONPATH")]
    added = {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    added["MINIGRAD_RUN_PREFIX"] = sys.prefix
    report = import_module(f"{__package__}.torch.report")
    return os.environ | added | report.request(show, picture, page)


def _become_python(program: list[str], environment: dict[str, str]) -> int:
    """With the options that this Python was given."""
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    if getattr(sys.stdout, "write_through", False):
        options.append("-u")
    if sys.flags.interactive:
        options.append("-i")
    command = [sys.executable, *options, *program]
    if os.name != "nt":
        os.execve(sys.executable, command, environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no exec. Ctrl-C is for the child.
    return subprocess.call(command, env=environment)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
