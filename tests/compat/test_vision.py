"""The small torchvision, against Pillow, NumPy and files that are made here."""

import gzip
import hashlib
import io
import os
import pickle
import shutil
import struct
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from helpers import close, output_of

import minigrad as mg
from minigrad.torch.vision import datasets, utils
from minigrad.torch.vision import transforms as T
from minigrad.utils.data import DataLoader

Image = pytest.importorskip("PIL.Image")
ImageEnhance = pytest.importorskip("PIL.ImageEnhance")

RGB = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype="u1")
PICTURE, PLANES = Image.fromarray(RGB), RGB.transpose(2, 0, 1) / np.float32(255)
DIGITS = np.random.default_rng(1).integers(256, size=(5, 28, 28), dtype="u1")
LABELS = np.array([3, 1, 4, 1, 5], "u1")
PHOTOS = np.random.default_rng(2).integers(256, size=(6, 2, 3, 32, 32), dtype="u1")
same = np.testing.assert_array_equal


@pytest.fixture(autouse=True)
def _no_real_addresses(monkeypatch):
    for kind in (datasets.MNIST, datasets.FashionMNIST, datasets.KMNIST, datasets.CIFAR10):
        monkeypatch.setattr(kind, "mirror", "")
    monkeypatch.setattr(datasets.SVHN, "mirror", "")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


# Transforms


def padded(*sides, **options):
    return np.pad(RGB, (*sides, (0, 0)), **options)


@pytest.mark.parametrize("transform, expected", [
    (T.CenterCrop(4), RGB[1:5, 2:6]),
    (T.CenterCrop((9, 6)), padded((1, 2), (0, 0))[:, 2:8]),
    (T.Pad((1, 2)), padded((2, 2), (1, 1))),
    (T.Pad((1, 2, 3, 4)), padded((2, 4), (1, 3))),
    (T.RandomCrop((8, 11), padding=1), padded((1, 1), (1, 1))),
    (T.RandomHorizontalFlip(1), RGB[:, ::-1]),
    (T.RandomHorizontalFlip(0), RGB),
    (T.RandomVerticalFlip(1), RGB[::-1]),
    (T.Pad((1, 2, 3, 4), padding_mode="edge"), padded((2, 4), (1, 3), mode="edge")),
    (T.RandomCrop((8, 11), 1, padding_mode="reflect"), padded((1, 1), (1, 1), mode="reflect")),
    (T.Resize(12, T.InterpolationMode.NEAREST), RGB.repeat(2, 0).repeat(2, 1)),
    (T.Resize((4, 9), interpolation=Image.BOX), PICTURE.resize((9, 4), Image.BOX)),
    (T.Compose([T.CenterCrop(4), T.RandomRotation((90, 90))]), np.rot90(RGB[1:5, 2:6])),
    (T.RandomResizedCrop(6, scale=(2, 2), ratio=(1, 1)), RGB[:, 1:7]),
    (T.Resize(4), PICTURE.resize((6, 4), Image.BILINEAR)),
    (T.Resize((4, 9)), PICTURE.resize((9, 4), Image.BILINEAR)),
    (T.Grayscale(3), PICTURE.convert("L").convert("RGB")),
    (T.ColorJitter((1.5, 1.5)), ImageEnhance.Brightness(PICTURE).enhance(1.5)),
    (T.ColorJitter(contrast=(0.5, 0.5)), ImageEnhance.Contrast(PICTURE).enhance(0.5)),
    (T.ColorJitter(saturation=(0, 0)), PICTURE.convert("L").convert("RGB")),
], ids=lambda x: type(x).__name__)  # fmt: skip
def test_a_transform_of_a_picture_and_of_tensors(transform, expected):
    same(transform(PICTURE), expected)
    if isinstance(transform, (T.Grayscale, T.ColorJitter)):  # Pillow rounds these otherwise
        return
    planes = np.asarray(expected).transpose(2, 0, 1)
    floats, integers = transform(T.ToTensor()(PICTURE)), transform(T.ToImage()(PICTURE))
    assert (floats.dtype, integers.dtype) == (mg.float32, mg.uint8)
    close(floats, planes / 255, atol=1.01 / 255)  # Pillow rounds a picture to bytes
    close(integers, planes, atol=1)


