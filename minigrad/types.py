"""The classes of what other functions return. They are here for annotations, and for pickles."""

from .autograd.hooks import Handle
from .nn.module import Mismatch
from .ops.reductions import Selection
from .ops.statistics import Histogram
from .tools.files.public_names import blank
from .tools.tracing import Trace
from .tools.tracing.record import (
    Allocation,
    Call,
    Free,
    Launch,
    Numbers,
    Saving,
    Span,
    Step,
    Vertex,
    Visit,
    Weight,
)

__all__ = ["Handle", "Histogram", "Mismatch", "Selection", "blank"]
__all__ += ["Allocation", "Free", "Launch", "Saving", "Trace"]
__all__ += ["Call", "Numbers", "Span", "Step", "Vertex", "Visit", "Weight"]
