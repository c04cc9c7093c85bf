import contextlib
import io
import json
import os
import pickle
import stat
import tracemalloc
import zipfile
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from http import HTTPStatus

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT

import minigrad as mg
from minigrad import nn
from minigrad.torch import files as whole

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, links and modes")


def make():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1))
    return model, mg.optim.AdamW(model.parameters(), lr=0.05)


def train(model, optimizer, steps):
    x, losses = mg.arange(15.0).view(5, 3).sin(), []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = ((model(x) - x[:, :1]) ** 2).mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def test_a_resumed_run_has_the_same_losses(tmp_path, device):
    model, optimizer = make()
    train(model, optimizer, 3)
    mg.save(model.state_dict(), tmp_path / "model")
    mg.save(optimizer.state_dict(), tmp_path / "optimizer")
    expected = train(model, optimizer, 4)
    model, optimizer = make()
    model.load_state_dict(mg.load(tmp_path / "model"))
    optimizer.load_state_dict(mg.load(tmp_path / "optimizer"))
    assert train(model, optimizer, 4) == expected


def test_a_file_of_format_version_1_still_opens():
    """The fixture was saved after three steps, with the losses of the next three."""
    saved, (model, optimizer) = mg.load(ROOT / "tests/fixtures/format_1.safetensors"), make()
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    assert saved["notes"] == {1: ("é", None, True), "steps": 3}
    assert train(model, optimizer, 3) == pytest.approx(saved["losses"], rel=1e-3)


def test_a_flat_dict_is_a_plain_safetensors_file(tmp_path):
    mg.save({"b": mg.arange(6).view(2, 3).T, "a": mg.tensor(True)}, tmp_path / "ours")
    assert safetensors.numpy.load_file(tmp_path / "ours")["b"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert list(mg.load(tmp_path / "ours")) == ["b", "a"]
    safetensors.numpy.save_file({"half": np.array([0.5], "f2")}, tmp_path / "theirs")
    assert mg.load(tmp_path / "theirs", map_location="cpu")["half"].tolist() == [0.5]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "weights"
    mg.save({"w": mg.ones(1)}, path)
    with pytest.raises(TypeError, match="Linear at 'model'.*state_dict"):
        mg.save({"model": nn.Linear(1, 1)}, path)

    def disk_full(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        mg.save({"w": mg.zeros(1)}, path)
    assert list(tmp_path.iterdir()) == [path] and mg.load(path)["w"].item() == 1


def test_every_truncation_is_refused(tmp_path):
    path = tmp_path / "weights"
    mg.save({"w": mg.ones(3)}, path)
    data = path.read_bytes()
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(RuntimeError, match="weights: it is not a whole"):
            mg.load(path)


def test_foreign_files_are_refused_and_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "pickle").write_bytes(pickle.dumps(Trap()))
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Trap(), 2))
    for name, outline in [("newer", json.dumps({"version": 3})), ("damaged", "{")]:
        safetensors.numpy.save_file({}, tmp_path / name, {"minigrad": outline})
    expected = {
        "pickle": "not a whole",
        "model.pt": "mkdir, which is not plain data",
        "newer": "upgrade",
        "damaged": "is damaged",
    }
    for name, message in expected.items():
        with pytest.raises(RuntimeError, match=message):
            mg.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.pop("3.bias"), "missing_keys.*3.bias"),
        (lambda state: state.update(extra=mg.ones(1)), "unexpected_keys.*extra"),
        (lambda state: state.update({"3.bias": mg.ones(2)}), r"3.bias.*\(1,\).*\(2,\)"),
    ],
)
def test_a_state_that_does_not_fit_leaves_the_model_as_it_was(spoil, message):
    model, state = make()[0], make()[0].state_dict()
    before = [p.tolist() for p in model.parameters()]
    spoil(state)
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict(state)
    assert [p.tolist() for p in model.parameters()] == before


