"""`trace`: a record of what a program did, for a summary, a picture or the inspector's page.

It costs nothing while it is off.

    record.py     what is recorded
    recorder.py   the observer, with clock.py for each line's time. Its parts:
                  launches.py, blocks.py, graphs.py, passes.py and spans.py,
                  which get values from peeking.py and the user's names from naming.py
    costs.py      the record summed up by line
    findings.py   what stands out in it: with growth.py and gradients.py
    summary.py    the record as text
    timeline.py   its memory as a picture
    inspector/    all of it as one page
"""

import html
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...devices import get_device
from . import inspector
from .blocks import Blocks
from .clock import aside
from .graphs import Graphs
from .launches import Launches
from .passes import Passes
from .record import Record
from .recorder import Recorder
from .spans import Spans
from .summary import summary

FRAME = (  # the page may run its script, but cannot reach the notebook
    '<div><iframe sandbox="allow-scripts" title="minigrad inspector" srcdoc="{}" '
    'style="width: 100%; height: 820px; border: 0"></iframe></div>'
)


class Trace(Record):
    """What `trace()` recorded. Print it for a summary, `save` it, or pass it to `viz.memory`."""

    live_at_peak = Record.live_at_peak

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the inspector's page: one .html file, which needs no server and no network."""
        path = Path(path)
        inspector.check_name(path)
        path.write_text(inspector.page(self), encoding="utf-8")
        return path

    def __repr__(self) -> str:
        return summary(self)

    def _repr_html_(self) -> str:
        """How a notebook shows a trace."""
        return FRAME.format(html.escape(inspector.page(self)))


@contextmanager
def trace(device: Any = None) -> Iterator[Trace]:
    """`with trace() as t:` records what one device, by default the default, does in the block."""
    recorder = Recorder(Trace(), get_device(device))
    blocks = aside(Blocks, recorder)
    graphs = Graphs(recorder, blocks)
    passes = Passes(recorder, graphs)
    for part in Launches(recorder), blocks, Spans(recorder), graphs, passes:
        recorder.add(part)
    with recorder.recording():
        try:
            yield recorder.record
        finally:
            aside(passes.finish)
            aside(blocks.finish)
