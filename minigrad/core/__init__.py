"""The whole of an autograd: it imports nothing else of minigrad, and trains a network by itself.

docs/architecture.md gives an order in which to read it.
"""

from . import methods  # noqa: F401  (gives Tensor its operators)