def test_another_optimizers_state_is_refused():
    model, optimizer = make()
    train(model, optimizer, 1)
    other = mg.optim.AdamW(
        nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1), nn.Linear(1, 1)).parameters()
    )
    for wrong in (other, mg.optim.SGD(model.parameters())):
        with pytest.raises(ValueError, match="load_state_dict"):
            wrong.load_state_dict(optimizer.state_dict())
        assert not wrong.state and wrong.param_groups[0]["lr"] == 1e-3


def test_a_read_only_file_and_a_folder_are_left_alone(tmp_path):
    path = tmp_path / "weights"
    mg.save(1, path)
    path.chmod(0o444)
    for save, obj in [(mg.save, 2), (whole.save, nn.Tanh())]:
        with pytest.raises(PermissionError, match="weights is read-only"):
            save(obj, path)
        with pytest.raises((IsADirectoryError, PermissionError)):
            save(obj, tmp_path)
    assert list(tmp_path.iterdir()) == [path] and mg.load(path) == 1


@posix
def test_a_link_and_a_mode_survive(tmp_path):
    path, link = tmp_path / "weights", tmp_path / "latest"
    link.symlink_to(path)
    mg.save(1, link)
    path.chmod(0o600)
    mg.save(2, link)
    assert link.is_symlink() and mg.load(path) == 2 and stat.S_IMODE(path.stat().st_mode) == 0o600


@posix
@pytest.mark.parametrize("save", [mg.save, whole.save])
def test_a_pipe_is_written_through_and_read(tmp_path, save):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save({"w": mg.ones(2)}, pipe)
        assert mg.load(reader)["w"].tolist() == [1, 1]
    assert pipe.is_fifo()


def test_file_objects_are_used_from_where_they_stand(tmp_path):
    with open(tmp_path / "log", "w+b") as on_disk:
        for file in (io.BytesIO(), on_disk):
            file.write(b"before")
            mg.save(mg.ones(3), file)
            mg.save("second", file)
            file.write(b"after")
            file.seek(6)
            assert mg.load(file).tolist() == [1, 1, 1] and mg.load(file) == "second"
            assert file.read() == b"after"


@pytest.mark.parametrize("wrong", [io.StringIO(), None, 3])
def test_what_is_no_binary_file_is_refused(wrong):
    with pytest.raises(TypeError, match="a path or a file opened as 'wb'"):
        mg.save(1, wrong)
    with pytest.raises(TypeError, match="a path or a file opened as 'rb'"):
        mg.load(wrong)


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefd", ">f4"])
def test_numpy_values_come_back_and_the_library_reads_them(dtype, tmp_path):
    base = np.arange(6).reshape(2, 3).astype(dtype)
    arrays = {"odd": np.ones(3, "u1"), "é": base.T, "none": base[:0], "0-d": base[0, 1, ...]}
    mg.save({**arrays, "scalar": base[0, 1], "tensor": mg.ones(1)}, tmp_path / "file")
    ours, theirs = mg.load(tmp_path / "file"), safetensors.numpy.load_file(tmp_path / "file")
    for name, array in arrays.items():
        expected = array.astype(array.dtype.name)
        assert type(ours[name]) is np.ndarray and ours[name].flags.writeable
        np.testing.assert_array_equal(ours[name], expected, strict=True)
        np.testing.assert_array_equal(theirs[name], expected, strict=True)
    assert ours["scalar"] == 1 and type(ours["scalar"]) in (bool, int, float)
    assert isinstance(ours["tensor"], mg.Tensor)


@pytest.mark.parametrize("array", [np.array(["a"]), np.array([None]), np.ma.array([1], mask=[1])])
def test_other_arrays_are_refused(array):
    with pytest.raises(TypeError, match="at 'x'.*plain array of real numbers"):
        mg.save({"x": array}, io.BytesIO())


