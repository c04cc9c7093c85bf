"""Kernel fusion: elementwise formulas laid end to end as one, for `fuse` and for `capture`.

What passes from one formula to the next is then a variable in a register, and no array in memory.
"""

import re
from collections.abc import Sequence
from functools import cache

from ..core import Formula


class Chain:
    """A formula that is being put together. Its own inputs are called x0, x1, ..."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.variables = 0

    def new_variable(self) -> str:
        self.variables += 1
        return f"v{self.variables - 1}"

    def append(self, formula: Formula, inputs: Sequence[str]) -> list[str]:
        """Compute `formula` from these variables. Returns those that hold its results."""
        names = {f"x{i}": name for i, name in enumerate(inputs)}
        results = sorted({int(i) for i in re.findall(r"\by(\d+) =", formula.c)})
        text = re.sub(r"\b(y\d+ =)", r"real \1", formula.c)
        for name in re.findall(r"\breal (\w+)", text):
            names[name] = self.new_variable()
        self.lines += re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text).splitlines()
        return [names[f"y{i}"] for i in results]

    def formula(self, name: str, results: Sequence[str]) -> Formula:
        """All that has been appended, giving these variables as its results."""
        ending = [f"y{i} = {result};" for i, result in enumerate(results)]
        return _formula(name, "\n".join(self.lines + ending))


@cache  # a device compiles each Formula once, so the same text must give the same one
def _formula(name: str, text: str) -> Formula:
    return Formula(name, text, None, "elementwise")
