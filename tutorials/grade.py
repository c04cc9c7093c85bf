"""Grade the exercises of one chapter: `python tutorials/grade.py N [--answers FOLDER]`.

For each `check_foo` in exercises/checks/, the answer called `foo` is handed to it. A check raises
if the answer is wrong, and Hypothesis attaches the smallest input on which it fails.
"""

import argparse
import importlib.util
import sys
import textwrap
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXERCISES = HERE / "exercises"
CHECKS = EXERCISES / "checks"
PASSED, BLANK, FAILED = "passed", "not attempted", "failed"


def load(path, kind):
    """Import a file by its path, since a name that starts with a digit cannot be imported."""
    spec = importlib.util.spec_from_file_location(f"{kind}_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def checks_in(module):
    """Each exercise's name and its check, in the order written. Imported names do not count."""
    return {
        name.removeprefix("check_"): check
        for name, check in vars(module).items()
        if name.startswith("check_") and getattr(check, "__module__", None) == module.__name__
    }


def causes(error):
    """The error and those that led to it. Of a group of errors, the first stands for all."""
    while error is not None:
        if hasattr(error, "exceptions"):
            error = error.exceptions[0]
        else:
            yield error
            error = error.__cause__


def describe(error, answers):
    """What went wrong, on which of the student's lines if on any, and for which input."""
    chain = list(causes(error))
    error = chain[0]
    if isinstance(error, SyntaxError):
        return "".join(traceback.format_exception_only(error)).rstrip()
    frames = [frame for each in chain for frame in traceback.extract_tb(each.__traceback__)]
    own = [frame for frame in frames if Path(frame.filename) == answers]
    message = str(error).strip()
    is_verdict = isinstance(error, AssertionError) or type(error).__name__ == "GradcheckError"
    if own or not message or not is_verdict:
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    lines = [message]
    if own:
        lines += [f'File "{answers}", line {own[-1].lineno}:', f"    {own[-1].line}"]
    notes = [note.strip() for note in getattr(error, "__notes__", ())]
    noise = ("Explanation", "You can reproduce")
    return "\n".join(lines + [note for note in notes if note and not note.startswith(noise)])


def grade(name, check, module):
    """The verdict on one exercise, and the details to print under it."""
    path = Path(module.__file__)
    if not hasattr(module, name):
        return BLANK, f"{path} does not define `{name}`"
    try:
        check(getattr(module, name))
    except Exception as error:
        if any(isinstance(each, NotImplementedError) for each in causes(error)):
            return BLANK, ""
        return FAILED, describe(error, path)
    return PASSED, ""


def report(name, verdict, details):
    print(f"{name}: {verdict}", flush=True)
    if details:
        print(textwrap.indent(details, "    "), end="\n\n", flush=True)


def main():
    chapters = {int(path.name[:2]): path for path in sorted(CHECKS.glob("[0-9][0-9]_*.py"))}
    parser = argparse.ArgumentParser(description="Grade the exercises of one chapter.")
    parser.add_argument("chapter", type=int, choices=chapters, metavar="N", help="its number")
    parser.add_argument(
        "--answers",
        type=Path,
        default=EXERCISES,
        metavar="FOLDER",
        help="the folder that holds your NN_name.py (default: tutorials/exercises)",
    )
    args = parser.parse_args()
    answers = (args.answers / chapters[args.chapter].name).resolve()
    if not answers.is_file():
        parser.error(f"there is no file {answers}")

    sys.path.append(str(CHECKS))  # so that the checks can share helpers
    checks = checks_in(load(chapters[args.chapter], "checks"))
    try:
        module = load(answers, "answers")
    except Exception as error:
        report(answers.name, "could not be imported", describe(error, answers))
        return 1
    passed = 0
    for name, check in checks.items():
        verdict, details = grade(name, check, module)
        report(name, verdict, details)
        passed += verdict == PASSED
    print(f"{passed} of {len(checks)} passed")
    return 0 if passed == len(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
