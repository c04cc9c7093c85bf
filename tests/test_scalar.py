import gc
import math
import operator
import random
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minigrad import Value
from minigrad.scalar import MLP

BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
UNARY = {"tanh": math.tanh, "exp": math.exp, "log": math.log, "__neg__": operator.neg}
numbers = st.floats(0.3, 3)


def slope(f, x, h=1e-6):
    return pytest.approx((f(x + h) - f(x - h)) / (2 * h), rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize("other", [Value, float, np.float64])
@given(x=numbers, y=numbers)
def test_binary_operations_with_anything_on_either_side(op, other, x, y):
    a, b = Value(x), Value(y)
    left, right = op(a, other(y)), op(other(x), b)
    (left * 3 + right * 3).backward()
    assert left.data == right.data == pytest.approx(op(x, y))
    assert a.grad == slope(lambda x: 3 * op(x, y), x) and b.grad == slope(lambda y: 3 * op(x, y), y)


@pytest.mark.parametrize(("name", "f"), [*UNARY.items(), ("relu", abs)])
@given(x=numbers)
def test_functions(name, f, x):
    a = Value(x)
    y = getattr(a, name)()
    y.backward()
    assert y.data == f(x) and a.grad == slope(f, x)


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (Value.relu, 0, 0),
        (Value.relu, -1, 0),
        (lambda x: x**0, 0, 0),
        (lambda x: x**0.5, 0, math.inf),
        (lambda x: x**3, -2, 12),
        (lambda x: 0**x, 2, 0),
        (lambda x: (y := x + x) + y, 1, 4),
    ],
)
def test_edges(f, x, expected):
    a = Value(x)
    f(a).backward()
    assert a.grad == expected


def test_the_graph_can_be_read_and_a_second_backward_adds_one_gradient():
    a = Value(2, label="a")
    b = a * a
    c = b * 3
    c.backward()
    c.backward()
    assert (a.grad, b.grad, c.grad) == (24, 3, 1)
    assert (b._prev, b._op, a._op, a.label) == ({a}, "*", "", "a")


def test_a_deep_graph_has_no_recursion_and_no_cycles(no_collector):
    y = x = Value(1)
    first = weakref.ref(y := y + 1)
    for _ in range(100_000):
        y = y + 1
    y.backward()
    del y
    assert x.grad == 1 and first() is None and gc.collect() == 0


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: Value("1"), TypeError, "Value.*'1'"),
        (lambda: Value(1) + "1", TypeError, r"\+.*'1'"),
        (lambda: Value(1) / 0, ZeroDivisionError, "1.0 by zero"),
        (lambda: Value(-1).log(), ValueError, "log.*-1"),
        (lambda: Value(-8) ** 0.5, ValueError, r"-8.0 \*\* 0.5"),
        (lambda: Value(1e3).exp(), OverflowError, "exp.*1000"),
        (lambda: MLP(2, [1])([1, 2, 3]), ValueError, "2 inputs, got 3"),
    ],
)
def test_bad_input(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_an_mlp_draws_its_weights_in_order_and_learns_xor():
    random.seed(1)
    draws = [random.uniform(-1, 1) for _ in range(4)]
    random.seed(1)
    model = MLP(2, [8, 1])
    assert [p.data for p in model.parameters()[:6]] == [*draws[:2], 0, *draws[2:], 0]
    examples = [([0, 0], -1), ([0, 1], 1), ([1, 0], 1), ([1, 1], -1)]
    for _ in range(200):
        model.zero_grad()
        loss = sum((model(x) - y) ** 2 for x, y in examples)
        loss.backward()
        for p in model.parameters():
            p.data -= 0.03 * p.grad
    assert loss.data < 0.01
