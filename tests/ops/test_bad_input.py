"""Each mistake gets an exception that names the operation and the offending values."""

import copy

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, ones, tensor
from minigrad.nn import functional as F


def twice():
    y = ones(2, requires_grad=True).exp().sum()
    y.backward()
    y.backward()


def grad_of(shape):
    return ones(shape, requires_grad=True)


MISTAKES = [
    (lambda: ones(2, 3) + ones(4), RuntimeError, r"add.*\(2, 3\) and \(4,\)"),
    (lambda: ones(2, 3) @ ones(4, 2), RuntimeError, r"matmul.*\(2, 3\) and \(4, 2\)"),
    (lambda: ones(2, 1, 1) @ ones(3, 1, 1), RuntimeError, r"matmul.*\(2,\) and \(3,\)"),
    (lambda: ones(2) @ mg.arange(2), RuntimeError, "matmul.*float32 and int64"),
    (lambda: ones(2).to("opencl") * ones(2).to("numpy"), RuntimeError, "mul.*opencl.*numpy"),
    (lambda: ones(2, device="cuda"), RuntimeError, "unknown device 'cuda'"),
    (lambda: ones(2, device="opencl:99"), RuntimeError, "no opencl:99"),
    (lambda: ones(2).sum(1), IndexError, "sum: dim 1"),
    (lambda: ones(2, 2).sum((0, -2)), RuntimeError, "sum.*twice"),
    (lambda: ones(0).max(), RuntimeError, r"max.*\(0,\)"),
    (lambda: mg.arange(2).mean(), RuntimeError, "mean.*int64"),
    (lambda: ones(6).view(4, -1), RuntimeError, r"view.*\(4, -1\).*6"),
    (lambda: ones(2, 3).T.view(6), RuntimeError, "view.*use reshape"),
    (lambda: ones(2).expand(3), RuntimeError, r"expand.*\(2,\).*\(3,\)"),
    (lambda: ones(2, 3).permute(0, 0), RuntimeError, r"permute: \[0, 0\]"),
    (lambda: mg.cat([ones(2, 3), ones(2, 4)]), RuntimeError, r"cat.*\(2, 3\) and \(2, 4\)"),
    (lambda: mg.stack([ones(2), ones(3)]), RuntimeError, r"stack.*\(2,\) and \(3,\)"),
    (lambda: ones(4).split([1, 2]), RuntimeError, r"split.*\(1, 2\)"),
    (lambda: tensor([[1, 2], [3]]), ValueError, "tensor.*ragged"),
    (lambda: tensor("12"), TypeError, "tensor.*'12'"),
    (lambda: tensor([1, None]), TypeError, "tensor.*None"),
    (lambda: tensor([2**70]), TypeError, "tensor.*64 bits"),
    (lambda: tensor([2**40], dtype=mg.int32), RuntimeError, "does not fit in int32"),
    (lambda: tensor([1], requires_grad=True), RuntimeError, "requires_grad.*int64"),
    (lambda: ones(2) + "1", TypeError, "add.*str"),
    (lambda: ones(2) * None, TypeError, "mul.*None"),
    (lambda: ones(2) * [1, 2], TypeError, "mul.*list"),
    (lambda: ones(2) * np.ones(3, "f4"), RuntimeError, r"mul.*\(2,\) and \(3,\)"),
    (lambda: mg.exp([1.0]), TypeError, "exp.*list"),
    (lambda: ones(-1), RuntimeError, r"negative.*\(-1,\)"),
    (lambda: ones([1] * 9), RuntimeError, "at most 8 dimensions"),
    (lambda: mg.randn(2**20, 2**20), RuntimeError, "randn.*at most .* elements"),
    (lambda: ones(1).expand(2**31), RuntimeError, "at most .* elements"),
    (lambda: ones(3)[3], IndexError, r"3 is out of range.*\(3,\)"),
    (lambda: ones(3)[tensor([1 << 40])], IndexError, f"{1 << 40} is out of range for size 3"),
    (lambda: ones(3)[mg.arange(2) - 5], IndexError, "-5 is out of range"),
    (lambda: ones(3)[ones(1)], IndexError, "expected integers"),
    (lambda: ones(3)[0, 0], IndexError, "too many"),
    (lambda: ones(3)[ones(2) > 0], IndexError, r"mask \(2,\)"),
    (lambda: ones(3)[::-1], ValueError, "flip"),
    (lambda: tensor([7]) % tensor([0]), RuntimeError, "remainder.*zero"),
    (lambda: tensor([7]) // 0, RuntimeError, "floor_divide.*zero"),
    (lambda: ones(2) & ones(2), RuntimeError, "bitwise_and.*float32"),
    (lambda: bool(ones(2)), RuntimeError, "ambiguous"),
    (lambda: ones(2).item(), RuntimeError, r"item.*\(2,\)"),
    (lambda: F.cross_entropy(ones(1, 2), tensor([7])), IndexError, "cross_entropy.* 7 .*size 2"),
    (lambda: F.cross_entropy(ones(1, 2), tensor([-1])), IndexError, "cross_entropy.*-1"),
    (lambda: F.cross_entropy(ones(3, 2), tensor([0])), ValueError, r"\(3, 2\).*\(1,\)"),
    (lambda: F.cross_entropy(ones(1, 2), tensor([0]), reduce=1), TypeError, "reduce"),
    (lambda: nn.Embedding(3, 2)(tensor([-1])), IndexError, "embedding.*-1"),
    (lambda: nn.Linear(3, 2)(ones(4)), RuntimeError, r"linear.*\(4,\).*\(2, 3\)"),
    (lambda: nn.Conv2d(1, 1, 5)(ones(1, 1, 3, 3)), RuntimeError, r"conv2d.*\(5, 5\)"),
    (lambda: nn.Conv2d(1, 1, 1, groups=2), ValueError, "groups"),
    (lambda: F.conv2d(ones(1, 2, 2), ones(1, 1, 1, 1), groups=1.0), TypeError, "conv2d: groups"),
    (lambda: F.conv_transpose2d(ones(1, 2, 2), ones(1, 1, 1, 1), groups=0), RuntimeError, "groups"),
    (lambda: nn.GRUCell(2, 3)(ones(1, 2), ones(2, 3)), RuntimeError, r"GRUCell.*\(2, 3\)"),
    (lambda: nn.LayerNorm(3)(ones(2, 4)), RuntimeError, r"layer_norm.*\(3,\)"),
    (lambda: (grad_of(2) * 2).backward(), RuntimeError, r"backward.*\(2,\) is not a scalar"),
    (lambda: (grad_of(2) * 2).backward(ones(3)), RuntimeError, r"backward.*\(3,\).*\(2,\)"),
    (lambda: ones(1).backward(), RuntimeError, "backward.*does not require grad"),
    (lambda: grad_of(1).backward(create_graph=True), TypeError, "create_graph"),
    (lambda: copy.deepcopy(grad_of(1) * 2), RuntimeError, "deepcopy.*clone"),
    (twice, RuntimeError, "backward: exp.*retain_graph"),
    (lambda: mg.optim.SGD([grad_of(1)], lr=-1), ValueError, "SGD: lr.*-1"),
    (lambda: mg.optim.Adam([grad_of(1) * 2]), ValueError, "not a leaf"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistake_is_named(mistake, error, message, device):
    with pytest.raises(error, match=message):
        mistake()
    assert (ones(2) + 1).tolist() == [2, 2]


def test_a_known_range_is_forgotten_after_a_write(device):
    index = tensor([0, 1])
    index[1] += 5
    with pytest.raises(IndexError, match="6 is out of range"):
        ones(3)[index]
