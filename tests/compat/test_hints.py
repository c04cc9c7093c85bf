"""What could change a result is carried out, or refused."""

import math

import pytest

import minigrad.torch


@pytest.fixture(params=["minigrad.torch", "torch"])
def T(request):
    return pytest.importorskip(request.param)


def scaled_steps(T, scaler, inputs):
    w = T.ones(2, requires_grad=True)
    optimizer, scales = T.optim.SGD([w], 0.125), []
    for x in inputs:
        optimizer.zero_grad()
        scaler.scale((w * T.tensor([1.0, x])).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    return w.tolist(), scales


def test_the_scaler_skips_a_step_that_overflows(T):
    scaler = T.amp.GradScaler("cpu", init_scale=8.0, growth_interval=2)
    inputs = [math.inf, 1, math.nan, 1, 1, 1e38, 1]
    assert scaled_steps(T, scaler, inputs) == ([0.5, 0.5], [4, 4, 2, 2, 4, 2, 2])
    resumed = T.amp.GradScaler("cpu")
    resumed.load_state_dict(scaler.state_dict())
    assert scaled_steps(T, resumed, [1])[1] == [4]


def test_gradients_are_scaled_until_they_are_unscaled(T):
    w = T.ones((), requires_grad=True)
    optimizer, scaler = T.optim.SGD([w], 1.0), T.amp.GradScaler("cpu", init_scale=8.0)
    scaler.scale(w * 3).backward()
    assert w.grad == 24
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="unscale_"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    assert w == -2


def test_a_scaler_for_cuda_does_nothing():
    T = minigrad.torch
    for scaler in (T.amp.GradScaler(), T.cuda.amp.GradScaler(4.0)):
        assert scaled_steps(T, scaler, [math.inf]) == ([0.875, -math.inf], [1])


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_scripted_module_shares_weights_but_not_its_mode(T):
    model = T.nn.Sequential(T.nn.Linear(1, 1), T.nn.Dropout(1.0)).eval()
    scripted = T.jit.script(model)
    model.train()
    T.nn.init.constant_(model[0].bias, 3)
    assert scripted(T.zeros(1)) == 3 and model(T.zeros(1)) == 0


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_traced_module_keeps_its_mode_and_is_saved(T, tmp_path):
    model = T.nn.Sequential(T.nn.Linear(2, 1), T.nn.Dropout(1.0)).eval()
    traced = T.jit.trace(model, T.ones(1, 2))
    x = T.randn(3, 2)
    expected = model(x)
    model.train()
    assert list(traced.state_dict()) == list(model.state_dict())
    for each in traced.train(), T.jit.script(model).eval():
        each.save(str(tmp_path / "model.pt"))
        assert each(x).equal(expected) and T.jit.load(tmp_path / "model.pt")(x).equal(expected)


def test_a_trace_refuses_to_take_another_path():
    def total(rows):
        result = 0
        for i in range(len(rows)):
            result = result + rows[i]
        return result

    T = minigrad.torch
    traced = T.jit.trace(total, T.ones(2, 3))
    assert traced(T.ones(2, 1)).tolist() == [2]
    with pytest.raises(NotImplementedError, match="another path"):
        traced(T.ones(3, 3))
    with pytest.raises(NotImplementedError, match="reads a tensor's values"):
        T.jit.trace(lambda x: x if x.sum() > 0 else -x, T.ones(1))


def test_trace_and_autocast_are_refused_where_they_would_act():
    T = minigrad.torch
    with pytest.raises(NotImplementedError, match="jit.trace"):
        T.jit.trace(T.nn.Dropout(), T.ones(1))
    with pytest.raises(NotImplementedError, match="enabled=False"), T.autocast("cpu"):
        pass
    with T.autocast("cuda", T.float16), T.autocast("cpu", enabled=False), T.cuda.amp.autocast():
        assert (T.ones(1, 1) @ T.ones(1, 1)).dtype is T.float32