def test_map_location_takes_what_courses_write(tmp_path):
    mg.save(mg.ones(1), path := tmp_path / "file")
    for given in ("numpy", mg.device("numpy")):
        assert mg.load(path, given).device is mg.device("numpy")
    for given in (None, {"cuda:0": "cpu"}, lambda storage, loc: storage):
        assert mg.load(path, given, mmap=True).device is mg.device()
    with pytest.raises(RuntimeError, match="^unknown device"):
        mg.load(path, "tpu")


def test_the_host_holds_about_one_tensor(tmp_path):
    size = 2**21
    state = [mg.ones(size // 4) for _ in range(8)]
    for step in (lambda: mg.save(state, tmp_path / "file"), lambda: mg.load(tmp_path / "file")):
        tracemalloc.start()
        step()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 1.5 * size


def test_a_whole_module_opens_only_when_asked_to(tmp_path):
    model, x = make()[0].eval(), mg.ones(2, 3)
    whole.save(model, path := tmp_path / "model")
    for load in (mg.load, whole.load):
        with pytest.raises(RuntimeError, match="nn.Sequential.*weights_only=False"):
            load(path)
    assert whole.load(path, weights_only=False)(x).tolist() == model(x).tolist()
    assert whole.load(path, "numpy", weights_only=False)[0].weight.device is mg.device("numpy")


def test_whole_objects_and_ordinary_files_share_a_stream():
    file = io.BytesIO()
    for obj in ({"epoch": 3}, {"seen": range(2)}, "last"):
        whole.save(obj, file)
    file.seek(0)
    assert whole.load(file, weights_only=False) == {"epoch": 3}
    assert whole.load(file, weights_only=False) == {"seen": range(2)}
    assert mg.load(file) == "last"


def test_an_object_that_does_not_pickle_leaves_the_old_file(tmp_path):
    whole.save(1, path := tmp_path / "file")
    with pytest.raises(TypeError, match="generator"):
        whole.save([mg.ones(1), (n for n in [])], path)
    assert list(tmp_path.iterdir()) == [path] and mg.load(path) == 1


SAVES = [mg.save, whole.save]


def saved(obj, save):
    save(obj, file := io.BytesIO())
    return file.getvalue()


def again(obj, save, **options):
    return mg.load(io.BytesIO(saved(obj, save)), **options)


@pytest.mark.parametrize("save", SAVES)
def test_loading_uses_the_pool_as_any_other_code_does(save):
    data = saved([mg.ones(100) for _ in range(1000)], save)
    mg.memory.empty_cache()
    before = mg.memory.stats()
    loaded = mg.load(io.BytesIO(data))
    if mg.device().pool.caching:
        assert mg.memory.stats().driver_allocations - before.driver_allocations < 50
    del loaded
    assert mg.memory.stats().allocated == before.allocated


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("save", SAVES)
def test_reloaded_weights_still_train(save):
    weight = nn.Parameter(mg.ones(2))
    weight.note = ["kept"]
    frozen = nn.Parameter(mg.ones(1), requires_grad=False)
    weights = again([weight, weight, frozen, mg.ones(1, requires_grad=True), weight * 2], save)
    assert [type(x) for x in weights] == [nn.Parameter] * 3 + [mg.Tensor] * 2
    assert [x.requires_grad for x in weights] == [True, True, False, True, True]
    assert weights[0] is weights[1] and weights[0].note == ["kept"]
    (weights[0] * weights[3]).sum().backward()
    assert weights[0].grad.tolist() == [1, 1] and weights[3].grad.item() == 2


@pytest.mark.parametrize("save", SAVES)
def test_containers_keep_their_types(save):
    history = defaultdict(list, loss=[1.0])
    kept = [history, OrderedDict(b=1, a=2), Counter("aab"), {1, (2, 3)}, b"\xff", mg.float64]
    kept += [frozenset([1]), deque([1], 2)] if save is mg.save else [1j, bytearray(b"a")]
    loaded = again(kept, save)
    assert loaded == kept and [*map(repr, loaded)] == [*map(repr, kept)]
    assert again(mg.Size([2, -1]), save).numel() == -2


class Subclass(mg.Tensor):
    pass


Pair = namedtuple("Pair", "a b")


def test_what_would_lose_its_type_is_refused_or_pickled():
    subclass = Subclass([1.0])
    for obj in (Pair(1, 2), defaultdict(Counter), subclass, HTTPStatus.OK, range(3)):
        with pytest.raises(TypeError, match=f"the {type(obj).__name__} at 'x'.*torch.save"):
            saved({"x": obj}, mg.save)
        loaded = again(obj, whole.save, weights_only=False)
        assert type(loaded) is type(obj) and loaded == obj
    loop = []
    loop.append(loop)
    with pytest.raises(TypeError, match="holds itself"):
        saved(loop, mg.save)


def test_numpy_values_in_an_archive_need_no_trust():
    arrays = [np.arange(6).reshape(2, 3).T, np.ones(2, ">f4"), np.array(["é", "cat"]), np.ones(0)]
    for ours, theirs in zip(again(arrays, whole.save), arrays, strict=True):
        assert ours.tolist() == theirs.tolist() and ours.dtype.name == theirs.dtype.name
    scalars = [np.float32(0.5), np.int64(3), np.bool_(True), np.str_("a")]
    assert repr(again(scalars, whole.save)) == repr(scalars)


def test_views_in_an_archive_share_their_storage(device):
    base = mg.arange(6.0).view(2, 3)
    data = saved([base, base.T, base[1, 1:], base[:, :1].expand(2, 2), base[:0]], whole.save)
    base, turned, row, repeated, none = mg.load(io.BytesIO(data))
    base += 10
    assert turned.tolist() == [[10, 13], [11, 14], [12, 15]] and row.tolist() == [14, 15]
    assert repeated.tolist() == [[10, 10], [13, 13]] and none.shape == (0, 3)


def test_an_archive_remembers_devices():
    places = [mg.device("numpy"), mg.device()]
    obj = [*places, *(mg.ones(1, device=place) for place in places)]
    assert [getattr(x, "device", x) for x in again(obj, whole.save)] == places * 2
    moved = again(obj, whole.save, map_location="numpy")
    assert [getattr(x, "device", x) for x in moved] == places[:1] * 4


@pytest.mark.parametrize("save", SAVES)
def test_no_flipped_bit_loads_other_values(save):
    def described(loaded):
        return [(key, type(x), repr(x)) for key, x in loaded.items()]

    mg.set_default_device("numpy")
    obj = {"w": nn.Parameter(mg.arange(2.0)), "n": mg.tensor([True]), "epoch": 3}
    data = saved(obj, save)
    for bit in range(0, 8 * len(data), 7):  # one in every byte, and each place in turn
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with contextlib.suppress(RuntimeError):
            assert described(mg.load(io.BytesIO(damaged))) == described(obj), bit


def test_a_tensor_that_changes_while_it_is_saved_is_noticed():
    x = mg.ones(1)

    class Meddling(io.BytesIO):
        def write(self, data):
            x.add_(1)
            return super().write(data)

    with pytest.raises(RuntimeError, match="changed a tensor meanwhile"):
        mg.save(x, Meddling())


def test_a_missing_class_is_named():
    with pytest.raises(AttributeError, match="needs __main__.Absent; define or import it"):
        mg.load(io.BytesIO(b"c__main__\nAbsent\n."), weights_only=False)


def test_a_batch_norm_state_from_before_it_counted_batches():
    model = nn.Sequential(nn.BatchNorm1d(2))
    state = OrderedDict((name, x + 1) for name, x in model.state_dict().items())
    del state["0.num_batches_tracked"]
    assert model.load_state_dict(state) == ([], []) and model[0].running_var.tolist() == [2, 2]
    state._metadata = {"0": {"version": 2}}
    with pytest.raises(RuntimeError, match="missing.*num_batches_tracked"):
        model.load_state_dict(state)
