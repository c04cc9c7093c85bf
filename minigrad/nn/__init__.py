"""Neural networks: modules that hold parameters, and the functions they apply."""

from . import functional, init, utils
from .containers import ModuleDict, ModuleList, ParameterList, Sequential
from .layers import Conv1d, Conv2d, ConvTranspose2d, Embedding, Linear, PReLU
from .module import Module, Parameter
from .norms import BatchNorm1d, BatchNorm2d, GroupNorm, InstanceNorm2d, LayerNorm, RMSNorm
from .recurrent import GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell
from .stateless import (
    ELU, GELU, SELU, AdaptiveAvgPool2d, AdaptiveMaxPool2d, AvgPool1d, AvgPool2d, BCELoss,
    BCEWithLogitsLoss, CosineSimilarity, CrossEntropyLoss, Dropout, Dropout2d, Flatten, Hardtanh,
    HuberLoss, Identity, KLDivLoss, L1Loss, LeakyReLU, LogSigmoid, LogSoftmax, MaxPool1d, MaxPool2d,
    Mish, MSELoss, NLLLoss, PixelShuffle, ReflectionPad2d, ReLU, ReLU6, Sigmoid, SiLU, SmoothL1Loss,
    Softmax, Softplus, Tanh, Unflatten, Upsample,
)  # fmt: skip
from .transformer import MultiheadAttention, Transformer, TransformerDecoder, TransformerEncoder
from .transformer import TransformerDecoderLayer, TransformerEncoderLayer

__all__ = [name for name in dir() if name[0].isupper() or name in ("functional", "init", "utils")]
