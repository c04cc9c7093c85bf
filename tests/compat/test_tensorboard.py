"""What SummaryWriter writes, read back from the event files."""

import io
import struct

import numpy as np
import pytest

import minigrad as mg
from minigrad.torch.tensorboard import SummaryWriter

Event = pytest.importorskip("tensorboardX.proto.event_pb2").Event
Image = pytest.importorskip("PIL.Image")


def events(folder):
    """{tag: (step, value)}. A record is a length, a checksum, an event and another checksum."""
    (path,) = folder.glob("events.*")
    file, found = io.BytesIO(path.read_bytes()), {}
    while header := file.read(12):
        event = Event.FromString(file.read(struct.unpack("<QI", header)[0] + 4)[:-4])
        found |= {value.tag: (event.step, value) for value in event.summary.value}
    return found


def pixels(value):
    return np.asarray(Image.open(io.BytesIO(value.image.encoded_image_string)))


def test_tensors_reach_the_event_file(tmp_path):
    x = mg.tensor([1.0, 2.0, 4.0], requires_grad=True)
    with SummaryWriter(log_dir=tmp_path) as writer:
        writer.add_scalar("loss", x.sum(), 3)
        writer.add_scalars("both", {"train": x[1], "test": 0.5}, global_step=4)
        writer.add_histogram("weights", values=x)
        writer.add_image("bytes", mg.full((3, 2, 5), 7, dtype=mg.uint8))
        writer.add_images("floats", mg.ones(2, 3, 2, 5))
        writer.add_text("note", "hello")
        writer.flush()
    found = events(tmp_path)
    assert writer.log_dir == str(tmp_path)
    assert (found["loss"][0], found["loss"][1].simple_value) == (3, 7)
    assert events(tmp_path / "both/train")["both"][1].simple_value == 2
    assert (found["weights"][1].histo.num, found["weights"][1].histo.sum) == (3, 7)
    np.testing.assert_array_equal(pixels(found["bytes"][1]), np.full((2, 5, 3), 7))
    np.testing.assert_array_equal(pixels(found["floats"][1]), np.full((2, 10, 3), 255))
    assert found["note/text_summary"][1].tensor.string_val == [b"hello"]


def test_the_default_folder_and_a_skipped_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SummaryWriter(comment="_mine") as writer, pytest.warns(UserWarning, match="skipped"):
        writer.add_graph(mg.nn.Linear(1, 1), mg.ones(1))
    (folder,) = tmp_path.glob("runs/*_mine")
    assert events(folder) == {}
