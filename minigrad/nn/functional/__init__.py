"""What the layers compute, as functions. Arguments are checked here; the work is in ops/."""

# ruff: noqa: F401, I001
from ...ops.algebra import linear
from ...ops.softmax import log_softmax, softmax
from .activations import dropout, dropout2d, elu, gelu, hardtanh, leaky_relu, logsigmoid, mish
from .activations import prelu, relu, relu6, selu, sigmoid, silu, softplus, tanh
from .convolutions import conv1d, conv2d, conv_transpose2d
from .layers import batch_norm, group_norm, layer_norm, normalize, rms_norm
from .layers import cosine_similarity, embedding, one_hot, scaled_dot_product_attention
from .losses import binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, nll_loss
from .losses import huber_loss, kl_div, l1_loss, mse_loss, smooth_l1_loss
from .pooling import adaptive_avg_pool2d, adaptive_max_pool2d, avg_pool1d, avg_pool2d
from .pooling import adaptive_avg_pool1d, adaptive_max_pool1d
from .pooling import max_pool1d, max_pool2d, max_unpool1d, max_unpool2d
from .resizing import interpolate, pad, pixel_shuffle, pixel_unshuffle
from .warping import affine_grid, grid_sample

__all__ = [name for name, value in globals().items() if callable(value)]