def test_hue():
    red = Image.new("RGB", (1, 1), "red")
    same(T.ColorJitter(hue=(-1 / 3, -1 / 3))(red), [[[6, 0, 255]]])  # hue is kept in one byte


def test_a_batch_is_resized():
    batch = mg.arange(12.0).view(2, 1, 1, 6)
    close(T.Resize((1, 1))(batch).flatten(), [2.5, 8.5])
    close(T.Resize((1, 2), T.InterpolationMode.NEAREST)(batch).flatten(), [0, 3, 6, 9])
    close(T.Resize((1, 2), antialias=False)(batch).flatten(), [1, 4, 7, 10])


def test_the_functional_forms():
    from minigrad.torch.vision.transforms import functional as TF

    x = TF.to_tensor(TF.hflip(PICTURE))
    same(TF.to_pil_image(TF.hflip(x)), RGB)
    close(TF.normalize(x, [0.5], [2]), (PLANES[..., ::-1] - 0.5) / 2)
    assert TF.resize(x, [2, 5]).shape == (3, 2, 5)


def test_between_pictures_and_tensors(device):
    same(T.ToTensor()(PICTURE), PLANES, strict=True)
    same(T.ToTensor()(RGB[..., 0]), PLANES[:1], strict=True)
    same(T.ToTensor()(np.full((1, 1), 7, "f4")), [[[7]]])
    same(T.ToTensor()(Image.new("1", (1, 1), 1)), np.ones((1, 1, 1), "f4"), strict=True)
    same(T.ToPILImage()(mg.tensor(PLANES)), RGB)
    assert T.ToPILImage()(mg.zeros(2, 3)).mode == "L"
    scaled = T.v2.Compose([T.v2.ToImage(), T.v2.ToDtype(mg.float32, scale=True)])(PICTURE)
    close(scaled, PLANES)
    same(T.ToDtype(mg.uint8, scale=True)(scaled), RGB.transpose(2, 0, 1))


def test_bytes_stay_bytes(tmp_path):
    picture = T.PILToTensor()(PICTURE)
    same(picture, RGB.transpose(2, 0, 1), strict=True)
    same(T.ToPILImage()(picture), RGB)
    assert utils.make_grid([picture, picture]).dtype is mg.uint8
    assert utils.make_grid([picture.bfloat16()] * 2).dtype is mg.bfloat16
    with pytest.raises(TypeError, match="expected uint8 or floats, got int64"):
        T.ToPILImage()(picture.long())
    with pytest.raises(RuntimeError, match="expected floats from 0 to 1, got uint8"):
        utils.save_image(picture, tmp_path / "picture.png")


def test_white_stays_white():
    levels = mg.tensor([0, 1, 255], dtype=mg.uint8, device="numpy")
    assert T.ConvertImageDtype(mg.int16)(levels).tolist() == [0, 128, 32640]
    for dtype in (mg.int16, mg.int64, mg.float16, mg.float32):
        there = T.ConvertImageDtype(dtype)(levels)
        assert T.ConvertImageDtype(mg.uint8)(there).equal(levels)


def test_a_filter_that_overshoots_does_not_wrap_around():
    edge = mg.tensor([[[0, 0, 255, 255]]], dtype=mg.uint8)
    (row,) = T.Resize((1, 16), T.InterpolationMode.BICUBIC)(edge)[0].tolist()
    assert row == sorted(row)


def test_normalize(device):
    x, mean = mg.tensor(PLANES), np.array([0.1, 0.2, 0.3])
    expected = (PLANES - mean[:, None, None]) / 0.5
    close(T.Normalize(mean, (0.5,))(x), expected)
    same(x, PLANES)
    close(T.Normalize(mg.tensor(mean, dtype=mg.float32), 0.5)(x), expected)
    x = mg.ones(1, 1, 1, requires_grad=True)
    T.Normalize(0, 4)(x).backward()
    assert x.grad.item() == 0.25


