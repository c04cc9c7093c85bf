"""What the layers compute, as functions. Arguments are checked here; the work is in ops/."""

# ruff: noqa: F401, I001
from ...ops.algebra import linear
from ...ops.softmax import log_softmax, softmax
from .activations import dropout, dropout2d, elu, gelu, hardtanh, leaky_relu, logsigmoid, mish
from .activations import prelu, relu, relu6, selu, sigmoid, silu, softplus, tanh
from .activations import alpha_dropout, celu, dropout1d, glu, gumbel_softmax, hardshrink
from .activations import hardsigmoid, hardswish, softmin, softshrink, softsign, tanhshrink
from .activations import threshold
from .alignment import ctc_loss
from .convolutions import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from .layers import batch_norm, group_norm, layer_norm, normalize, rms_norm
from .layers import cosine_similarity, embedding, one_hot, scaled_dot_product_attention
from .layers import bilinear, embedding_bag, instance_norm, local_response_norm
from .losses import binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, nll_loss
from .losses import huber_loss, kl_div, l1_loss, mse_loss, smooth_l1_loss
from .margins import cosine_embedding_loss, gaussian_nll_loss, hinge_embedding_loss
from .margins import margin_ranking_loss, multi_margin_loss, multilabel_soft_margin_loss
from .margins import pairwise_distance, poisson_nll_loss, soft_margin_loss, triplet_margin_loss
from .margins import triplet_margin_with_distance_loss
from .patches import fold, unfold
from .pooling import adaptive_avg_pool2d, adaptive_max_pool2d, avg_pool1d, avg_pool2d
from .pooling import adaptive_avg_pool1d, adaptive_max_pool1d
from .pooling import max_pool1d, max_pool2d, max_unpool1d, max_unpool2d
from .resizing import interpolate, pad, pixel_shuffle, pixel_unshuffle
from .warping import affine_grid, grid_sample

__all__ = [name for name, value in globals().items() if callable(value)]
