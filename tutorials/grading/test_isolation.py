"""No way of ending, or of not ending, looks like a job that finished."""

import pytest

from grading import isolation


def job(code):
    yield "before"
    exec(code)
    yield "after"


def test_results_arrive_in_order_and_apart_from_printing():
    seen = []
    outcome = isolation.run(job, """print('["end", null]')""", each=seen.append)
    assert outcome.results == seen == ["before", "after"] and outcome.problem is None
    assert outcome.output.strip() == '["end", null]'


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import sys; sys.exit(0)", "sys.exit(0)"),
        ("import os; os._exit(0)", "exit()"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGSEGV)", "crashed"),
        ("input()", "EOFError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("import __main__, time; __main__.MEMORY_GIB = 0; time.sleep(50)", "memory"),
    ],
)
def test_an_early_end_is_explained(code, words):
    outcome = isolation.run(job, code)
    assert outcome.results == ["before"] and words in outcome.problem


def test_an_endless_loop_is_stopped_and_its_printing_is_cut_short():
    outcome = isolation.run(job, "while True: print('again')", seconds=3)
    assert outcome.timed_out and "endless loop" in outcome.problem
    assert "after" not in outcome.results and len(outcome.output) <= isolation.KEPT_OUTPUT