def test_an_image_costs_one_upload_and_no_kernel():
    prepare = T.Compose([T.RandomCrop(4), T.ToTensor(), T.Normalize([0.5] * 3, [0.2] * 3)])
    prepare(PICTURE)
    with mg.trace() as t:
        prepare(PICTURE)
    assert [each.kernel for each in t.launches] == ["upload"]


@pytest.mark.parametrize("picture", [PICTURE, RGB.astype("f8")])
def test_normalizing_in_a_compose_is_the_same_as_by_itself(picture, device, float64):
    steps = T.ToTensor(), T.Normalize([0.1, 0.2, 0.3], 0.7)
    together, apart = T.Compose([*steps, mg.neg])(picture), -steps[1](steps[0](picture))
    close(together, apart.numpy())
    assert together.dtype is apart.dtype
    steps[1].mean[0] += 1
    close(T.Compose(steps)(picture), steps[1](steps[0](picture)).numpy())
    with pytest.raises(ValueError, match="do not fit the channels"):
        T.Compose(steps)(RGB[..., :2])


def test_a_seed_repeats_random_transforms_and_they_survive_pickling():
    augment = T.Compose([
        T.RandomResizedCrop(5), T.RandomCrop(8, padding=3), T.RandomHorizontalFlip(),
        T.RandomRotation(20), T.ColorJitter(0.3, 0.3, 0.3, 0.1),
        T.Lambda(np.asarray),
    ])  # fmt: skip
    runs = []
    for each in (augment, pickle.loads(pickle.dumps(augment))):
        mg.manual_seed(1)
        runs.append([each(PICTURE).tobytes() for _ in range(9)])
    assert runs[0] == runs[1] and len(set(runs[0])) == 9


def test_a_random_crop_reaches_every_place():
    numbered = Image.fromarray(np.arange(12, dtype="u1").reshape(3, 4))
    assert {T.RandomCrop(2)(numbered).getpixel((0, 0)) for _ in range(99)} == {0, 1, 2, 4, 5, 6}


