"""Grade one file of answers in a child process. If an answer kills it, another takes the rest."""

import faulthandler
import re
import tempfile
from pathlib import Path

from . import files, isolation
from .verdicts import BROKEN, FAILED, Verdict, describe, judge

SECONDS = 60  # for each exercise


def grade(answers, seconds=SECONDS, each=lambda verdict: None):
    """The verdicts on the file `answers`, and the last of what it printed.

    `each` gets every verdict as it is reached. A file that cannot be imported has just one.
    """
    answers, names, verdicts, printed = Path(answers).resolve(), None, [], ""

    def receive(message):
        if isinstance(message, list):
            verdicts.append(Verdict(*message))
            each(verdicts[-1])

    while names is None or len(verdicts) < len(names):
        with tempfile.TemporaryDirectory() as folder:
            stack = Path(folder, "stack")
            outcome = isolation.run(
                job, answers, len(verdicts), stack, seconds,
                seconds=seconds, to_start=max(seconds, SECONDS), each=receive,
                env={"PYTHONOPTIMIZE": ""},  # which would switch off every `assert`
            )  # fmt: skip
            printed += re.sub(r"(?m)^\d+ .*errors? generated\.\n", "", outcome.output)
            if not outcome.results:
                raise RuntimeError(f"the checks could not start: {outcome.problem}\n{printed}")
            names = outcome.results[0]["exercises"]
            if outcome.problem:
                details = outcome.problem + last_line(stack, answers)
                if "imported" in outcome.results:
                    receive([names[len(verdicts)], FAILED, details])
                else:
                    receive([answers.name, BROKEN, details])
        if verdicts[-1].word == BROKEN:
            break
    return verdicts, printed


def last_line(stack, answers):
    """Where in the student's file the child was, when it crashed or its time was nearly up."""
    text = stack.read_text(errors="replace") if stack.exists() else ""
    found = re.search(rf'(?<!checks.){re.escape(answers.name)}", line (\d+)', text)
    return f'\nIt was at line {found[1]} of "{answers}".' if found else ""


def job(answers, done, stack, seconds):
    """What the child does. The first `done` exercises already have their verdicts."""
    checks = files.load_checks(Path(answers).name)
    yield {"exercises": list(checks)}
    with open(stack, "w") as dump:
        faulthandler.enable(dump)
        faulthandler.dump_traceback_later(0.9 * seconds, file=dump)
        try:
            module = files.load(answers, "answers")
        except (Exception, SystemExit) as error:
            yield Verdict(Path(answers).name, BROKEN, describe(error, Path(answers)))
            return
        yield "imported"
        for name, check in list(checks.items())[done:]:
            faulthandler.dump_traceback_later(0.9 * seconds, file=dump)
            yield judge(name, check, module)
