"""Each form of the kernels loads and stores the narrow dtypes as the reference does."""

import numpy as np
import pytest

import minigrad as mg


@pytest.mark.parametrize("dtype", [mg.uint8, mg.float16, mg.bfloat16])
def test_loading_storing_and_moving(styled, dtype):
    data = np.random.default_rng(0).uniform(0, 255, (5, 37))

    def results(device):
        x = mg.tensor(data, dtype=dtype, device=device)
        return [(x * x).tolist(), (x[:, ::2] * x[:, :1]).tolist(), x[[4, 0]].tolist()]

    assert results(styled) == results("numpy")
