"""Checks for chapter 3."""

import math

import numpy as np
from grading.rules import forbids
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from shortcuts import DIFFERENTIATING

import minigrad as mg
from minigrad.core import sums

SEARCH = settings(
    derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)  # fmt: skip


@st.composite
def broadcasts(draw):
    """A shape, and a target shape to which it broadcasts."""
    new = draw(st.lists(st.integers(1, 4), max_size=2))
    dims = draw(st.lists(st.tuples(st.integers(1, 4), st.booleans()), max_size=3))
    shape = tuple(1 if is_repeated else size for size, is_repeated in dims)
    return {"shape": shape, "target": (*new, *(size for size, _ in dims))}


@st.composite
def strided_broadcasts(draw):
    case = draw(broadcasts())
    return case | {"strides": tuple(draw(st.integers(1, 12)) for _ in case["shape"])}


def addresses(shape, strides):
    found = [sum(i * stride for i, stride in zip(index, strides)) for index in np.ndindex(shape)]
    return np.reshape(found, shape)


@forbids(
    "minigrad", np.broadcast_to, np.broadcast_arrays,
    advice="Which stride makes every index along a dimension find the same element?",
)  # fmt: skip
def check_broadcast_strides(broadcast_strides):
    # Addresses are compared rather than strides, since any stride will do for a size of 1.
    @SEARCH
    @given(case=strided_broadcasts())
    def finds_the_same_elements(case):
        shape, strides, target = case["shape"], case["strides"], case["target"]
        answer = broadcast_strides(shape, strides, target)
        assert isinstance(answer, (tuple, list)) and len(answer) == len(target), (
            f"expected a tuple of {len(target)} strides, got {answer!r}"
        )
        yours = addresses(target, answer).tolist()
        expected = np.broadcast_to(addresses(shape, strides), target).tolist()
        assert yours == expected, (
            f"the elements are at addresses {expected}, but your strides {answer} lead to {yours}"
        )

    finds_the_same_elements()


@forbids(*DIFFERENTIATING, sums.unbroadcast, advice="Add up the copies with `g.sum`.")
def check_unbroadcast(unbroadcast):
    @SEARCH
    @given(case=broadcasts())
    def adds_up_the_copies(case):
        shape, target = case["shape"], case["target"]
        g = np.arange(1.0, math.prod(target) + 1).reshape(target)
        origins = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), target)
        expected = np.bincount(origins.ravel(), g.ravel()).reshape(shape).tolist()
        answer = unbroadcast(mg.tensor(g, dtype=mg.float32), shape)
        assert isinstance(answer, mg.Tensor), f"expected a tensor, got {answer!r}"
        assert answer.shape == shape, f"expected shape {shape}, but yours has {answer.shape}"
        assert np.allclose(answer.numpy(), expected), (
            f"for g = {g.tolist()} the gradient is {expected}, but you gave {answer.tolist()}"
        )

    adds_up_the_copies()
