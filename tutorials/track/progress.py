"""Running a folder's checks and milestones, each stage in a child process with a time limit."""

import os
import tempfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import namedtuple
from functools import cache
from pathlib import Path

from grading import isolation

from track import child
from track.folder import is_untouched
from track.stages import BLANK, FAILED, FIRST_ON_DEVICE, SKELETON, STAGES, TrackError

SECONDS = 40  # for one exercise, the compiling of its kernels included
MILESTONE_SECONDS = 180

Result = namedtuple("Result", "exercise verdict details")


def progress(folder):
    """A dict from each stage's name, such as "01_value", to "passed", "failed" or "not attempted".

    It runs the checks afresh, and believes nothing that is noted in the folder.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise TrackError(f"there is no folder {folder}")
    return {
        stage.name: BLANK if is_untouched(folder, stage) else verdict(check(folder, stage)[0])
        for stage in STAGES
    }


def verdict(results):
    """The verdict on a whole stage. One that is half done has been attempted, and fails."""
    verdicts = {result.verdict for result in results}
    return verdicts.pop() if len(verdicts) == 1 else FAILED


def check(folder, stage, exercises=None, seconds=SECONDS, each=lambda result: None):
    """A Result for each exercise, also handed to `each` as it comes; and what the code printed."""
    exercises, results, output = exercises or stage.exercises, [], ""

    def add(*fields):
        results.append(Result(*fields))
        each(results[-1])

    problem = _unreadable(folder, stage)
    if not problem:
        args = folder.resolve(), stage.number, exercises
        outcome = _run(child.check, args, stage.number, seconds, lambda fields: add(*fields))
        problem, output = outcome.problem, outcome.output
    for exercise in exercises[len(results) :]:
        add(exercise, FAILED, problem or "it was not run: mend the failure above first")
        problem = None
    return results, output


def reach(folder, milestone):
    """Run a milestone. Returns its verdict and its report."""
    args = folder.resolve(), milestone.name
    outcome = _run(child.reach, args, milestone.after, MILESTONE_SECONDS)
    return tuple(outcome.results[0]) if outcome.results else (FAILED, outcome.problem)


def _unreadable(folder, stage):
    """Why one of the stage's files cannot be used, if it cannot."""
    for file in stage.files:
        if not (folder / file).is_file():
            return f"{file} is missing: there is a blank one in {SKELETON}"
        if (folder / file).read_bytes().startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            return f"{file} was saved as UTF-16, which is no use for code: save it as UTF-8"
    return None


def _run(job, args, number, seconds, each=None):
    driver = driver_settings() if number >= FIRST_ON_DEVICE else {}
    with tempfile.TemporaryDirectory(prefix="minigrad-") as scratch:
        env = {**driver, "HYPOTHESIS_STORAGE_DIRECTORY": scratch, "MPLBACKEND": "Agg"}
        env["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would compete with the kernels
        return isolation.run(job, *args, seconds=seconds, each=each, env=env)


@cache
def driver_settings():
    """The environment in which `pyopencl.create_some_context` opens the device minigrad would."""
    import minigrad  # only here, and never in the child that runs a student's code

    named = os.environ.get("MINIGRAD_DEVICE", "")
    try:
        probe = minigrad.zeros(1, device=named if named.startswith("opencl") else "opencl")
    except RuntimeError as error:
        raise TrackError(f"from stage {FIRST_ON_DEVICE} you need OpenCL, but {error}") from None
    import pyopencl  # after minigrad, which tells it of drivers that came from pip

    hardware = probe.device.hardware
    platform = pyopencl.get_platforms().index(hardware.platform)
    settings = {"PYOPENCL_CTX": f"{platform}:{hardware.platform.get_devices().index(hardware)}"}
    for name in ("OCL_ICD_FILENAMES", "XDG_CACHE_HOME"):  # minigrad sets these if they are needed
        if name in os.environ:
            settings[name] = os.environ[name]
    return settings
