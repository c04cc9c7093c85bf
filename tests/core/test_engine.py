"""The backward pass: what runs and in which order, what it refuses, and who owns a gradient."""

import math
import weakref

import pytest
from helpers import allocated, close, leaf

import minigrad as mg
from minigrad.autograd import grad
from minigrad.core.engine import BackwardPass, Node, tick


class Step(Node):
    """A node that passes its gradient on to every edge."""

    def __init__(self, *edges):
        self.born, self.edges = tick(), edges

    def vjp(self, grad, backward):
        return [grad] * len(self.edges)


def spy(x, backward):
    """A copy of `x`, whose gradient goes through `backward(g)`."""
    methods = {"forward": lambda ctx, x: x.clone(), "backward": lambda ctx, g: backward(g)}
    return type("Spy", (mg.autograd.Function,), methods).apply(x)


def test_the_engine_adds_up_every_path_of_plain_numbers():
    x = Step()
    twice = Step(x, None, x)
    assert BackwardPass([Step(twice, twice, x)], [x, twice]).run([1.5]) == {x: 7.5, twice: 3.0}


def test_the_youngest_node_runs_first_but_a_leaf_never_waits(device):
    a, b, order = leaf(1), leaf(2), []
    tensors = {"a": a, "b": b, "old": (old := a * 2), "young": (young := b * 3)}
    for name, x in tensors.items():
        x.register_hook(lambda g, name=name: order.append(name))
    (old + young).backward()
    assert order == ["young", "b", "old", "a"]


def test_a_long_chain_needs_no_recursion():
    y = x = mg.ones((), device="numpy", requires_grad=True)
    for _ in range(2000):
        y = y + x
    y.backward()
    assert x.grad.item() == 2001


def test_grad_runs_only_what_lies_between_outputs_and_inputs(device):
    x, ran = leaf([2]), []
    middle = spy(x, ran.append)
    aside = spy(leaf([3]), ran.append)
    close(grad(middle * aside, middle)[0], [3])
    assert not ran and x.grad is None


def test_grad_goes_on_through_one_input_to_another(device):
    x = leaf([2])
    square = x * x
    by_square, by_x = grad(square * leaf([3]), [square, x])
    assert (by_square.item(), by_x.item()) == (3, 12)


def test_one_output_may_depend_on_another(device):
    x = leaf(2)
    square = x * x
    assert grad([square, square * 3, square], x)[0].item() == 20


def test_a_branch_without_a_gradient_does_not_hold_up_the_others(device):
    x, cut_off = leaf(2), leaf(1)
    y = x * 3
    (spy(y * cut_off, lambda g: None) + y).backward()
    assert x.grad.item() == 3 and cut_off.grad is None


@pytest.mark.parametrize(
    ("run", "error", "message"),
    [
        (lambda x: x.detach().sum().backward(), RuntimeError, "does not require grad"),
        (lambda x: grad([x.sum(), mg.ones(())], x), RuntimeError, "does not require grad"),
        (lambda x: (x * 2).backward(), RuntimeError, "not a scalar"),
        (lambda x: (x * 2).backward(mg.ones(3, 2)), RuntimeError, "got a gradient of shape"),
        (lambda x: (x * 2).backward([1, 1]), TypeError, "must be a Tensor"),
    ],
)
def test_a_bad_start_is_refused(run, error, message, device):
    x = leaf([1, 2])
    with pytest.raises(error, match=message):
        run(x)
    assert x.grad is None


def test_a_seed_takes_the_dtype_of_the_output(device):
    x = leaf([1, 2])
    (x * 2).backward(mg.tensor([3, 4]))
    close(x.grad, [6, 8])


def test_a_second_pass_needs_retain_graph_and_a_refused_one_changes_nothing(device):
    x, other = leaf(3), leaf(1)
    loss = x * x + other
    loss.backward(retain_graph=True)
    loss.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        loss.backward()
    assert (x.grad.item(), other.grad.item()) == (12, 2)


def test_grad_refuses_before_any_hook_runs_but_only_for_nodes_it_must_pass(device):
    x, seen = leaf(1), []
    spoilt = (x * leaf(2)).exp()
    spoilt.detach().zero_()
    y = spoilt * 2
    y.register_hook(seen.append)
    with pytest.raises(RuntimeError, match="inplace"):
        grad(y, x)
    assert not seen
    assert grad(y, spoilt)[0].item() == 2


def test_a_node_is_checked_even_if_only_one_of_its_inputs_is_wanted(device):
    x, w, seen = leaf(1), leaf(2), []
    y = x * w + 1
    y.register_hook(seen.append)
    w.detach().zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        grad(y, x)
    assert not seen


def test_a_gradient_is_dropped_before_the_callbacks_of_its_node():
    gradients, alive = weakref.WeakSet(), []

    class Making(Step):
        def vjp(self, grad, backward):
            gradients.add(made := Making())  # any object will do
            backward.callbacks.append(lambda: alive.append(len(gradients)))
            return [made] * len(self.edges)

    BackwardPass([Making(Making(Making()))]).run([1.0])
    assert alive == [1, 1, 0]


def test_a_hook_on_several_tensors_runs_once_their_grads_are_updated(device):
    a, b, seen = leaf(1), leaf(1), []
    mg.autograd.graph.register_multi_grad_hook([a, b], lambda _: seen.append(a.grad + b.grad))
    (a * 2 + b * 3).backward()
    close(seen, [5])


def test_a_trace_charges_the_seed_to_the_output(device):
    loss = leaf([1, 2]).sum()
    with mg.trace() as trace:
        loss.backward()
    assert (trace.allocations[0].operation, trace.allocations[0].phase) == ("sum", "backward")


