"""Files that minigrad did not write: each loads rightly, or raises an error that says why."""

import io
import json
import pickle
import pickletools
import tracemalloc
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT, allocated, output_of
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg

pytestmark = pytest.mark.filterwarnings("ignore:invalid .*escape sequence")
fuzz = settings(max_examples=25 * settings().max_examples)  # seeded by the profile in conftest.py

TORCH = (ROOT / "tests/fixtures/torch_save.pt").read_bytes()
OURS = (ROOT / "tests/fixtures/format_1.safetensors").read_bytes()
with zipfile.ZipFile(io.BytesIO(TORCH)) as fixture:
    RECORDS = {name.partition("/")[2]: fixture.read(name) for name in fixture.namelist()}


def load(data):
    return mg.load(io.BytesIO(data), "numpy")


def attempt(data):
    """What the file holds, or None after the one permitted error."""
    try:
        return load(data)
    except RuntimeError as error:
        assert str(error).startswith("load: cannot read") and len(str(error)) < 500
        return None


def container(header, data=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def archive(records, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as zipped:
        for name, data in records.items():
            zipped.writestr(f"archive/{name}", data)
    return file.getvalue()


def holding(steps):
    """A torch.save file with these pickle steps, and one storage: the floats 0 to 11."""
    floats = np.arange(12, dtype="<f4").tobytes()
    return archive({"data.pkl": b"\x80\x02" + steps + b".", "data/0": floats})


def steps_of(value):
    return pickle.dumps(value, 2)[2:-1]


def view(offset, shape, strides):
    storage = b"(Nctorch\nFloatStorage\n" + steps_of("0") + b"NK\x0ctQ"
    layout = b"".join(map(steps_of, (offset, shape, strides)))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + layout + b"\x89}tR"


def test_a_file_of_torch_save_loads():
    saved = load(TORCH)
    mg.nn.BatchNorm1d(2).load_state_dict(mg.load(io.BytesIO(TORCH))["model"])
    assert type(saved["model"]) is OrderedDict and saved["model"]._metadata == {"": {"version": 2}}
    views = [[[0, 3], [1, 4], [2, 5]], [3, 4, 5], [[1, 4], [1, 4]]]
    assert [x.tolist() for x in saved["views"]] == views
    assert [x.tolist() for x in saved["narrow"]] == [[0, 1, 2]] * 3 + [[False, True, True]]
    assert [x.dtype for x in saved["narrow"]] == [mg.bfloat16, mg.float16, mg.int64, mg.bool]
    assert type(saved["parameter"]) is mg.nn.Parameter and saved["parameter"].requires_grad
    assert saved["plain"] == [(2, 3), "cpu", mg.float32, {1, 2}, b"\xff", {(1, "é"): None}, 2**70]


def test_loading_needs_neither_pytorch_nor_safetensors():
    code = """
        import io, sys
        sys.modules["torch"] = sys.modules["safetensors"] = None
        import minigrad as mg
        mg.save(mg.load(sys.argv[1])["model"], io.BytesIO())
    """
    output_of(code, ROOT / "tests/fixtures/torch_save.pt", MINIGRAD_DEVICE="numpy")


def test_loaded_tensors_are_freed_without_the_collector(no_collector):
    before = allocated()
    mg.load(io.BytesIO(TORCH))
    assert allocated() == before


def test_an_archive_is_read_from_where_the_file_stands():
    file = io.BytesIO(b"before" + TORCH)
    file.seek(6)
    assert mg.load(file)["views"][1].tolist() == [3, 4, 5] and not file.read()


def test_an_archive_that_was_unpacked_and_zipped_again():
    saved = load(archive(RECORDS, zipfile.ZIP_DEFLATED))
    assert saved["views"][1].tolist() == [3, 4, 5]


def from_python_2(steps):
    """A file in the format before PyTorch 1.6, with one storage: the floats 0 to 2."""
    first = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
    pickles = [*map(steps_of, first), steps, b"]U\x010a"]
    storage = (3).to_bytes(8, "little") + np.arange(3, dtype="<f4").tobytes()
    return io.BytesIO(b"".join(b"\x80\x02" + each + b"." for each in pickles) + storage)


@pytest.mark.parametrize("weights_only", [True, False])
def test_a_state_dict_from_a_gpu_under_python_2(weights_only):
    storage = b"(U\x07storagectorch.cuda\nFloatStorage\nU\x010U\x06cuda:0K\x03NtQ"
    weight = b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\x01K\x02\x85K\x01\x85tR"
    file = from_python_2(b"ccollections\nOrderedDict\n]](U\x02\xc3\xa9" + weight + b"ea\x85R")
    assert mg.load(file, weights_only=weights_only)["é"].tolist() == [1, 2]


def test_the_encoding_of_python_2():
    file = io.BytesIO(b"\x80\x02U\x01\xe9.")
    assert mg.load(file, weights_only=False, encoding="latin1") == "é"


def test_archives_in_a_row():
    file = io.BytesIO(TORCH + TORCH + b"after")
    assert [mg.load(file)["views"][1].tolist() for _ in range(2)] == [[3, 4, 5]] * 2
    assert file.read() == b"after"


def test_bfloat16_is_kept_and_booleans_become_0_or_1():
    header = {
        "half": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]},
        "flag": {"dtype": "BOOL", "shape": [2], "data_offsets": [4, 6]},
    }
    loaded = load(container(header, b"\xc0\x3f\x80\xff\x07\x01"))
    assert loaded["half"].tolist() == [1.5, -np.inf] and loaded["half"].dtype is mg.bfloat16
    assert loaded["flag"].sum().item() == 2


