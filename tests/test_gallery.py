"""Classic bugs. For each, the tool that docs/debugging.md gives names the cause and the line."""

import inspect
import re
import warnings

import pytest
from helpers import leaf

import minigrad as mg
from minigrad import nn, testing
from minigrad.autograd import Function, GradcheckError, detect_anomaly
from minigrad.nn import functional as F

WRONG = (AssertionError, GradcheckError)


def bug():
    """The line of the calling test that is marked with `# bug`."""
    lines, first = inspect.getsourcelines(inspect.currentframe().f_back)
    return f"test_gallery.py:{first + next(i for i, x in enumerate(lines) if '# bug' in x)}"


def function(forward, backward):
    """A Function from `forward(*xs)` and `backward(g, *xs)`."""

    def saving(ctx, *xs):
        ctx.save_for_backward(*xs)
        return forward(*xs)

    methods = {"forward": saving, "backward": lambda ctx, g: backward(g, *ctx.saved_tensors)}
    return type("Mine", (Function,), {k: staticmethod(f) for k, f in methods.items()}).apply


def doubling(body, real="float", size=lambda n: n):
    """2 x as a kernel, in both directions."""
    kernel = mg.Kernel(
        f"kernel void twice(global {real} *y, global const {real} *x, int n)"
        f"{{ int i = get_global_id(0); {body} }}"
    )

    def run(x, *_):
        kernel(y := mg.zeros_like(x), x.contiguous(), x.numel(), size=size(x.numel()))
        return y

    return function(run, run)


def ending(trace):
    return str(trace).partition("still live at its end:")[2]


# detect_anomaly


@pytest.mark.parametrize("clears", [False, True])
def test_a_forgotten_zero_grad(clears):
    w = leaf([1, 2])
    optimizer = mg.optim.SGD([w], lr=0.1)
    with warnings.catch_warnings(record=True) as caught, detect_anomaly():
        warnings.simplefilter("always")
        for _ in range(3):
            for _ in range(2):  # adding up two batches is no mistake
                (w * w).sum().backward()  # bug
            optimizer.step()
            if clears:
                optimizer.zero_grad(set_to_none=False)
    assert bool(caught) != clears
    assert all("zero_grad" in str(w.message) and bug() in str(w.message) for w in caught)


def test_zero_over_zero_in_a_normalisation(device):
    x, layer = mg.tensor([[1.0, 5], [2, 5]]), nn.Linear(2, 3)
    with detect_anomaly(), pytest.raises(RuntimeError) as caught:
        z = (x - x.mean(0)) / x.std(0)  # bug
        F.cross_entropy(layer(z), mg.tensor([0, 1])).backward()
    assert re.search(rf"div at \S*{bug()} made a NaN at \[0, 1\] from 0 and 0", str(caught.value))
    assert "cross_entropy" not in str(caught.value)


def test_log_of_zero(device):
    p = leaf([0.5, 0])
    with detect_anomaly(), pytest.raises(RuntimeError) as caught:
        logs = p.log()  # bug
        (-p * logs).sum().backward()
    assert re.search(rf"log at \S*{bug()} made an infinity at \[1\] from 0", str(caught.value))


@pytest.mark.parametrize("inner", [lambda x: x, lambda x: (x * x).sum()])
def test_square_root_at_zero(device, inner):
    x = inner(leaf([0, 0]))
    with detect_anomaly(), pytest.raises(RuntimeError) as caught:
        x.sqrt().sum().backward()  # bug
    assert re.search(rf"gradient of sqrt at \S*{bug()} made an infinity.* 0", str(caught.value))


def test_a_later_use_that_adds_to_an_infinite_gradient_is_not_blamed(device):
    x = leaf([[0, 0]]) * 1
    with detect_anomaly(), pytest.raises(RuntimeError) as caught:
        innocent = x[:, 0] + x @ mg.ones(2, 2)
        (innocent + x.sqrt()).sum().backward()  # bug
    assert re.search(rf"gradient of sqrt at \S*{bug()} made an infinity", str(caught.value))


def test_an_exponential_that_overflows(device):
    x = leaf([1, 100])
    with detect_anomaly(), pytest.raises(RuntimeError) as caught:
        e = x.exp()  # bug
        (e / e.sum())[1].backward()
    assert re.search(rf"exp at \S*{bug()} made an infinity at \[1\] from 100", str(caught.value))


def test_a_nan_that_where_hides_only_in_forward(device):
    x = leaf([4, -1])
    with detect_anomaly():
        mg.where(x > 0, x.detach().sqrt() * 2, x).sum().backward()  # harmless
        x.masked_fill(x < 0, -mg.inf).softmax(0)[0].backward()  # and so is a mask
        with pytest.raises(RuntimeError) as caught:
            mg.where(x > 0, x.sqrt(), x).sum().backward()  # bug
    assert re.search(rf"sqrt at \S*{bug()} made a NaN at \[1\] from -1", str(caught.value))


def test_a_nan_in_the_data(device):
    x = mg.tensor([1, mg.nan])
    with detect_anomaly(), pytest.raises(RuntimeError, match="a tensor came with a NaN in it"):
        (leaf([1, 2]) * x).sum().backward()


