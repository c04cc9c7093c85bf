"""Rules about how an answer works, which its results cannot show. Both follow it as it runs."""

import functools
import inspect
import sys
from contextlib import contextmanager

from .files import is_the_students

OTHER_AUTOGRADS = ("torch", "jax", "autograd", "tensorflow", "tinygrad", "micrograd")


class Borrowed(BaseException):
    """Ends a check at once. Hypothesis would go on to shrink an ordinary exception."""


def forbids(*shortcuts, advice):
    """Make a check fail an answer that calls one of `shortcuts`, however indirectly.

    A shortcut is a function, or the name of a module or package. What counts is the code that
    runs, so giving it another name changes nothing.
    """
    modules = tuple(f"{x}." for x in (*shortcuts, *OTHER_AUTOGRADS) if isinstance(x, str))
    functions = {id(inspect.unwrap(x).__code__) for x in shortcuts if not isinstance(x, str)}

    def is_shortcut(frame):
        module = f"{frame.f_globals.get('__name__')}."
        return id(frame.f_code) in functions or module.startswith(modules)

    def decorate(check):
        @functools.wraps(check)
        def checked(answer):
            checks_file, calls = inspect.unwrap(check).__code__.co_filename, []

            def notice(frame, event, _):  # Python calls it at the start of every function
                if is_shortcut(frame) and (call := call_from_the_answer(frame, checks_file)):
                    calls.append(call)  # the answer may catch what we raise, but this stays
                    raise Borrowed

            before = sys.gettrace()
            sys.settrace(notice)
            try:
                return check(answer)
            finally:
                sys.settrace(before)
                if calls:
                    verdict = f"{calls[0]}, and the exercise is to do without.\n{advice}"
                    raise AssertionError(verdict) from None

        return checked

    return decorate


def call_from_the_answer(frame, checks_file):
    """The student's call that led to `frame`, unless the check or an `import` made it."""
    while (caller := frame.f_back) and frame.f_code.co_name != "<module>":
        if is_the_students(caller):
            package = frame.f_globals["__name__"].partition(".")[0]
            return f"line {caller.f_lineno} calls {package}'s `{frame.f_code.co_name}`"
        if caller.f_code.co_filename == checks_file:
            break
        frame = caller
    return None


@contextmanager
def at_most(lines, otherwise):
    """Fail once the student's code has run that many lines. Unlike a clock, it never varies."""

    def count(frame, event, _):
        nonlocal lines
        lines -= event == "line"
        assert lines >= 0, otherwise
        return count if is_the_students(frame) else None

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(before)
