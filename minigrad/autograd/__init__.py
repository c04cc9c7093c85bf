"""Gradients on demand, operations of your own, and tools for finding faults in either."""

from . import functional, graph
from .anomaly import detect_anomaly
from .checking import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .gradients import backward, grad

__all__ = [
    "Function", "GradcheckError", "backward", "detect_anomaly", "functional", "grad", "gradcheck",
    "gradgradcheck", "graph",
]  # fmt: skip
