"""Pictures as people really save them. What is expected is what torchvision 0.28 decodes."""

import numpy as np
import pytest

import minigrad as mg
from minigrad.torch.vision import datasets, io

Image = pytest.importorskip("PIL.Image")

RGB = np.array([[[255, 0, 0], [10, 200, 30], [7, 7, 7]]], "u1")
PICTURE = Image.fromarray(RGB)
same = np.testing.assert_array_equal


@pytest.fixture(autouse=True)
def _on_the_host():
    mg.set_default_device("numpy")


@pytest.fixture
def read(tmp_path):
    def saved_and_read(image, name, *args, **options):
        image.save(tmp_path / name, **options)
        pixels = io.read_image(tmp_path / name, *args)
        assert pixels.dtype is mg.uint8
        return pixels.numpy()

    return saved_and_read


def test_channels_come_as_stored_or_as_asked(read):
    clear = PICTURE.copy()
    clear.putalpha(9)
    same(read(clear, "a.PNG")[:, 0, 1], [10, 200, 30, 9])
    same(read(clear, "a.png", io.ImageReadMode.RGB), RGB.transpose(2, 0, 1))
    same(read(clear, "a.png", "gray_alpha"), [[[76, 123, 7]], [[9, 9, 9]]])
    same(read(Image.new("1", (1, 1), 1), "a.png"), [[[255]]])
    same(read(Image.new("L", (1, 1), 5), "a.jpg", "RGB"), [[[5]]] * 3)


def test_a_palette_gives_its_indices_unless_colours_are_asked_for(read):
    mask = Image.fromarray(np.array([[2, 0]], "u1"))
    mask.putpalette(RGB.tobytes())
    same(read(mask, "a.png"), [[[2, 0]]])
    same(read(mask, "a.png", "RGBA", transparency=2)[:, 0].T, [[7, 7, 7, 0], [255, 0, 0, 255]])
    same(read(mask, "a.gif")[:, 0].T, [[7, 7, 7], [255, 0, 0]])
    moving = read(mask, "a.gif", save_all=True, append_images=[mask.rotate(180)])
    assert moving.shape == (2, 3, 1, 2)


def test_cmyk(read):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    same(read(cyan, "a.jpg")[:, 0, 0], [0, 255, 255, 255])
    same(read(cyan, "a.jpg", "RGB")[:, 0, 0], [0, 255, 255])


def test_a_photo_is_turned_only_if_asked(read):
    exif = Image.Exif()
    exif[0x112] = 6  # turn it clockwise
    same(read(PICTURE, "a.png", exif=exif), RGB.transpose(2, 0, 1))
    same(read(PICTURE, "a.png", "RGB", True, exif=exif), RGB.transpose(2, 1, 0))


def test_sixteen_bits_are_refused(read):
    with pytest.raises(RuntimeError, match="deep.png has more than 8 bits"):
        read(Image.fromarray(np.full((1, 1), 300, "u2")), "deep.png")


def test_writing_and_decoding_bytes(tmp_path):
    planes = mg.tensor(RGB).permute(2, 0, 1)
    io.write_png(planes, tmp_path / "a.jpg")  # what is in a file counts, and not its name
    assert io.decode_image(io.read_file(tmp_path / "a.jpg")).equal(planes)
    with pytest.raises(RuntimeError, match="uint8 picture"):
        io.write_jpeg(planes.float(), tmp_path / "b.jpg")
    with pytest.raises(FileNotFoundError, match="b.jpg"):
        io.read_image(tmp_path / "b.jpg")


@pytest.mark.parametrize("name, length, cause", [
    ("cut.png", 45, "truncated"), ("empty.JPG", 0, "cannot identify"), ("._a.png", 0, "macOS"),
])  # fmt: skip
def test_a_file_that_is_no_picture_is_named(name, length, cause, tmp_path):
    (folder := tmp_path / "cats").mkdir()
    for junk in (tmp_path / ".DS_Store", folder / ".DS_Store", folder / "Thumbs.db"):
        junk.touch()
    PICTURE.save(folder / name)
    (folder / name).write_bytes((folder / name).read_bytes()[:length])
    data = datasets.ImageFolder(tmp_path)
    assert len(data) == 1
    for use in (lambda: data[0], lambda: io.read_image(folder / name)):
        with pytest.raises(OSError, match=f"{name} as a picture.*{cause}"):
            use()
