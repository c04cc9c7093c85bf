"""A student's folder: starting it, taking a solution into it, and the notes kept in it."""

import hashlib
import itertools
import json
import shutil
from collections import defaultdict
from contextlib import contextmanager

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
    return any((folder / stage.files[0]).is_file() for stage in STAGES)


def is_untouched(folder, stage):
    """Whether each of the stage's files is missing, or is still the skeleton."""
    files = [file for file in stage.files if (folder / file).is_file()]
    return all(_same(folder / file, SKELETON / file) for file in files)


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


def fingerprint(folder, number):
    """A text that changes with the checks, and with any code in `folder` but later stages'."""
    later = {file for stage in STAGES[number:] for file in stage.files}
    own = [path for path in [*folder.glob("*.py"), *folder.glob("*.cl")] if path.name not in later]
    digest = hashlib.sha256()
    for path in sorted([*own, *HERE.glob("checks/*.py")]):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


@contextmanager
def notes(folder):
    """What the commands remember: hints opened, stages taken, and the latest results.

    Nothing in them is the student's work, so notes that cannot be read are simply begun again.
    """
    path = folder / NOTES
    try:
        remembered = defaultdict(dict, json.loads(path.read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        remembered = defaultdict(dict)
    yield remembered
    path.write_text(json.dumps(remembered, indent=1), "utf-8")


def _same(one, other):
    return one.read_bytes().splitlines() == other.read_bytes().splitlines()
