"""`python -m minigrad bench`: check every OpenCL device against NumPy, and time it.

checks.py   operations whose results and gradients must be NumPy's
models.py   three small networks, to train in a check and in a timing
speeds.py   what is timed, and how. `roofline` is there
worker.py   runs all that on one device, in a process of its own
command.py  the command line, the progress bar and the table
"""

from .command import main
from .speeds import Roofline, roofline

__all__ = ["Roofline", "main", "roofline"]