@pytest.mark.parametrize("call, message", [
    (lambda x: T.ToTensor()(x), "PIL image"),
    (lambda x: T.Normalize(0, 1)(PICTURE), "ToTensor"),
    (lambda x: T.Normalize(0, (1, 0, 1))(x), "divide"),
    (lambda x: T.Normalize((0, 0, 0), 1)(x[:1]), "channels"),
    (lambda x: T.Resize(0)(x), "cannot have the size"),
    (lambda x: T.Resize(4, max_size=4)(x), "max_size"),
    (lambda x: T.Resize(3)(RGB), "ndarray"),
    (lambda x: T.RandomCrop(7)(x), "cannot cut"),
    (lambda x: T.RandomRotation(-5)(x), "cannot draw from 5 up to -5"),
    (lambda x: T.Pad((1, 2, 3))(x), "1, 2 or 4 widths"),
    (lambda x: T.Pad(1, (1, 2))(x), "no colour for a picture of 3 channels"),
    (lambda x: T.Pad(1, padding_mode="wrap")(x), "edge, reflect or symmetric"),
    (lambda x: T.ColorJitter(0.5)(x[:2]), "1 or 3 channels"),
    (lambda x: T.ColorJitter(hue=(0.6, 0.7))(x), "-0.5 to 0.5"),
    (lambda x: T.GaussianBlur(4)(x), "odd"),
    (lambda x: T.RandomErasing()(PICTURE), "ToTensor"),
    (lambda x: T.RandomAffine(0, (5, 5))(x), "two shares"),
    (lambda x: T.RandomRotation(9, T.InterpolationMode.BICUBIC)(x), "NEAREST or BILINEAR"),
    (lambda x: T.RandAugment(magnitude=31)(x), "no magnitude 31"),
    (lambda x: T.ToPILImage()(x[None]), "one picture"),
    (lambda x: T.v2.RandomHorizontalFlip()(x, x[0]), "one picture and its labels"),
    (lambda x: utils.make_grid(x[None, None]), "shape"),
])  # fmt: skip
def test_refused(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(mg.tensor(PLANES))


def test_importing_needs_neither_pillow_nor_tensorboardx():
    code = "import sys, minigrad.torch.vision, minigrad.torch.tensorboard; print(*sys.modules)"
    assert not {"PIL", "tensorboardX"} & set(output_of(code).split())


# Grids


def test_make_grid():
    images = mg.tensor([1.0, 2, 3, 4, 5, 9]).view(3, 1, 1, 2)
    rows = [[7] * 7, [7, 1, 2, 7, 3, 4, 7], [7] * 7, [7, 5, 9, 7, 7, 7, 7], [7] * 7]
    same(utils.make_grid(images, 2, 1, pad_value=7), [rows] * 3)
    same(utils.make_grid(images[0]), [[[1, 2]]] * 3)
    line = partial(utils.make_grid, list(images), padding=0, normalize=True)
    close(line()[0, 0] * 8, [0, 1, 2, 3, 4, 8])
    close(line(scale_each=True)[0, 0], [0, 1] * 3)
    close(line(value_range=(2, 4))[0, 0], [0, 0, 0.5, 1, 1, 1])


@pytest.mark.filterwarnings("error")
def test_save_image_rounds_and_clips(tmp_path):
    utils.save_image(mg.tensor([[-1, 0.5, 2]], requires_grad=True), tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        same(image, [[[0] * 3, [128] * 3, [255] * 3]])


# Datasets


MNIST_FILES = [
    f"{part}-{what}-ubyte.gz"
    for part in ("train", "t10k")
    for what in ("images-idx3", "labels-idx1")
]


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_mnist(folder, packed=True):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in zip(MNIST_FILES, [DIGITS, LABELS, DIGITS[3:], LABELS[3:]]):
        content = gzip.compress(idx(array)) if packed else idx(array)
        (folder / (name if packed else name[:-3])).write_bytes(content)
    return folder


def python2_batch(pixels, labels):
    """A batch as CIFAR's authors pickled it, with strings of bytes."""

    def text(raw):
        return b"T" + struct.pack("<I", len(raw)) + raw

    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNI-1\nI-1\nK\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    array += b"(K\x01K\x02M\x00\x0c\x86" + dtype + b"\x89" + text(pixels.tobytes()) + b"tb"
    numbers = b"](" + b"".join(b"K" + bytes([n]) for n in labels) + b"e"
    return b"\x80\x02}(" + text(b"data") + array + text(b"labels") + numbers + b"u."


def write_cifar(folder, **replaced):
    names = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]
    files = {name: python2_batch(PHOTOS[i], [i, 9]) for i, name in enumerate(names)}
    files["batches.meta"] = pickle.dumps({b"label_names": [b"airplane", b"automobile"]})
    with tarfile.open(folder / "cifar-10-python.tar.gz", "w:gz") as tar:
        for name, content in (files | replaced).items():
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return folder / "cifar-10-python.tar.gz"


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST, datasets.KMNIST])
def test_mnist(kind, packed, tmp_path):
    write_mnist(tmp_path / kind.__name__ / "raw", packed)
    before = mg.memory.stats().allocations
    data = kind(tmp_path, download=True)
    image, label = data[2]
    same(image, DIGITS[2])
    assert (len(data), label, type(label)) == (5, 4, int)
    assert mg.memory.stats().allocations == before
    assert data.class_to_idx[data.classes[8]] == 8
    x, y = next(iter(DataLoader(kind(tmp_path, False, T.ToTensor(), lambda n: -n), 9)))
    close(x, DIGITS[3:, None] / 255)
    assert y.tolist() == [-1, -5]


