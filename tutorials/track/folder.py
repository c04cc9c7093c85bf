"""A student's folder: starting it, taking a solution into it, and the notes kept in it."""

import hashlib
import itertools
import json
import re
import shutil
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from track.stages import HERE, SKELETON, SOLUTIONS, STAGES, TrackError

NOTES = ".track.json"


def start(folder):
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TrackError(f"{folder} exists and is not an empty folder, so it was left alone")
    folder.mkdir(parents=True, exist_ok=True)
    for stage in STAGES:
        for file in stage.files:
            shutil.copyfile(SKELETON / file, folder / file)


def is_started(folder):
    """Whether it has most of the stages' files. A stray nn.py does not make a folder ours."""
    return sum((folder / stage.files[0]).is_file() for stage in STAGES) > len(STAGES) / 2


def is_untouched(folder, stage):
    """Whether each of the stage's files is missing, or is still the skeleton."""
    present = [file for file in stage.files if (folder / file).is_file()]
    return all(_same(folder / file, SKELETON / file) for file in present)


def is_taken(folder, stage):
    return all(_same(folder / file, SOLUTIONS / file) for file in stage.files)


def take(folder, stage):
    """Put the stage's solution in place. Returns the backups made of the student's own files."""
    if not all((SOLUTIONS / file).is_file() for file in stage.files):
        raise TrackError("this copy of the course has no solutions: try `hint`, or ask a teacher")
    backups = []
    for file in stage.files:
        own = folder / file
        if own.exists() and not (_same(own, SKELETON / file) or _same(own, SOLUTIONS / file)):
            names = (folder / "backups" / f"{own.stem}.{n}{own.suffix}" for n in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            backup.parent.mkdir(exist_ok=True)
            backups.append(shutil.copy2(own, backup))
    for file in stage.files:  # only now, when every backup is safe
        shutil.copyfile(SOLUTIONS / file, folder / file)
    return backups


def fingerprint(folder, stage):
    """A text that changes with the checks, and with any of the code that the stage stands on."""
    modules = [earlier.module for earlier in STAGES[: stage.number]]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(HERE.glob("checks/*.py")))))
    for module in modules:  # the list grows, by whatever else they import
        for path in (folder / f"{module}.py", folder / f"{module}.cl"):
            source = path.read_bytes() if path.is_file() else b""
            digest.update(path.name.encode() + source)
            imports = b" ".join(re.findall(rb"(?m)^\s*(?:from|import) .*", source))
            modules += sorted({word.decode() for word in re.findall(rb"\w+", imports)} - {*modules})
    return digest.hexdigest()


@contextmanager
def notes(folder):
    """What the commands remember: hints opened, milestones reached, and the latest results.

    Nothing in them is the student's work, so notes that cannot be read are simply begun again.
    """
    path = folder / NOTES
    try:
        noted = defaultdict(dict, json.loads(path.read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        noted = defaultdict(dict)
    yield noted
    path.write_text(json.dumps(noted, indent=1), "utf-8")


def _same(one, other):
    if not (one.is_file() and other.is_file()):
        return False
    return one.read_bytes().splitlines() == other.read_bytes().splitlines()