def test_bytes_after_the_last_tensor_of_a_path_are_refused(tmp_path):
    (tmp_path / "file").write_bytes(OURS + b" ")
    with pytest.raises(RuntimeError, match="bytes follow"):
        mg.load(tmp_path / "file", "numpy")


def entry(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


DOUBLING = b")" + b"q\x00h\x00\x86" * 80  # a tuple of 2**80 parts
COLLIDING = [n * (2**61 - 1) for n in range(3000)]
OUTLINE = json.dumps({"version": 1, "tree": {"dict": [[n, 0] for n in COLLIDING]}})
ENDLESS = view(0, (2**30, 0), (0, 0))  # no elements, and many rows
REFUSED = {
    "overlap": (container({"a": entry(), "b": entry()}, bytes(8)), "damaged offsets"),
    "gap": (container({"a": entry(offsets=(4, 8))}, bytes(8)), "damaged offsets"),
    "negative size": (container({"a": entry(shape=(-1, -1))}, bytes(4)), "damaged shape"),
    "float8": (container({"a": entry("F8_E5M2")}, bytes(4)), "unsupported dtype F8_E5M2"),
    "terabytes": (container({"a": entry("U8", [2**42], [0, 2**42])}), "ends too soon"),
    "metadata": (container({"__metadata__": {"epoch": 3}}), "metadata is damaged"),
    "colliding outline": (container({"__metadata__": {"minigrad": OUTLINE}}), "one hash"),
    "other zip": (archive({"notes.txt": b""}), "without torch.save's data.pkl"),
    "zip bomb": (archive({"data.pkl": bytes(2**27)}, zipfile.ZIP_DEFLATED), "far more data"),
    "big-endian": (archive(RECORDS | {"byteorder": b"big"}), "big-endian"),
    "a function": (holding(b"cbuiltins\nprint\n)R"), "needs builtins.print"),
    "a module": (holding(b"c__main__\nNet\n)\x81"), "__main__.Net.*state_dict"),
    "a function by its name": (holding(steps_of("builtins.print") + b")R"), "damaged"),
    "attributes of a stand-in": (holding(b"ctorch\nSize\n}b"), "damaged"),
    "objects in an array": (holding(steps_of(np.array([None]))), "NumPy values"),
    "a long bytearray": (holding(b"c__builtin__\nbytearray\nJ\0\0\0\x7f\x85R"), "unusual"),
    "a large tensor": (holding(b"ctorch\nTensor\nJ\0\0\0\x7f\x85R"), "unusual"),
    "past the end": (holding(view(1, (12,), (1,))), "exceeds its storage"),
    "backwards": (holding(view(0, (2,), (-1,))), "damaged shape"),
    "expanded": (holding(view(0, (2**40,), (0,))), "at most"),
    "doubling key": (holding(b"}" + DOUBLING + b"Ns"), "far more data"),
    "doubling argument": (holding(b"ctorch\nSize\n" + DOUBLING + b"R"), "far more data"),
    "deep key": (holding(b"})" + b"\x85" * 20_000 + b"Ns"), "RecursionError"),
    "colliding keys": (holding(steps_of(dict.fromkeys(COLLIDING))), "far more data"),
    "rows as a set": (holding(b"c__builtin__\nset\n" + ENDLESS + b"\x85R"), "damaged"),
    "long string": (holding(b"X\xff\xff\xff\x7f"), "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause_and_takes_little_memory(case):
    data, cause = REFUSED[case]
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match=cause):
            load(data)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def test_shared_values_stay_shared():
    pair = load(holding(DOUBLING + b"r\xff\xff\xff\x7f"))
    is_shared = pair[0] is pair[1]  # apart from the assert, whose report would print the tuple
    assert is_shared


@st.composite
def mutated(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data) - 1))
        new = draw(st.binary(min_size=1, max_size=4))
        data[start : start + draw(st.sampled_from([len(new), len(new), 0, 9]))] = new
    return bytes(data)