def test_edits_to_data_and_targets_reach_the_items(tmp_path):
    write_mnist(tmp_path / "MNIST/raw")
    data = datasets.MNIST(tmp_path)
    same(data.data, DIGITS)
    ones = data.targets == 1
    data.data, data.targets = data.data[ones], data.targets[ones]
    data.targets[1] = 7
    assert [label for _, label in data] == [1, 7] and len(data) == 2
    same(data[mg.tensor(1)][0], DIGITS[3])


@pytest.mark.parametrize("content", [
    b"", b"<html>", gzip.compress(idx(DIGITS))[:-9], gzip.compress(idx(DIGITS)[:-1]),
    gzip.compress(idx(LABELS)),
], ids=["empty", "page", "cut", "short", "labels"])  # fmt: skip
def test_a_damaged_mnist_file_is_named(content, tmp_path):
    (write_mnist(tmp_path / "MNIST/raw") / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(RuntimeError, match=r"train-images.*damaged"):
        datasets.MNIST(tmp_path)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.CIFAR10, datasets.CIFAR100])
def test_a_missing_dataset_says_how_to_get_it(kind, tmp_path):
    with pytest.raises(RuntimeError, match="not found.*download=True"):
        kind(tmp_path)


def test_cifar(tmp_path):
    archive = write_cifar(tmp_path, **{"../stray": b"x"})
    train = datasets.CIFAR10(tmp_path)
    same(train.data, PHOTOS[:5].reshape(10, 3, 32, 32).transpose(0, 2, 3, 1))
    assert train.targets == [0, 9, 1, 9, 2, 9, 3, 9, 4, 9]
    assert train.class_to_idx == {"airplane": 0, "automobile": 1}
    assert os.listdir(tmp_path) == [archive.name]
    image, label = datasets.CIFAR10(tmp_path, train=False, transform=T.ToTensor())[0]
    close(image, PHOTOS[5, 0] / 255)
    assert label == 5


def test_cifar_from_the_folder_that_torchvision_unpacks(tmp_path):
    with tarfile.open(archive := write_cifar(tmp_path)) as tar:
        (tmp_path / "cifar-10-batches-py").mkdir()
        for name in tar.getnames():
            (tmp_path / name).write_bytes(tar.extractfile(name).read())
    archive.unlink()
    photos = PHOTOS[:5].reshape(10, 3, 32, 32).transpose(0, 2, 3, 1)
    same(datasets.CIFAR10(tmp_path, download=True).data, photos)
    assert datasets.CIFAR10(tmp_path, train=False).targets == [5, 9]


def test_mnist_needs_a_label_for_each_image(tmp_path):
    folder = write_mnist(tmp_path / "MNIST/raw", packed=False)
    (folder / "train-images-idx3-ubyte").write_bytes(idx(DIGITS[:4]))
    with pytest.raises(RuntimeError, match="differ in number"):
        datasets.MNIST(tmp_path)


def test_a_cifar_file_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_cifar(tmp_path, test_batch=pickle.dumps({"data": Trap()}))
    with pytest.raises(RuntimeError, match="cifar-10.*mkdir"):
        datasets.CIFAR10(tmp_path, train=False)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("damage", ["empty", "cut", "labels"])
def test_a_damaged_cifar_file_is_named(damage, tmp_path):
    whole = python2_batch(PHOTOS[0], [1, 2, 3])
    write_cifar(tmp_path, data_batch_2={"empty": b"", "cut": whole[:999], "labels": whole}[damage])
    with pytest.raises(RuntimeError, match="cifar-10.*damaged"):
        datasets.CIFAR10(tmp_path)


