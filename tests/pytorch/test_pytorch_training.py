"""Optimizers, batches, files that move both ways, and whole learning curves."""

import pytest

torch = pytest.importorskip("torch")

import numpy as np  # noqa: E402
from side_by_side import (  # noqa: E402
    agree,
    assert_same,
    both_refuse,
    noise,
    plain,
    table,
    with_fixed_weights,
)

import minigrad  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

OPTIMIZERS = [
    "SGD(params, lr=0.1)",
    "SGD(params, 0.1, 0.9)",
    "SGD(params, lr=0.1, weight_decay=0.1)",
    "SGD(params, lr=0.1, momentum=0.8, weight_decay=0.1, nesterov=True)",
    "Adam(params)",
    "Adam(params, lr=0.1, betas=(0.5, 0.9), eps=0.01, weight_decay=0.1)",
    "AdamW(params, lr=0.1)",
    "AdamW(params, lr=0.05, foreach=True, weight_decay=0.5, betas=(0.9, 0.99), eps=1e-8)",
]

STEPS = """
for step in range(6):
    optimizer.zero_grad(set_to_none=step != 3)
    loss = (x * v).tanh().sum() + (s * s if step % 2 else 0) + none.sum()
    loss.backward()
    optimizer.step()
    optimizer.param_groups[0]["lr"] *= 0.8
x.data, v.data, s.data, y.data
"""


@table(OPTIMIZERS)
@pytest.mark.parametrize(
    "params", ["[x, v, s, y, none]", "[{'params': [x, none]}, {'params': [v, s], 'lr': 0.02}]"]
)
def test_optimizer(program, params):
    agree(f"params = {params}; optimizer = T.optim.{program}{STEPS}")


@table("""
    o = T.optim.SGD([x], 0.1); o.step(lambda: (x * y).sum().backward() or 3.0), x.data
    p = nn.Parameter(x.data.T); o = T.optim.Adam([p], 0.1); p.grad = y.data.T; o.step(); x.data
    o = T.optim.SGD([x], T.tensor(0.1)); x.grad = y.data; o.step(); x.data
    o = T.optim.Adam([x], np.float64(0.1)); x.grad = y.data * 0; o.step(); x.data
    o = T.optim.SGD([x], 0.1, 0.9); x.grad = y.data; o.step(); o.step(); o.state_dict()["state"]
""")
def test_optimizer_habits(program):
    agree(program)


@table("""
    SGD([x], 0.1, 0.9)
    SGD([x], 0.1)
    Adam([x], 0.1, weight_decay=0.5)
    AdamW([x], 0.1, weight_decay=0.5)
    RMSprop([x], 0.1)
    Adagrad([x], 0.1)
    Adadelta([x])
""")
def test_a_state_from_an_older_pytorch(program):
    agree(f"""
o = T.optim.{program}; x.grad = y.data; o.step(); old = copy.deepcopy(o.state_dict())
for key in "decoupled_weight_decay amsgrad nesterov maximize foreach fused centered".split():
    old["param_groups"][0].pop(key, None)
old["param_groups"][0]["params"] = [140_001]
entries = old["state"].pop(0, dict(momentum_buffer=None))
old["state"][140_001] = {{k: int(e) if k == "step" else e for k, e in entries.items()}}
o = T.optim.{program}; o.load_state_dict(old); o.step(); o.step(); x.data""")


def test_an_optimizer_of_your_own_gets_back_any_state():
    agree(
        "o = T.optim.Optimizer([x], {}); o.state[x].update(step=T.tensor(2.0), rows=v.data, n=[1])\n"
        "o.load_state_dict(o.state_dict()); o.state[x]"
    )


@table("""
    list(D.DataLoader(pairs, batch_size=2)), len(D.DataLoader(pairs, 2)), pairs[1], len(pairs)
    loader = D.DataLoader(pairs, 2, drop_last=True); list(loader), list(loader), len(loader)
    list(D.DataLoader(pairs)), list(D.DataLoader(pairs, 9)), list(D.DataLoader([], 2))
    list(D.DataLoader(pairs, 2, sampler=[2, 2, 0])), list(D.DataLoader(pairs, 2, collate_fn=len))
    list(D.DataLoader([(t, 1, True, "a") for t in x.data], 2)), list(D.DataLoader(idx, 2))
    list(D.DataLoader([{"a": np.ones(2, "f4"), "b": [np.int64(1), 2]}] * 3, 2))
    sorted(T.cat(list(D.dataloader.DataLoader(range(9), 4, shuffle=True))).tolist())
    many = D.RandomSampler([0], True, 10**10); len(many), next(iter(many)), many.num_samples
    many = D.RandomSampler([5], True, 10**10); next(iter(D.DataLoader([5], 3, sampler=many)))
    np.bincount(list(D.RandomSampler(range(4), num_samples=8))).tolist()
    list(D.DataLoader(pairs, 2, num_workers=0, pin_memory=True))
""")
def test_data(program):
    agree(f"D = T.utils.data; pairs = D.TensorDataset(x.data, idx); {program}")


