"""The gradients of the rarer composites, against finite differences.

They have no kernels or rules of their own, so first derivatives on the NumPy device tell whether
they are put together rightly. tests/pytorch/ compares their values.
"""

import pytest
from cases import apart, args, arrays
from hypothesis import given, settings

from minigrad import testing
from minigrad.nn import functional as F

OF_TWO_MATRICES = {
    "pooling": lambda a, b: [
        F.avg_pool2d(a[None], 2, 2, 0, ceil_mode=True),
        F.max_unpool1d(*F.max_pool1d(b, 2, 2, 0, 1, True, True), 2),
    ],
    "bicubic": lambda a, b: F.interpolate(a[None, None], (3, 2), mode="bicubic"),
    "warping": lambda a, b: [  # the points stay between pixels, where there is no kink
        F.grid_sample(a[None, None], 0.3 + F.affine_grid(b[None] / 40, (1, 1, 1, 2)), *how)
        for how in (("bilinear", "reflection"), ("bicubic", "zeros"))
    ],
}


@pytest.mark.parametrize("name", OF_TWO_MATRICES)
@settings(max_examples=settings().max_examples // 4)
@given(inputs=args(arrays((2, 3)), arrays((2, 3))).map(apart))
def test_gradients(name, inputs):
    testing.check(OF_TWO_MATRICES[name], inputs, order=1, device="numpy")
