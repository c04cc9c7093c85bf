"""`python -m minigrad check`: what would a course's programs miss, if they ran on minigrad?

Nothing of theirs is run. sources.py finds and parses them, reading.py follows their names, and
library.py asks minigrad for each. own.py finds those that the programs supply themselves.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from .own import Own
from .reading import missing_in
from .sources import Sources

PURPOSE = "Lists the names that scripts and notebooks use, and minigrad lacks. It runs nothing."


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m minigrad check", description=PURPOSE)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a folder or a file")
    sources = Sources(parser.parse_args(words).paths)
    own = Own(sources.programs)
    places: dict[str, list[str]] = defaultdict(list)  # by complaint
    for program in sources.programs:
        try:
            for complaint, place in missing_in(program, own):
                places[complaint].append(place)
        except RecursionError:
            sources.unreadable.append(f"{program.path}: it is nested too deeply")

    for complaint in sorted(places):
        _say(complaint, *(f"    {place}" for place in places[complaint]))
    _say(*(f"Not read: {problem}" for problem in sources.unreadable))
    _say(*(f"Passed over: {note}" for note in sources.passed_over))
    counts = f"{len(sources.programs)} read, {len(sources.unreadable)} not read"
    _say(f"Files: {counts}. Missing names: {len(places)}.")
    return 1 if places or sources.unreadable else 0


def _say(*lines: str) -> None:
    """A file's name may have letters that the terminal lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for line in lines:
        print(line.encode(encoding, "backslashreplace").decode(encoding))
