"""Finding and loading the checks and the answers, whose names no `import` statement can take."""

import codecs
import importlib.util
import linecache
import sys
import types
from pathlib import Path

EXERCISES = Path(__file__).resolve().parent.parent / "exercises"
CHECKS = EXERCISES / "checks"


def chapters():
    """The name of each chapter's file, by its number."""
    return {int(path.name[:2]): path.name for path in sorted(CHECKS.glob("[0-9][0-9]_*.py"))}


def read_source(path):
    """Python reads UTF-8. Notepad also writes UTF-16 and Windows-1252."""
    data = Path(path).read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return importlib.util.decode_source(data)
    except (SyntaxError, UnicodeDecodeError):
        return data.decode("cp1252", errors="replace")


def load(path, kind):
    """Run a file as the module `kind`_NAME."""
    module = types.ModuleType(f"{kind}_{Path(path).stem}")
    sys.modules[module.__name__], module.__file__ = module, str(path)
    source = read_source(path).replace("\r\n", "\n")
    linecache.cache[str(path)] = len(source), None, source.splitlines(keepends=True), str(path)
    exec(compile(source, path, "exec"), vars(module))
    return module


def is_the_students(frame):
    return str(frame.f_globals.get("__name__")).startswith("answers_")


def load_checks(filename):
    """Each exercise's name and its check, in the order written. Imported names do not count."""
    if str(CHECKS) not in sys.path:
        sys.path.append(str(CHECKS))  # so that the checks can share helpers
    module = load(CHECKS / filename, "checks")
    return {
        name.removeprefix("check_"): check
        for name, check in vars(module).items()
        if name.startswith("check_") and getattr(check, "__module__", None) == module.__name__
    }
