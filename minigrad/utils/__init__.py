"""Loading data, and trading time for memory."""

from . import checkpoint, data

__all__ = ["checkpoint", "data"]
