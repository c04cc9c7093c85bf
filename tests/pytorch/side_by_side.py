"""Run one small program on minigrad and on PyTorch, and compare everything that comes out.

A program is Python source that ends in an expression. It sees the library as `T`, with `nn` and
`F`, and a fresh tensor for each name in INPUTS. The float inputs require grad, and their gradients
under an uneven upstream gradient are compared along with the result.
"""

import ast
import copy
import math
import pickle
import warnings
import zlib
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import minigrad

inf, nan = math.inf, math.nan
REFUSALS = (RuntimeError, IndexError, ValueError, TypeError)


def noise(*shape, seed=0):
    rng = np.random.default_rng([seed, *shape])
    return np.asarray(rng.standard_normal(shape), "f4")


INPUTS = {
    "s": np.array(0.7, "f4"),
    "v": noise(4),
    "x": noise(3, 4),
    "y": noise(3, 4, seed=1),
    "w": noise(4, 5),
    "col": noise(3, 1),
    "cube": noise(2, 3, 4),
    "img": noise(2, 3, 7, 6),
    "pos": np.abs(noise(3, 4, seed=2)) + np.float32(0.2),
    "ties": np.array([[1, 3, 3, 0], [2, 2, 2, 2], [0, -1, 3, -1]], "f4"),
    "holes": np.array([[1, nan, 3, nan], [-inf, 2, inf, inf], [-inf, -inf, -inf, -inf]], "f4"),
    "edge": np.array([0, -0.0, 1, -1, 0.5, -2.5, 3, 100, -100, inf, -inf, nan], "f4"),
    "kinks": np.array([0, 1, -1, 0.5, -2.5, 2, 3], "f4"),
    "none": np.zeros((0, 4), "f4"),
    "ints": np.array([[7, -7, 0, 2], [1, -1, 5, 5], [-3, 4, 9, -8]]),
    "idx": np.array([2, 0, 2]),
    "mask": np.array([[1, 0, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]], bool),
}


@contextmanager
def default_device(name):
    before = minigrad.device()
    minigrad.set_default_device(name)
    try:
        yield
    finally:
        minigrad.set_default_device(before)


def table(text):
    """Parametrize `program` over the lines of `text`, or over a list of programs."""
    lines = text.strip().splitlines() if isinstance(text, str) else text
    return pytest.mark.parametrize("program", [line.strip() for line in lines if line.strip()])


def with_fixed_weights(lib, module):
    """The module, with parameters that depend only on their names and shapes."""
    with lib.no_grad():
        for name, p in module.named_parameters():
            p.copy_(lib.tensor(0.3 * noise(*p.shape, seed=zlib.crc32(name.encode()))))
    return module


def plain(lib, result):
    """A result with NumPy arrays in place of tensors, and lists in place of tuples."""
    if isinstance(result, lib.Tensor):
        return {"values": result.detach().numpy().copy(), "requires_grad": result.requires_grad}
    if isinstance(result, dict):
        return {key: plain(lib, item) for key, item in result.items()}
    if isinstance(result, (list, tuple)):
        return [plain(lib, item) for item in result]
    return result


def tensors_in(lib, result):
    if isinstance(result, (list, tuple)):
        return [t for item in result for t in tensors_in(lib, item)]
    return [result] if isinstance(result, lib.Tensor) else []


def run(lib, program):
    tree = ast.parse(program)
    names = sorted({n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} & set(INPUTS))
    leaves = {n: lib.tensor(INPUTS[n], requires_grad=INPUTS[n].dtype.kind == "f") for n in names}

    def fixed(module):
        named = with_fixed_weights(lib, module).named_parameters()
        leaves.update({f"{len(leaves)}.{name}": p for name, p in named})
        return module

    def data(*shape):
        name = f"{len(leaves)}"
        leaves[name] = lib.tensor(noise(*shape, seed=len(leaves)), requires_grad=True)
        return leaves[name]

    def under(manager, function):
        with manager:
            return function()

    scope = {"T": lib, "nn": lib.nn, "F": lib.nn.functional, "np": np, "inf": inf, "nan": nan}
    scope |= {"copy": copy, "pickle": pickle, "fixed": fixed, "data": data, "under": under} | leaves
    last = ast.Expression(tree.body.pop().value)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if lib is torch else "error")
        exec(compile(tree, "<program>", "exec"), scope)
        result = eval(compile(last, "<program>", "eval"), scope)
        seen = {"result": plain(lib, result)}
        outputs = [t for t in tensors_in(lib, result) if t.requires_grad]
        if outputs:
            weights = [lib.tensor(noise(*t.shape, seed=99 + i)) for i, t in enumerate(outputs)]
            sum((t * weight).sum() for t, weight in zip(outputs, weights)).backward()
    return seen | {"grad": {name: plain(lib, leaf.grad) for name, leaf in leaves.items()}}


def assert_same(ours, theirs, where="", rtol=2e-5, atol=2e-6):
    if isinstance(theirs, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol, atol, err_msg=where)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=where)
        return
    assert type(ours) is type(theirs), f"{where}: {ours!r} but PyTorch has {theirs!r}"
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}.{key}", rtol, atol)
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), where
        for i, pair in enumerate(zip(ours, theirs)):
            assert_same(*pair, f"{where}[{i}]", rtol, atol)
    else:
        expected = pytest.approx(theirs, rtol, atol, True) if type(theirs) is float else theirs
        assert ours == expected, f"{where}: {ours!r} but PyTorch has {theirs!r}"


def agree(program, ours=minigrad, **tolerance):
    """Both libraries accept the program, and give the same results and gradients."""
    expected = run(torch, program)
    doubles = "double" in program or "float64" in program
    fall_back = doubles and not minigrad.device().has_float64
    with default_device("numpy" if fall_back else minigrad.device()):
        assert_same(run(ours, program), expected, **tolerance)


def both_refuse(program, ours=minigrad):
    for lib in (torch, ours):
        try:
            run(lib, program)
        except REFUSALS:
            continue
        pytest.fail(f"{lib.__name__} accepts it")