@fuzz
@given(mutated(TORCH) | mutated(OURS))
def test_mutated_files(data):
    attempt(data)


@fuzz
@given(st.sampled_from([TORCH, OURS]), st.data())
def test_truncated_files(data, draws):
    assert attempt(data[: draws.draw(st.integers(0, len(data) - 1))]) is None


@fuzz
@given(mutated(RECORDS["data.pkl"]))
def test_mutated_pickles(program):
    attempt(archive(RECORDS | {"data.pkl": program}))


PLACES = [place for _, _, place in pickletools.genops(RECORDS["data.pkl"])]
STEPS = [RECORDS["data.pkl"][start:end] for start, end in zip(PLACES, PLACES[1:])]
any_step = st.sampled_from(sorted(set(STEPS)))


@fuzz
@given(st.integers(0, len(STEPS) - 1), st.integers(0, 2), st.lists(any_step, max_size=4))
def test_pickles_with_steps_exchanged(place, count, others):
    steps = [*STEPS[:place], *others, *STEPS[place + count :], b"."]
    attempt(archive(RECORDS | {"data.pkl": b"".join(steps)}))


sizes = st.integers(0, 4) | st.integers(0, 2) | st.sampled_from([-1, 13, 2**31, 2**63, 1.0, None])


@fuzz
@given(sizes, st.lists(st.tuples(sizes, sizes), max_size=3))
def test_a_view_holds_only_elements_of_its_storage(offset, dims):
    shape, strides = tuple(n for n, _ in dims), tuple(stride for _, stride in dims)
    loaded = attempt(holding(view(offset, shape, strides)))
    if loaded is not None and 0 < loaded.numel() < 1000:
        places = [offset + np.dot(index, strides) for index in np.ndindex(*shape)]
        assert loaded.shape == shape and loaded.numpy().ravel().tolist() == places
        assert max(places) < 12


@fuzz
@given(st.lists(st.tuples(st.sampled_from(["U8", "I16", "X"]), st.lists(sizes, max_size=2))), sizes)
def test_a_header_loads_only_as_the_library_reads_it(arrays, slip):
    header, end = {}, 0
    for name, (code, shape) in enumerate(arrays):
        size = np.prod([n if n in range(14) else 1 for n in shape if n is not None], dtype=int)
        start, end = end, end + int(size) * (2 if code == "I16" else 1)
        header[name] = entry(code, shape, [slip if name == 1 else start, end])
    data = container(header, bytes(n % 251 for n in range(end)))
    if (loaded := attempt(data)) is not None:
        expected = {name: array.tolist() for name, array in safetensors.numpy.load(data).items()}
        assert {name: x.tolist() for name, x in loaded.items()} == expected