# Leaves.


def test_a_leaf_that_was_dropped_or_frozen_gets_nothing(device, no_collector):
    dropped, frozen, kept = leaf(1), leaf(2), leaf(3)
    loss, weak = dropped + frozen + kept, weakref.ref(dropped)
    del dropped
    frozen.requires_grad = False
    loss.backward()
    assert weak() is None and frozen.grad is None and kept.grad.item() == 1


def test_a_leaf_whose_data_has_another_shape_now_is_refused(device):
    x = leaf([1, 2])
    loss = x.sum()
    x.data = mg.ones(3)
    with pytest.raises(RuntimeError, match="got a gradient of shape"):
        loss.backward()


def test_a_leaf_accumulates_in_place_and_then_calls_its_hooks(device):
    x, seen = leaf(1), []
    x.register_post_accumulate_grad_hook(lambda x: seen.append(x.grad.item()))
    (x * 2).backward()
    first = x.grad
    (x * 3).backward()
    assert seen == [2, 5] and x.grad is first


# Who owns a gradient.


def test_the_seed_is_neither_added_into_nor_kept(device):
    x, y, seed = leaf([1, 2]), leaf([1, 2]), mg.ones(2)
    x.clone().backward(seed)
    x.grad.zero_()
    close(seed, [1, 1])
    (y * 2 + y).backward(seed)
    close(seed, [1, 1])
    close(y.grad, [3, 3])


def test_two_inputs_that_are_given_one_gradient_each_get_their_own(device):
    a, b = leaf([1, 2]), leaf([3, 4])
    ((a * 5 + (a + b)) * 2).sum().backward()
    close(a.grad, [12, 12])
    a.grad.zero_()
    close(b.grad, [2, 2])


def test_a_gradient_that_grad_returns_is_not_added_into(device):
    x = leaf([1])
    earlier, copy = x * 5, x.clone()
    by_copy, by_x = grad(earlier + copy * 2, [copy, x])
    assert (by_copy.item(), by_x.item()) == (2, 7)


@pytest.mark.parametrize(
    "use",
    [lambda x: x.sum(), lambda x: x.T, lambda x: mg.cat([x, mg.ones(500, 2)])],
    ids=["repeated", "transposed", "part of a larger one"],
)
def test_a_leafs_gradient_is_dense_and_holds_no_more_than_itself(use, device):
    x = leaf([[1, 2], [3, 4]])
    before = allocated()
    (use(x) * 2).sum().backward()
    close(x.grad, [[2, 2], [2, 2]])
    assert x.grad.is_contiguous() and allocated() - before <= 64


@pytest.mark.parametrize("owned_comes_first", [False, True])
def test_a_gradient_that_nobody_shares_is_added_into_and_kept(owned_comes_first, device):
    x, seed = leaf([1, 2]), mg.ones(2)
    y = x.clone() + x * 2 if owned_comes_first else x * 2 + x.clone()
    before = mg.memory.stats().allocations
    y.backward(seed)
    assert mg.memory.stats().allocations == before + 1  # for 2 * seed
    close(x.grad, [3, 3])


def test_sums_of_gradients_stay_in_the_graph_under_create_graph(device):
    x = leaf(2)
    (first,) = grad(x * x * x, x, create_graph=True)
    assert (first.item(), grad(first, x)[0].item()) == (12, 12)
    assert not grad(x * x, x)[0].requires_grad


def test_a_grad_that_was_once_a_seed_still_adds_in_place(device):
    w, flat = leaf([1, 1]), mg.zeros(4)
    w.grad = flat[:2]
    grad(w * w, w, w.grad)
    w.sum().backward()
    assert flat.tolist() == [1, 1, 0, 0]


def test_a_grad_may_be_the_seed_of_the_pass_that_adds_to_it(device):
    late, w, flat = leaf([1, 1]), leaf([1, 1]), mg.ones(4)
    w.grad = flat[:2]
    (late.unbind()[0] * 1 + w).backward(w.grad)
    assert flat.tolist() == [2, 2, 1, 1] and late.grad.tolist() == [2, 0]


def test_an_expanded_grad_is_not_written_to(device):
    w, one = leaf([1, 2]), mg.ones(1)
    w.grad = one.expand(2)
    (w * w).sum().backward()
    assert w.grad.tolist() == [3, 5] and one.item() == 1


@pytest.mark.usefixtures("no_collector", "no_holes")
def test_a_second_backward_after_running_out_of_memory_works_or_says_why(device):
    outcomes = set()
    for room in range(0, 1 << 20, 1 << 17):
        x, w = (mg.ones(256, 256, requires_grad=True) for _ in range(2))
        loss = (x @ w / 256).sin().sum()
        mg.memory.empty_cache()
        mg.memory.set_limit(mg.memory.stats().reserved + room)
        try:
            grad(loss, [x, w])
            continue
        except mg.memory.OutOfMemoryError:
            mg.memory.set_limit(None)
        try:
            close(grad(loss, x)[0].mean(), math.cos(1))
            outcomes.add("works")
        except RuntimeError as error:
            assert "even one that failed" in str(error)
            outcomes.add("says why")
    assert outcomes


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: mg.nn.Conv2d(1, 1, 4, 2, 1)(x),
        lambda x: x.mT * 2,
        lambda x: mg.cat([x, x], 3),
        lambda x: x,
    ],
    ids=["conv", "transposed", "cat", "identity"],
)
def test_the_gradient_of_a_contiguous_tensor_is_contiguous(function, create_graph):
    x = mg.ones(2, 1, 4, 4, requires_grad=True)
    (g,) = grad(function(x).sum(), x, create_graph=create_graph)
    assert g.view(2, -1).shape == (2, 16)
