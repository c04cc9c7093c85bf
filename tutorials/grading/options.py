"""What the student's and the teacher's commands share: two options, and a look at the set-up."""

import importlib.util
import os
import sys

from . import chapter, oclgrind


def add_to(parser):
    parser.add_argument(
        "--seconds",
        type=float,
        default=chapter.SECONDS,
        help="the time allowed for each exercise (default: %(default)s)",
    )
    parser.add_argument(
        "--no-oclgrind", action="store_true", help="do not use Oclgrind, even if it is installed"
    )


def apply(parser, args):
    if not 0 < args.seconds <= 86400:
        parser.error(f"--seconds must be above 0 and at most a day, got {args.seconds:g}")
    if args.no_oclgrind:
        os.environ[oclgrind.OFF] = "1"
    for package in ("minigrad", "hypothesis"):
        if importlib.util.find_spec(package) is None:
            parser.error(
                f"this Python ({sys.executable}) lacks {package}. After `make tutorials`, run "
                '`source .venv/bin/activate`; or run `pip install -e ".[tutorials]"` in the clone'
            )
    sys.stdout.reconfigure(errors="backslashreplace")  # a message may quote any character
