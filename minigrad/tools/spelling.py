"""Which name was meant? A suggestion is near in spelling, or there is none."""

import difflib
from collections.abc import Iterable

# The share of two names' letters that must match. It lets one slip in four letters through, and
# keeps out names that only have a syllable in common, as "profiler" and "files" do (0.62).
NEAR = 0.75
# Long names share much by chance, so only so many letters of the two may be left unmatched.
STRAY_LETTERS = 3


def nearest(name: str, among: Iterable[str], most: int = 1) -> list[str]:
    """The public names that are nearly `name`, best first. Capitals make no difference."""
    spellings = {each.lower(): each for each in sorted(among) if not each.startswith("_")}
    close = difflib.get_close_matches(name.lower(), spellings, most, NEAR)
    return [spellings[each] for each in close if _unmatched(each, name.lower()) <= STRAY_LETTERS]


def _unmatched(a: str, b: str) -> int:
    blocks = difflib.SequenceMatcher(None, a, b).get_matching_blocks()
    return len(a) + len(b) - 2 * sum(block.size for block in blocks)
