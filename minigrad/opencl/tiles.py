"""How work is cut up. Each size stands here once, and reaches the kernels as a #define."""

from ..core.layout import MAX_DIMS  # noqa: F401  (the kernels need it too)

SPAN = 4096  # the most neighbouring elements in one task
BAND = 128  # columns in one task of reduce.cl

TILE = 6  # rows of sums that matmul.cl keeps in registers
PANEL = 16  # and columns: two vectors
MAX_HEIGHT = 384  # the most rows in one of its tasks
SLICE = 256  # so much of the depth is packed at a time
SQUARE = 32  # the side of a tile in matmul_gpu.cl

DEFINES = {name: size for name, size in globals().items() if name.isupper()}