def test_image_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder for each class"):
        datasets.ImageFolder(tmp_path)
    names = ["cat/a.bmp", "cat/b.PNG", "cat/more/a.png", "dog/a.png"]
    for name in reversed(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PICTURE.convert("L").save(tmp_path / name)
    (tmp_path / "cat/notes.txt").touch()
    data = datasets.ImageFolder(tmp_path, T.ToTensor())
    assert data.samples == [(str(tmp_path / name), int("dog" in name)) for name in names]
    assert (data.targets, data.class_to_idx) == ([0, 0, 0, 1], {"cat": 0, "dog": 1})
    assert (len(data), data[3][0].shape, data[3][1]) == (4, (3, 6, 9), 1)

    (tmp_path / "dog/a.png").write_bytes((tmp_path / "dog/a.png").read_bytes()[:60])
    with pytest.raises(OSError, match="truncated"):
        data[3]
    (tmp_path / "eel").mkdir()
    with pytest.raises(FileNotFoundError, match="with images"):
        datasets.ImageFolder(tmp_path)


def test_image_folder_follows_links(tmp_path):
    for name in ("train/cat/z.png", "train/cat/album.png/c.png", "elsewhere/b.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PICTURE.save(tmp_path / name)
    (tmp_path / "train/cat/more").symlink_to(tmp_path / "elsewhere")
    found = [path for path, _ in datasets.ImageFolder(tmp_path / "train").samples]
    names = ["z.png", "album.png/c.png", "more/b.png"]
    assert found == [str(tmp_path / "train/cat" / name) for name in names]
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "train/cat")
    with pytest.raises(RuntimeError, match="back leads to a folder that it is in"):
        datasets.ImageFolder(tmp_path / "train")


def test_a_folder_of_any_files(tmp_path):
    for name in ("b/1.TXT", "b/2.csv", "a/3.txt", "unused/4.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)

    class Two(datasets.DatasetFolder):
        def find_classes(self, directory):
            return ["b", "a"], {"b": 0, "a": 1}

    data = Two(str(tmp_path), os.path.basename, (".txt",), str.upper)
    assert list(data) == [("3.TXT", 1), ("1.TXT", 0)]
    assert repr(data).startswith("Dataset Two\n    Number of datapoints: 2\n    Root location: ")
    options = {"is_valid_file": lambda path: path.endswith("csv"), "allow_empty": True}
    assert list(datasets.ImageFolder(tmp_path, loader=os.path.getsize, **options)) == [(7, 1)]


def test_cifar100(tmp_path):
    (folder := tmp_path / "cifar-100-python").mkdir()
    batch = python2_batch(PHOTOS[0], [99, 1])
    (folder / "test").write_bytes(batch.replace(b"\x06\0\0\0labels", b"\x0b\0\0\0fine_labels"))
    (folder / "meta").write_bytes(pickle.dumps({b"fine_label_names": [b"apple", b"bear"]}))
    data = datasets.CIFAR100(tmp_path, train=False)
    same(data[1][0], PHOTOS[0, 1].transpose(1, 2, 0))
    assert (data.targets, data.classes) == ([99, 1], ["apple", "bear"])


def test_svhn(tmp_path):
    arrays = {"X": PHOTOS[0].transpose(2, 3, 1, 0), "y": np.array([[10], [4]], "u1")}
    pytest.importorskip("scipy.io").savemat(tmp_path / "test_32x32.mat", arrays)
    data = datasets.SVHN(tmp_path, "test", T.PILToTensor())
    same(data.data, PHOTOS[0])
    same(data[1][0], PHOTOS[0, 1])
    assert [label for _, label in data] == [0, 4]
    with pytest.raises(RuntimeError, match="train_32x32.mat was not found"):
        datasets.SVHN(tmp_path)


def test_celeba(tmp_path):
    with pytest.raises(RuntimeError, match="img_align_celeba was not found.*cannot download"):
        datasets.CelebA(tmp_path, download=True)
    (tmp_path / "celeba/img_align_celeba").mkdir(parents=True)
    PICTURE.save(tmp_path / "celeba/img_align_celeba/2.png")
    tables = {
        "list_eval_partition": "1.png 0\n2.png 2\n\n",
        "identity_CelebA": "1.png 7\n2.png 8\n",
        "list_bbox_celeba": "2\nimage_id x y\n1.png   1  2\n2.png   3  4\n",
        "list_landmarks_align_celeba": "2\nx y\n1.png 5 6\n2.png 7 8\n",
        "list_attr_celeba": "2\r\nBald Young\r\n1.png  1  1\r\n2.png -1  1 \r\n",
    }
    for name, text in tables.items():
        (tmp_path / f"celeba/{name}.txt").write_bytes(text.encode())
    data = datasets.CelebA(tmp_path, "test", ["attr", "identity", "bbox", "landmarks"])
    ((image, targets),) = data
    same(image, RGB)
    assert [x.tolist() for x in targets] == [[0, 1], 8, [3, 4], [7, 8]]
    assert data.attr_names == ["Bald", "Young"] and len(datasets.CelebA(tmp_path, "all")) == 2
    (tmp_path / "celeba/identity_CelebA.txt").write_text("1.png 7")
    with pytest.raises(RuntimeError, match="identity_CelebA.txt lacks a row"):
        datasets.CelebA(tmp_path, "test")


def test_fake_data_is_torchvisions_and_leaves_the_generator_alone():
    before = mg.get_rng_state()
    items = list(datasets.FakeData(3, (1, 1, 4), transform=np.ravel, random_offset=1))
    expected = [([168, 68, 15, 158], 9), ([100, 199, 175, 205], 0), ([204, 44, 22, 100], 1)]
    assert [(pixels.tolist(), label) for pixels, label in items] == expected
    assert mg.get_rng_state().equal(before)


# Downloads


@pytest.fixture
def server(tmp_path):
    """The address of a server on this computer, for the files in tmp_path / "served"."""
    (tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}/"
        http.shutdown()


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def test_downloading_mnist(server, tmp_path, monkeypatch, capsys):
    served = write_mnist(tmp_path / "served")
    monkeypatch.setattr(datasets.MNIST, "_train_md5", [md5(served / n) for n in MNIST_FILES[:2]])
    monkeypatch.setattr(datasets.MNIST, "_test_md5", [md5(served / n) for n in MNIST_FILES[2:]])
    monkeypatch.setattr(datasets.MNIST, "mirror", server)
    same(datasets.MNIST(tmp_path, download=True).data, DIGITS)
    same(datasets.MNIST(tmp_path, train=False, download=True).data, DIGITS[3:])
    assert sorted(os.listdir(tmp_path / "MNIST/raw")) == sorted(os.listdir(served))
    assert "#" * 30 in capsys.readouterr().err
    assert len(datasets.MNIST(tmp_path, train=False, download=True)) == 2
    assert capsys.readouterr().err == ""  # nothing was fetched again


def test_a_download_with_the_wrong_checksum_leaves_nothing(server, tmp_path, monkeypatch):
    write_mnist(tmp_path / "served")
    monkeypatch.setattr(datasets.MNIST, "mirror", server)
    with pytest.raises(RuntimeError, match="checksum"):
        datasets.MNIST(tmp_path, download=True)
    assert os.listdir(tmp_path) == ["served"]


def test_downloading_cifar(server, tmp_path, monkeypatch):
    archive = write_cifar(tmp_path / "served")
    monkeypatch.setattr(datasets.CIFAR10, "mirror", server)
    monkeypatch.setattr(datasets.CIFAR10, "_md5", md5(archive))
    assert datasets.CIFAR10(tmp_path / "new/data", False, download=True).targets == [5, 9]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_downloading_an_archive(kind, server, tmp_path):
    write_mnist(tmp_path / "digits")
    archive = Path(shutil.make_archive(tmp_path / "served/all", kind, tmp_path, "digits"))
    fetch = partial(datasets.utils.download_and_extract_archive, server + archive.name)
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / archive.name).write_text("left by a download that broke off")
    fetch(tmp_path / "new", md5=md5(archive), remove_finished=True)
    assert os.listdir(tmp_path / "new") == ["digits"]
    assert sorted(os.listdir(tmp_path / "new/digits")) == sorted(MNIST_FILES)
