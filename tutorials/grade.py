"""Grade the exercises of one chapter: `python tutorials/grade.py N [--answers FOLDER]`.

For each `check_foo` in exercises/checks/, the answer called `foo` is handed to it. That happens in
a child process with a time limit: grading/ has the machinery.
"""

import argparse
import sys
import textwrap
from pathlib import Path

from grading import chapter, files, options
from grading.verdicts import BROKEN, PASSED, judge


def report(verdict):
    print(f"{verdict.name}: {verdict.word}", flush=True)
    if verdict.details:
        print(textwrap.indent(verdict.details, "    "), end="\n\n", flush=True)


def grade_here(answers):
    """Grade in this process, where a debugger can reach."""
    checks, module = files.load_checks(answers.name), files.load(answers, "answers")
    verdicts = [judge(name, check, module) for name, check in checks.items()]
    for verdict in verdicts:
        report(verdict)
    return verdicts, ""


def main():
    chapters = files.chapters()
    parser = argparse.ArgumentParser(description="Grade the exercises of one chapter.")
    parser.add_argument("chapter", type=int, choices=chapters, metavar="N", help="its number")
    parser.add_argument(
        "--answers",
        type=Path,
        default=files.EXERCISES,
        metavar="FOLDER",
        help="the folder that holds your NN_name.py (default: tutorials/exercises)",
    )
    parser.add_argument(
        "--debug", action="store_true", help="no child process or time limit, for breakpoint()"
    )
    options.add_to(parser)
    args = parser.parse_args()
    answers = args.answers.resolve() / chapters[args.chapter]
    if not answers.is_file():
        near = sorted(path.name for path in args.answers.glob(f"{answers.stem}*"))
        parser.error(f"there is no file {answers}" + (f"; rename {near[0]}" if near else ""))
    options.apply(parser, args)

    if args.debug:
        verdicts, printed = grade_here(answers)
    else:
        verdicts, printed = chapter.grade(answers, args.seconds, each=report)
    if printed.strip():
        last = "\n".join(printed.splitlines()[-20:])
        print("The last that your code printed:", textwrap.indent(last, "    | "), "", sep="\n")
    passed = sum(verdict.word == PASSED for verdict in verdicts)
    if verdicts[-1].word != BROKEN:
        print(f"{passed} of {len(verdicts)} passed")
    return 0 if passed == len(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
