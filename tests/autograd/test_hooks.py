"""Accumulating into `grad`, and the hooks that watch it."""

import pytest
from helpers import allocated, close, leaf

import minigrad as mg
from minigrad.autograd.graph import register_multi_grad_hook


def test_no_two_gradients_share_memory(device):
    a, b, seed = leaf([1, 2]), leaf([3, 4]), mg.ones(2)
    (a + b).backward(seed)
    a.grad *= 5
    (a + b).backward(seed)
    assert (a.grad.tolist(), b.grad.tolist(), seed.tolist()) == ([6, 6], [2, 2], [1, 1])


def test_a_gradient_that_a_hook_kept_is_never_written_to(device):
    x, kept = leaf([1]), []
    x.register_hook(kept.append)
    for _ in range(3):
        (x * 2 + x * 3 + x * 4).backward()
    assert [g.item() for g in kept] == [9, 9, 9] and x.grad.item() == 27


def test_stepping_inside_backward_disturbs_no_other_gradient(device):
    early, x = leaf([1]), leaf([0])
    early.register_post_accumulate_grad_hook(lambda p: p.grad.zero_())
    ((x.exp() + early) * 3).backward()
    assert early.grad.item() == 0 and x.grad.item() == 3


def test_hooks_replace_in_order_and_can_be_removed(device):
    x = leaf([1])
    y = x * 1
    y.retain_grad()
    first = y.register_hook(lambda g: g + 1)
    y.register_hook(lambda g: g * 10)
    y.backward(retain_graph=True)
    assert x.grad.item() == y.grad.item() == 20
    first.remove(), first.remove()
    y.backward()
    assert x.grad.item() == y.grad.item() == 30


def test_a_multi_grad_hook_fires_once_a_pass_after_accumulation(device):
    a, b, unused, calls = leaf([2]), leaf([3]), leaf([1]), []
    handle = register_multi_grad_hook(
        [a, b, unused],
        lambda grads: calls.append([g and g.item() for g in (*grads, a.grad, b.grad)]),
    )
    (a * b).backward()
    (a * 5).backward()
    handle.remove()
    (a * b).backward()
    assert calls == [[3, 2, None, 3, 2], [5, None, None, 8, 2]]


def fail(*args):
    raise KeyError("from the user's code")


@pytest.mark.parametrize(
    ("register", "error"),
    [
        (lambda x, y: y.register_hook(fail), KeyError),
        (lambda x, y: x.register_post_accumulate_grad_hook(fail), KeyError),
        (lambda x, y: register_multi_grad_hook([x, y], fail), KeyError),
        (lambda x, y: y.register_hook(lambda g: g.mul_(2)), RuntimeError),
        (lambda x, y: y.register_hook(lambda g: g[:1]), RuntimeError),
    ],
)
def test_a_failing_hook_leaves_the_library_usable_and_leaks_nothing(register, error, no_collector):
    before, x = allocated(), leaf([1, 2])
    y = x.exp()
    handle = register(x, y)
    with pytest.raises(error):
        (y * y).sum().backward()
    handle.remove()
    x.grad = None
    (x * x).sum().backward()
    close(x.grad, [2, 4])
    register(x, y)
    del x, y, handle
    assert allocated() == before and mg.is_grad_enabled()


def test_unused_inputs():
    x, unused = leaf([1]), leaf([1])
    with pytest.raises(RuntimeError, match="input 1.*allow_unused"):
        mg.autograd.grad(x * 2, [x, unused])
    assert mg.autograd.grad(x * 2, [x, unused], allow_unused=True)[1] is None


def test_no_grad_in_all_its_forms():
    x = leaf([1])

    def steps():
        yield x * 2

    decorated = [d(lambda: x * 2) for d in (mg.no_grad, mg.no_grad(), mg.inference_mode())]
    assert not any(f().requires_grad for f in decorated)
    assert not next(mg.no_grad()(steps)()).requires_grad
    with mg.no_grad(), mg.enable_grad():
        assert (x * 2).requires_grad


def test_anomalies_point_to_the_forward_line(device):
    x = leaf([0])
    with mg.autograd.detect_anomaly():
        culprit = lambda: x.sqrt() * 0  # noqa: E731
        line = f"test_hooks.py:{culprit.__code__.co_firstlineno}"
        with pytest.raises(RuntimeError, match=f"sqrt gave a NaN.*{line}"):
            culprit().backward()
        y = culprit()
        y.grad_fn.edges[0].array("out").write(0)
        with pytest.raises(RuntimeError, match=f"sqrt.*inplace.*{line}"):
            y.backward()


def test_a_generator_under_no_grad_can_be_sent_to_thrown_into_and_closed():
    seen = []

    @mg.no_grad()
    def echo():
        try:
            yield (yield)
        except KeyError:
            yield "caught"
        finally:
            seen.append(mg.is_grad_enabled())
        return "done"

    running = echo()
    assert [next(running), running.send(5), running.throw(KeyError())] == [None, 5, "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(running)
    next(running := echo())
    running.close()
    assert seen == [False, False] and mg.is_grad_enabled()