@table("""
    T.optim.SGD([], 0.1)
    T.optim.SGD(x, 0.1)
    T.optim.SGD([x * 2], 0.1)
    T.optim.SGD([x], -1)
    T.optim.SGD([{"params": [x], "lr": 1}], -1)
    T.optim.SGD([{"params": {x, y}}])
    T.optim.SGD([x], foreach=True, fused=True)
    T.optim.Adadelta([x], rho=1.1)
    T.optim.Adam([x], betas=(0.9, T.tensor(0.9)))
    T.optim.SGD([x], 0.1, nesterov=True)
    T.optim.Adam([x], betas=(1.0, 0.9))
    T.optim.Adam([{"params": [x]}, {"params": [x]}])
    T.optim.Adam([x]).load_state_dict(T.optim.Adam([x, y]).state_dict())
    T.utils.data.DataLoader(idx, batch_size=0)
    T.utils.data.DataLoader(idx, shuffle=True, sampler=[0])
    T.utils.data.RandomSampler(idx, num_samples=0)
    list(T.utils.data.DataLoader([v, x], 2))
""")
def test_refused(program):
    both_refuse(program)


def classifier(lib):
    nn = lib.nn
    return nn.Sequential(
        nn.Conv2d(1, 2, 3, bias=False), nn.Flatten(), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3)
    )


def train(lib, model, optimizer):
    images, labels, losses = lib.tensor(noise(6, 1, 4, 4)), lib.arange(6) % 3, []
    for _ in range(3):
        optimizer.zero_grad()
        loss = lib.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses + [plain(lib, model.eval()(images))]


def carried(state, source, target):
    """An optimizer's state with its tensors made again in the other library."""
    if isinstance(state, dict):
        return {key: carried(item, source, target) for key, item in state.items()}
    return target.tensor(state.numpy()) if isinstance(state, source.Tensor) else state


@table(OPTIMIZERS[1::2])
@pytest.mark.parametrize("source, target", [(minigrad, torch), (torch, minigrad)])
def test_a_run_continues_in_the_other_library(program, source, target, tmp_path):
    files = pytest.importorskip("safetensors.torch")
    save = {minigrad: minigrad.save, torch: files.save_file}
    load = {minigrad: minigrad.load, torch: files.load_file}
    first, second = with_fixed_weights(source, classifier(source)), classifier(target)
    old = eval(f"optim.{program}", {"optim": source.optim, "params": first.parameters()})
    new = eval(f"optim.{program}", {"optim": target.optim, "params": second.parameters()})
    train(source, first, old)

    save[source](first.state_dict(), tmp_path / "model")
    second.load_state_dict(load[target](tmp_path / "model"))
    state = carried(old.state_dict(), source, minigrad)
    minigrad.save(state, tmp_path / "optimizer")
    new.load_state_dict(carried(minigrad.load(tmp_path / "optimizer"), minigrad, target))

    assert_same(train(target, second, new), train(source, first.train(), old), atol=2e-5)


def test_every_dtype_and_layout_survives_a_file(tmp_path):
    files = pytest.importorskip("safetensors.torch")
    kinds = ["?", "i4", "i8", "f4", *["f8"] * minigrad.device().has_float64]
    arrays = {kind: (3 * noise(2, 3)).astype(kind) for kind in kinds}
    arrays |= {"number": noise(), "empty": noise(0, 2)}
    minigrad.save({k: minigrad.tensor(a).T for k, a in arrays.items()}, tmp_path / "ours")
    files.save_file({k: torch.tensor(a) for k, a in arrays.items()}, tmp_path / "theirs")
    there, here = files.load_file(tmp_path / "ours"), minigrad.load(tmp_path / "theirs")
    for key, array in arrays.items():
        np.testing.assert_array_equal(there[key].numpy(), array.T, strict=True)
        np.testing.assert_array_equal(here[key].numpy(), array, strict=True)


LANGUAGE_MODEL = """
def recurrent(h):
    states = [parts.cell(h[:, 0])]
    for t in range(1, 6):
        states.append(parts.cell(h[:, t], states[-1]))
    return T.stack(states, 1)

def attend(scores, h):
    return F.softmax(scores.masked_fill(T.ones(6, 6).tril() == 0, -inf), -1) @ h

def bag_of_words(h):
    return h + attend(T.zeros(6, 6), h)

def transformer(h):
    split = parts.qkv(parts.norm(h)).split(8, 2)
    q, k, values = [each.view(4, 6, 2, 4).transpose(1, 2) for each in split]
    return h + attend(q @ k.mT / 2, values).transpose(1, 2).contiguous().view(4, 6, 8)

parts = fixed(nn.ModuleDict(dict(
    token=nn.Embedding(5, 8), place=nn.Embedding(6, 8), cell=nn.GRUCell(8, 8),
    norm=nn.LayerNorm(8), qkv=nn.Linear(8, 24, bias=False), head=nn.Linear(8, 5),
)))
text = (T.arange(28).view(4, 7) ** 2 // 3) % 5
optimizer, losses = T.optim.AdamW(parts.parameters(), lr=0.03, eps=1e-6), []
for _ in range(25):
    h = mix(parts.token(text[:, :-1]) + parts.place(T.arange(6)))
    loss = F.cross_entropy(parts.head(F.gelu(h)).view(-1, 5), text[:, 1:].reshape(-1))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())
assert losses[-1] < 0.6 * losses[0]
losses
"""


@pytest.mark.parametrize("mix", ["recurrent", "bag_of_words", "transformer"])
def test_a_language_model_learns_the_same_curve(mix):
    agree(LANGUAGE_MODEL.replace("mix(", f"{mix}("), rtol=1e-4)
