"""Neural networks: modules that hold parameters, and the functions they apply."""

from . import functional, init, utils
from .containers import ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential
from .layers import (
    Bilinear, Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d, Embedding, EmbeddingBag, Linear,
    PReLU,
)  # fmt: skip
from .module import Buffer, Module, Parameter
from .norms import (
    BatchNorm1d, BatchNorm2d, GroupNorm, InstanceNorm1d, InstanceNorm2d, LayerNorm, RMSNorm,
)  # fmt: skip
from .padding import (
    CircularPad1d, CircularPad2d, ConstantPad1d, ConstantPad2d, ReflectionPad1d, ReflectionPad2d,
    ReplicationPad1d, ReplicationPad2d, ZeroPad1d, ZeroPad2d,
)  # fmt: skip
from .recurrent import GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell
from .stateless import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveMaxPool1d, AdaptiveMaxPool2d, AlphaDropout,
    AvgPool1d, AvgPool2d, BCELoss, BCEWithLogitsLoss, CELU, CTCLoss, CosineEmbeddingLoss,
    CosineSimilarity, CrossEntropyLoss, Dropout, Dropout1d, Dropout2d, ELU, Flatten, Fold, GELU,
    GLU, GaussianNLLLoss, Hardshrink, Hardsigmoid, Hardswish, Hardtanh, HingeEmbeddingLoss,
    HuberLoss, Identity, KLDivLoss, L1Loss, LeakyReLU, LocalResponseNorm, LogSigmoid, LogSoftmax,
    MSELoss, MarginRankingLoss, MaxPool1d, MaxPool2d, MaxUnpool1d, MaxUnpool2d, Mish,
    MultiLabelSoftMarginLoss, MultiMarginLoss, NLLLoss, PairwiseDistance, PixelShuffle,
    PixelUnshuffle, PoissonNLLLoss, ReLU, ReLU6, SELU, SiLU, Sigmoid, SmoothL1Loss, SoftMarginLoss,
    Softmax, Softmin, Softplus, Softshrink, Softsign, Tanh, Tanhshrink, Threshold,
    TripletMarginLoss, TripletMarginWithDistanceLoss, Unflatten, Unfold, Upsample,
)  # fmt: skip
from .transformer import MultiheadAttention, Transformer, TransformerDecoder, TransformerEncoder
from .transformer import TransformerDecoderLayer, TransformerEncoderLayer

__all__ = [name for name in dir() if name[0].isupper() or name in ("functional", "init", "utils")]
