"""Files that PyTorch wrote, read by minigrad, and the reverse. Also copies, which are alike."""

import copy
import inspect
import io
import pickle
import runpy
import tracemalloc
from collections import Counter

import pytest

torch = pytest.importorskip("torch")

import numpy as np  # noqa: E402
from helpers import ROOT, close  # noqa: E402

import minigrad  # noqa: E402
from minigrad.tools.files import pytorch_objects  # noqa: E402
from minigrad.torch.files import save  # noqa: E402

DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64
float16 bfloat16 float32 float64"""


def saved(obj, **options):
    torch.save(obj, file := io.BytesIO(), **options)
    file.seek(0)
    return file


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_dtype_and_layout(dtype, is_zip):
    x = (torch.arange(24.0) * 1.37).view(2, 3, 4).to(getattr(torch, dtype))
    views = [x, x.permute(2, 0, 1), x[1, ::2, 1:], x[1, 2, 3], x[:, :0], x[:, :1].expand(2, 5, 4)]
    file = saved(views, _use_new_zipfile_serialization=is_zip)
    for ours, theirs in zip(minigrad.load(file, "numpy"), views, strict=True):
        assert ours.shape == theirs.shape and ours.tolist() == theirs.tolist()
        assert ours.dtype.is_floating_point == theirs.dtype.is_floating_point


def test_bfloat16_in_a_safetensors_file():
    files = pytest.importorskip("safetensors.torch")
    x = torch.randn(3, 2).bfloat16()
    assert minigrad.load(io.BytesIO(files.save({"x": x})))["x"].tolist() == x.tolist()


def test_a_checkpoint_resumes(tmp_path, device):
    def step(T, model, optimizer):
        optimizer.zero_grad()
        loss = (model(T.arange(6.0).view(2, 3)) ** 2).mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    theirs, ours = torch.nn.Linear(3, 2), minigrad.nn.Linear(3, 2)
    old, new = torch.optim.Adam(theirs.parameters(), 0.1), minigrad.optim.Adam(ours.parameters())
    step(torch, theirs, old)
    torch.save({"model": theirs.state_dict(), "optimizer": old.state_dict()}, tmp_path / "é.pt")
    loaded = minigrad.load(tmp_path / "é.pt")
    ours.load_state_dict(loaded["model"])
    new.load_state_dict(loaded["optimizer"])
    for _ in range(3):
        assert step(minigrad, ours, new) == pytest.approx(step(torch, theirs, old), rel=1e-3)


def test_plain_data():
    plain = [Counter([3, 3]), b"", set(), -(2**40), 1e-3, "", (), {n: [n] for n in range(2500)}]
    assert minigrad.load(saved(plain)) == plain
    named = [torch.device("cuda", 1), torch.float16, torch.int64]
    assert minigrad.load(saved(named)) == ["cuda", minigrad.float16, minigrad.int64]


def test_requires_grad_and_parameters_are_kept():
    frozen = torch.nn.Parameter(torch.ones(1), requires_grad=False)
    frozen.note = "kept"
    x, parameter = minigrad.load(saved([torch.ones(1, requires_grad=True), frozen]))
    assert x.requires_grad and type(parameter) is minigrad.nn.Parameter
    assert not parameter.requires_grad and parameter.note == "kept"


def test_the_rows_of_a_data_set_load_as_pairs():
    x, y = torch.randn(2000, 500), torch.arange(2000)
    pairs = minigrad.load(saved(list(zip(x, y))), "numpy")
    assert pairs[-1][0].tolist() == x[-1].tolist() and pairs[-1][1].item() == 1999


def test_the_host_holds_about_one_tensor():
    size = 2**21
    file = saved([torch.ones(size // 4) for _ in range(8)])
    tracemalloc.start()
    minigrad.load(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * size


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: saved(torch.nn.Linear(1, 1)), "Linear.*state_dict"),
        (lambda: saved(torch.ones(1, dtype=torch.complex64)), "ComplexFloatStorage"),
        (lambda: saved(torch.ones(1).to(torch.float8_e5m2)), "float8_e5m2"),
        (lambda: saved(torch.eye(2).to_sparse()), "sparse"),
        (lambda: saved(torch._neg_view(torch.ones(1))), "flag"),
        (lambda: saved(torch.ones(1).untyped_storage()), "bare storage"),
        (lambda: saved(np.array([None])), "NumPy values"),
        (lambda: saved(torch.ones(1), pickle_protocol=4), "pickle_protocol=2"),
    ],
)
def test_anything_else_is_refused_by_name(make, cause):
    with pytest.raises(RuntimeError, match=cause):
        minigrad.load(make())


@pytest.mark.parametrize("mmap", [False, True])
def test_pytorch_reads_our_archive(tmp_path, mmap):
    def checkpoint(T):
        base = T.arange(6.0).view(2, 3)
        noted = T.ones(1, requires_grad=True)
        noted.note = "kept"
        tensors = [base, base.T, base[1, 1:], base[:0], base[0, 0], base > 1, base.int()]
        tensors += [noted, T.nn.Parameter(base.long(), False), T.nn.Parameter(base * 2)]
        return {"tensors": tensors, "plain": [T.Size([2]), T.float64, base.device, {1: "é"}]}

    save(checkpoint(minigrad), tmp_path / "run.pt")
    loaded = torch.load(tmp_path / "run.pt", mmap=mmap)
    assert repr(loaded) == repr(checkpoint(torch)) and loaded["tensors"][7].note == "kept"
    assert all(x.untyped_storage().data_ptr() % 64 == 0 for x in loaded["tensors"])
    loaded["tensors"][0] += 1
    assert loaded["tensors"][2].tolist() == [5, 6]


def test_an_archive_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        file = saved(torch.arange(3))
    finally:
        torch.serialization.set_crc32_options(True)
    assert minigrad.load(file).tolist() == [0, 1, 2]


def trusted(obj, **options):
    return minigrad.load(saved(obj, **options), weights_only=False)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("is_zip", [True, False])
def test_a_trusted_file(is_zip, protocol):
    obj = {"w": torch.arange(3), "best": np.mean([0.5, 1]), "seen": range(3), "f": torch.tanh}
    loaded = trusted(obj, _use_new_zipfile_serialization=is_zip, pickle_protocol=protocol)
    assert loaded.pop("w").tolist() == [0, 1, 2]
    assert loaded == {"best": 0.75, "seen": range(3), "f": minigrad.tanh}


def test_a_truncated_file_from_before_1_6():
    data = saved([torch.ones(2), torch.arange(2)], _use_new_zipfile_serialization=False).read()
    for length in range(len(data)):
        with pytest.raises(RuntimeError, match="cannot read"):
            minigrad.load(io.BytesIO(data[:length]), "numpy")


LAYERS = runpy.run_path(str(ROOT / "tests/fixtures/make_released.py"))["LAYERS"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LAYERS)
def test_a_whole_layer(name):
    def first(result):
        return result[0] if isinstance(result, tuple) else result

    arguments, *shapes = LAYERS[name]
    theirs = getattr(torch.nn, name)(*arguments)
    ours = minigrad.load(saved(theirs), "numpy", weights_only=False)
    inputs = [torch.randn(shape) for shape in shapes]
    result = ours(*(minigrad.tensor(x.numpy(), device="numpy") for x in inputs))
    close(first(result), first(theirs(*inputs)).detach(), 1e-3, 1e-3)
    assert list(ours.state_dict()) == list(theirs.state_dict()) and name in repr(ours)


def doubled(module, inputs, output):
    return 2 * output


def define_net(T):
    """The same class under one library or the other, as when a script is run with each."""
    global Net

    class Net(T.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = T.nn.Sequential(T.nn.Embedding(3, 2), T.nn.ReLU(), T.nn.Linear(2, 3))
            self.layers[2].weight = self.layers[0].weight
            self.layers[1].register_forward_hook(doubled)
            self.gains = T.nn.ParameterList([T.ones(1)])
            self.heads = T.nn.ModuleDict({"a": T.nn.Dropout()})
            self.register_buffer("shift", T.ones(3), persistent=False)

        def forward(self, x):
            return self.heads["a"](self.layers(x) * self.gains[0] + self.shift)


@pytest.mark.filterwarnings("ignore:Couldn't retrieve source")
@pytest.mark.parametrize("is_zip", [True, False])
def test_a_whole_model_and_its_optimizer_train_on(is_zip):
    def step(T, model, optimizer):
        optimizer.zero_grad()
        loss = (model(T.arange(3)) ** 2).mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    define_net(torch)
    model = Net().eval()
    theirs = model, torch.optim.Adam(model.parameters(), 0.1)
    step(torch, *theirs)
    file = saved(theirs, _use_new_zipfile_serialization=is_zip)
    define_net(minigrad)
    ours = minigrad.load(file, weights_only=False)
    assert list(ours[0].state_dict()) == list(model.state_dict())
    for _ in range(3):
        assert step(minigrad, *ours) == pytest.approx(step(torch, *theirs), rel=1e-3)


def test_a_whole_loader_and_scheduler():
    data = torch.utils.data
    loader = trusted(data.DataLoader(data.TensorDataset(torch.arange(3)), 2, shuffle=True))
    assert sorted(n for (batch,) in loader for n in batch.tolist()) == [0, 1, 2]
    assert len(loader) == 2 and trusted(torch.arange(3).max(0)).indices.item() == 2
    optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)], 1.0)
    scheduler = trusted(torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5))
    scheduler.step()
    assert scheduler.optimizer.param_groups[0]["lr"] == 0.5


def test_what_we_lack_in_a_whole_model_is_refused():
    hooked = torch.nn.Tanh()
    hooked.register_full_backward_hook(doubled)
    refused = {
        "no setting scale_grad_by_freq": torch.nn.Embedding(2, 2, scale_grad_by_freq=True),
        "Conv3d, which minigrad does not have": torch.nn.Conv3d(1, 1, 1),
        "_backward_hooks": hooked,
    }
    for cause, module in refused.items():
        with pytest.raises(RuntimeError, match=cause):
            trusted(module)


def test_every_setting_that_our_layers_lack_is_checked():
    harmless = {"self", "args", "kwargs", "device", "dtype", "inplace", "sparse", "mask_check"}
    only_with_a_checked_one = {"momentum", "norm_type"}
    seen_in_other_attributes = {"size_average", "reduce", "kdim", "vdim", "add_bias_kv", "bias"}
    seen_in_other_attributes |= {"_freeze", "_weight", "max_value", "min_value"}
    lacking = {}
    layers = set(minigrad.nn.__all__) & set(torch.nn.modules.__all__)
    for name in layers - {"Transformer"}:  # which hands its settings to its layers
        theirs = inspect.signature(getattr(torch.nn, name).__init__).parameters
        ours = inspect.signature(getattr(minigrad.nn, name).__init__).parameters
        lacking[name] = {*theirs} - {*ours, *pytorch_objects.NEUTRAL}
        lacking[name] -= harmless | only_with_a_checked_one | seen_in_other_attributes
    assert not {name: settings for name, settings in lacking.items() if settings}


@pytest.mark.parametrize(
    "make", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies(make):
    def facts(T):
        found = []
        for x in (T.ones(2, requires_grad=True), T.nn.Parameter(T.ones(2))):
            x.grad = T.ones(2)
            twin = make(x)
            x.detach().add_(1)
            found += [type(twin).__name__, twin.tolist(), twin.requires_grad, twin.grad is None]
        return found

    assert facts(minigrad) == facts(torch)


def test_views_that_are_copied_together_still_share():
    def facts(T):
        base = T.arange(6.0)
        twin, view = copy.deepcopy([base, base.view(2, 3).T[1:]])
        twin += 1
        return base.tolist(), view.tolist()

    assert facts(minigrad) == facts(torch)
