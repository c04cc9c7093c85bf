"""The jobs that run in the child process, which is the only one to import a student's code."""

import builtins
import os
import sys
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path

from track.stages import BLANK, FAILED, FIRST_ON_DEVICE, MILESTONES, PASSED, STAGES

ALLOWED = {"numpy", "pyopencl", *sys.stdlib_module_names}
AUTOGRADS = {"minigrad", "torch", "jax", "tensorflow", "autograd", "tinygrad", "micrograd"}
ADVICE = {  # for errors whose own words would not help
    "RecursionError": "Does a function call itself for ever, or all down a long chain? Use a loop.",
    "enqueue_knl_": "Do the arguments match the kernel's? `launch` adds n, and an Array fills two.",
    "INVALID_ARG_SIZE": "Are the arguments in the kernel's order? A Layout is 40 bytes, an int 4.",
    "'Array' and": "An Array has no operators: use maps.apply, or wrap it in a Tensor.",
}


def check(folder, number, exercises):
    """Yield (exercise, verdict, details) for each of these exercises of a stage."""
    from hypothesis import HealthCheck, Phase, settings

    settings.register_profile(
        "track", max_examples=25, deadline=None, database=None, derandomize=True, print_blob=False,
        report_multiple_bugs=False, suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink],
    )  # fmt: skip
    settings.load_profile("track")
    stage, folder = STAGES[number - 1], Path(folder)
    enter(folder, number)
    try:
        checks = import_module(f"track.checks.{stage.name}")
    except Exception as error:
        yield exercises[0], FAILED, describe(error, folder)
        return
    for exercise in exercises:
        try:
            getattr(checks, f"check_{exercise}")()
        except Exception as error:
            yield exercise, *judge(error, folder)
        else:
            yield exercise, PASSED, ""


def reach(folder, name):
    """Yield (verdict, report). A milestone's `run` returns whether it is reached, and a report."""
    folder = Path(folder)
    enter(folder, MILESTONES[name].after)
    picture = folder / "pictures" / f"{name}.png"
    picture.parent.mkdir(exist_ok=True)
    try:
        reached, report = import_module(f"track.milestones.{name}").run(picture)
    except Exception as error:
        yield judge(error, folder)
    else:
        yield PASSED if reached else FAILED, f"{report}\nThe picture is {picture}"


def enter(folder, number):
    """Get ready to import the student's code, up to the stage with this number."""
    if number >= FIRST_ON_DEVICE:
        import_module("track.checks.spy")
    admit(folder)


@cache
def admit(folder):
    """Make the student's modules importable, and hold them to what the track lets them import."""
    allowed = ALLOWED | {path.stem for path in folder.glob("*.py")}
    plain_import = builtins.__import__

    def checked_import(name, globals=None, locals=None, fromlist=(), level=0):
        if name.partition(".")[0] not in allowed:
            importer = (globals or {}).get("__file__") or ""
            if importer.startswith(os.fspath(folder)) and Path(importer).parent == folder:
                refuse(name)
        return plain_import(name, globals, locals, fromlist, level)

    class NoAutograds:  # for importlib, which goes round __import__
        @staticmethod
        def find_spec(name, path=None, target=None):
            if name in AUTOGRADS:
                refuse(name)

    builtins.__import__ = checked_import
    sys.meta_path.insert(0, NoAutograds)
    sys.path.insert(0, str(folder))


def refuse(name):
    rule = "your code may import only NumPy, pyopencl, Python's own modules and your own files"
    raise ModuleNotFoundError(f"cannot import {name}: {rule}")


def judge(error, folder):
    """The verdict that an error earns, and the details to print under it."""
    if not isinstance(error, NotImplementedError):
        return FAILED, describe(error, folder)
    own = own_frames(error, folder)
    blank = f"{own[-1].name} in {Path(own[-1].filename).name}" if own else str(error)
    return BLANK, f"write {blank}"


def describe(error, folder):
    """What went wrong, on which of the student's lines if on any, and for which input."""
    if isinstance(error, SyntaxError):
        return "".join(traceback.format_exception_only(error)).rstrip()
    own, message = own_frames(error, folder), str(error).strip()
    if "BUILD_PROGRAM_FAILURE" in message:
        complaints = [line for line in message.splitlines() if "error" in line.lower()]
        return "\n".join(["The OpenCL C does not compile:", *(complaints or [message])])
    if own or not isinstance(error, AssertionError):
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    lines = [message]
    lines += [advice for sign, advice in ADVICE.items() if sign in message]
    places = [f'File "{each.filename}", line {each.lineno}:\n    {each.line}' for each in own[-3:]]
    lines += dict.fromkeys(places)
    return "\n".join(lines + [note.strip() for note in getattr(error, "__notes__", ())])


def own_frames(error, folder):
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if Path(frame.filename).parent == folder]
