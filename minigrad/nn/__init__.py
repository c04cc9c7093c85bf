"""Neural networks: modules that hold parameters, and the functions they apply."""

from . import functional, init, utils
from .containers import ModuleDict, ModuleList, Sequential
from .layers import BatchNorm1d, Conv2d, Embedding, GRUCell, LayerNorm, Linear, LSTMCell
from .module import Module, Parameter
from .stateless import (
    GELU,
    CrossEntropyLoss,
    Dropout,
    Flatten,
    MaxPool2d,
    MSELoss,
    ReLU,
    Sigmoid,
    Tanh,
)

__all__ = [
    "GELU", "BatchNorm1d", "Conv2d", "CrossEntropyLoss", "Dropout", "Embedding", "Flatten",
    "GRUCell", "LSTMCell", "LayerNorm", "Linear", "MSELoss", "MaxPool2d", "Module", "ModuleDict",
    "ModuleList", "Parameter", "ReLU", "Sequential", "Sigmoid", "Tanh", "functional", "init",
    "utils",
]  # fmt: skip