def test_overwriting_what_backward_needs(device):
    with detect_anomaly(), pytest.raises(RuntimeError) as caught:
        y = leaf([1, 2]).exp()  # bug
        y.add_(1).sum().backward()
    assert "inplace" in str(caught.value) and bug() in str(caught.value)


# trace


def test_a_kept_loss(device):
    w, losses = leaf([1] * 100), []
    with mg.trace() as t:
        for _ in range(3):
            losses.append(w.tanh().sum())  # bug
            losses[-1].backward()
    assert f"in   3  activation from sum at {bug()}, held by an item of `losses`" in ending(t)
    assert "with its graph" in ending(t) and "tanh" not in ending(t).replace("from tanh", "")


def test_validation_without_no_grad(device):
    w, total = leaf([1] * 100), 0
    with mg.trace() as t:
        for _ in range(3):
            total = total + w.tanh().sum()  # bug
    held = "held by tanh for a backward that has not come (no_grad"
    assert f"in   3  activation from tanh at {bug()}, {held}" in ending(t)


def test_a_kept_view(device):
    w, log = mg.ones(50, 100, requires_grad=True), []
    with mg.trace() as t:
        for _ in range(3):
            y = w.tanh()  # bug
            log.append(y.detach()[0])
            y.sum().backward()
        del y
    held = "held by an item of `log`, a view of 100 of its 5,000 elements"
    assert f"in   3  activation from tanh at {bug()}, {held}" in ending(t)
    assert f"in   2  activation from tanh at {bug()}, {held}" in str(t), "and at the peak"


# check_gradients


@pytest.mark.parametrize(
    "backward, looks",
    [
        (lambda g, x: 2 * x, "a factor `g` missing"),
        (lambda g, x: -2 * x * g, "its sign is wrong"),
        (lambda g, x: x * g, "a constant factor of 0.5"),
        (lambda g, x: 0 * g, "it is zero"),
        (lambda g, x: 2 * x.clamp(max=1) * g, "only for inputs with x > "),
    ],
)
@pytest.mark.parametrize("twin", [None, mg.square])
def test_a_wrong_backward(backward, looks, twin, float64):
    with pytest.raises(WRONG, match=f"gradient of input 0.*{looks}"):
        testing.check_gradients(function(mg.square, backward), twin=twin)


def test_a_wrong_forward():
    with pytest.raises(AssertionError, match="forward is wrong.*factor of 2"):
        testing.check_gradients(function(lambda x: x * 2, lambda g, x: g), twin=mg.clone)


def test_an_unsummed_broadcast(float64):
    add = function(mg.add, lambda g, x, bias: (g, g[0]))
    inputs = testing.st.tuples(testing.arrays((3, 2)), testing.arrays((2,)))
    with pytest.raises(GradcheckError, match="gradient of input 1.*summed over the copies"):
        testing.check_gradients(add, inputs)


def test_a_backward_that_forgets_the_borders(float64):
    inner = function(mg.clone, lambda g, x: F.pad(g[1:-1], (1, 1)))
    with pytest.raises(GradcheckError, match="only at the edges"):
        testing.check_gradients(inner, testing.arrays((6,)))


def test_a_missing_guard_in_a_kernel():
    twice = doubling("y[i] = 2 * x[i];", size=lambda n: -(-n // 64) * 64)
    with pytest.raises(IndexError, match=r"test_gallery.py.*wrote `y\[\d+\]`.*guard"):
        testing.check_gradients(twice, twin=lambda x: 2 * x)
    with detect_anomaly(), pytest.raises(IndexError, match=r"wrote `y\[3\]`"):
        twice(mg.ones(3))


@pytest.mark.parametrize("count", [8, 256])
def test_a_kernel_that_stops_after_one_vector_or_group(count):
    twice = doubling("y[i] = 2 * x[i];", size=lambda n: min(n, count))
    with pytest.raises(AssertionError, match=f"forward is wrong.*first {count} elements"):
        testing.check_gradients(twice, twin=lambda x: 2 * x)


def test_right_kernels_pass_and_a_float_one_is_told_of_twins():
    guarded = "if (i < n) y[i] = 2 * x[i];"
    testing.check_gradients(doubling(guarded, size=lambda n: n + 9), twin=lambda x: 2 * x)
    if mg.device().has_float64:
        testing.check_gradients(doubling(guarded, "double"), examples=5)
        with pytest.raises(TypeError, match="twin="):
            testing.check_gradients(doubling(guarded))


# Printing, and warnings that need no tool


def test_a_learning_rate_that_a_scheduler_has_taken_away():
    optimizer = mg.optim.SGD([leaf([1, 2, 3])], lr=1.0, momentum=0.9)
    scheduler = mg.optim.lr_scheduler.StepLR(optimizer, 2, gamma=0.5)
    for _ in range(6):
        scheduler.step()
    assert "3 numbers in 1 tensors: lr=0.125, momentum=0.9" in repr(optimizer)
    assert repr(scheduler) == "StepLR(step_size=2, gamma=0.5) at epoch 6, lr=[0.125]"


def test_a_target_that_broadcasts():
    with pytest.warns(UserWarning, match=r"broadcast to \(3, 3\)") as caught:
        F.mse_loss(mg.ones(3, 1), mg.ones(3))  # bug
    assert f"{caught[0].filename}:{caught[0].lineno}".endswith(bug())
