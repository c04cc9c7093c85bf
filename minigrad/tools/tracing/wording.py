"""What a finding is, and a few turns of phrase that they share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

NAMED = 5  # in one list. The rest are counted


class Finding(NamedTuple):
    topic: str  # "time", "memory" or "gradients"
    is_fault: bool  # or only worth knowing
    headline: str
    detail: str  # `code` stands between backticks
    subject: Any = None  # a line, an Allocation or a layer's name, by its topic
    code: str = ""  # the text of the line that it is about


def listed(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(names) > NAMED:
        return f"{', '.join(names[:NAMED])} and {len(names) - NAMED} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: float, noun: str) -> str:
    number = f"{count:,.1f}".removesuffix(".0")
    if number == "1":
        return f"1 {noun}"
    return f"{number} {noun}es" if noun.endswith("ch") else f"{number} {noun}s"
