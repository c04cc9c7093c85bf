"""The fast paths of the GPU form, by name. For any other name it has the same path as a CPU."""

from .. import Path
from . import attention, lines, norms, softmax, windows

GPU_PATHS: dict[str, type[Path]] = {
    "attention": attention.Attention,
    "batch_norm": norms.BatchNorm,
    "conv2d": windows.Conv2d,
    "conv_transpose2d": windows.ConvTranspose2d,
    "cross_entropy": softmax.CrossEntropy,
    "cumsum": lines.Cumsum,
    "distances": lines.Distances,
    "first_extreme": lines.FirstExtreme,
    "group_norm": norms.GroupNorm,
    "layer_norm": norms.LayerNorm,
    "log_softmax": softmax.LogSoftmax,
    "max_pool2d": windows.MaxPool2d,
    "nll_loss": softmax.NllLoss,
    "rms_norm": norms.RMSNorm,
    "softmax": softmax.Softmax,
    "variance": norms.Variance,
}
