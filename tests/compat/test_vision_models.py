"""Models against torchvision 0.28's numbers, and their weights from a server on this computer."""

import hashlib
import io
import os
import pickle
import struct
import tarfile
import threading
from collections import OrderedDict
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import URLError

import numpy as np
import pytest
from helpers import close

import minigrad.torch as torch
from minigrad.torch import hub, nn
from minigrad.torch.vision import models
from minigrad.torch.vision.models import resnet, vgg, weights


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    torch.set_default_device("numpy")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for choices in weights.WEIGHTS.values():
        for each in choices:
            monkeypatch.setattr(each.value, "url", each.url.replace(weights.ADDRESS, "nowhere:/"))


class Server(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path.partition("?")[0])
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(content) + ("short" in self.path))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args): ...


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Server) as http:

        def publish(content, name=None):
            name = name or f"net-{hashlib.sha256(content).hexdigest()[:8]}.pth"
            http.files[f"/{name}"] = content
            return f"http://127.0.0.1:{http.server_port}/{name}"

        vars(http).update(files={}, asked=[], publish=publish)
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


def saved(state):
    torch.save(state, file := io.BytesIO())
    return file.getvalue()


# Architectures


def layout(model):
    """A digest of the state dict's keys and shapes, in order."""
    text = str([(key, tuple(x.shape)) for key, x in model.state_dict().items()])
    return hashlib.md5(text.encode()).hexdigest()[:8]


def seeded(library, make):
    library.manual_seed(0)
    model = make().eval()
    with library.no_grad():
        scores = model(library.rand(1, 3, 33, 33))
    return layout(model), [round(x, 5) for x in scores[0, :3].tolist()]


NARROW = {"num_classes": 3, "groups": 2, "width_per_group": 4}
NARROW["replace_stride_with_dilation"] = [False, True, False]


@pytest.mark.parametrize("make, keys, scores", [
    (models.resnet18, "0904c3ec", [0.12039, 0.27878, 0.04441]),
    (lambda: models.ResNet(resnet.Bottleneck, [2, 1, 2, 1], **NARROW),
     "30723ce3", [-0.02187, 0.06105, 0.00018]),
])  # fmt: skip
def test_a_seed_gives_torchvisions_resnet(make, keys, scores):
    assert seeded(torch, make) == (keys, pytest.approx(scores, abs=2e-5))


@pytest.mark.parametrize("name, keys", [
    ("alexnet", "687056d8"), ("resnet101", "dd2892b7"), ("resnet152", "40d0b623"),
    ("resnet18", "0904c3ec"), ("resnet34", "76e652d1"), ("resnet50", "ac3cbc88"),
    ("vgg11", "b15e353c"), ("vgg11_bn", "14147035"), ("vgg13", "75f155fd"),
    ("vgg13_bn", "a6432b2f"), ("vgg16", "68e755a5"), ("vgg16_bn", "8381369d"),
    ("vgg19", "983e3fab"), ("vgg19_bn", "965388ac"),
])  # fmt: skip
def test_keys_and_shapes_are_torchvisions(name, keys, monkeypatch):
    def hollow(layer):  # its weights take no memory, and no draws
        def make(inputs, outputs, *args, **named):
            made = layer(1, 1, *args, **named)
            made.weight.data = made.weight.detach().expand(outputs, inputs, *made.weight.shape[2:])
            if made.bias is not None:
                made.bias.data = made.bias.detach().expand(outputs)
            return made

        return type("Hollow", (), {"__new__": lambda _, *args, **named: make(*args, **named)})

    for layer in ("Linear", "Conv2d"):
        monkeypatch.setattr(resnet.nn, layer, hollow(getattr(nn, layer)))
    for draw in ("kaiming_normal_", "normal_", "zeros_"):
        monkeypatch.setattr(resnet.nn.init, draw, lambda *args, **named: None)
    assert layout(models.get_model(name)) == keys


def test_blocks_can_start_as_the_identity():
    model = models.ResNet(resnet.BasicBlock, [1, 0, 0, 0], zero_init_residual=True).eval()
    x = torch.rand(1, 64, 2, 2)
    assert model.layer1(x).equal(x)


@pytest.mark.filterwarnings("error")
def test_a_block_can_be_captured():
    torch.set_default_device("opencl")
    block = resnet.BasicBlock(2, 2).eval().requires_grad_(False)
    step = torch.capture(lambda x: block(x))
    for x in torch.rand(4, 1, 2, 3, 3):
        close(step(x.clone()), block(x))
    assert "not yet replayed" not in str(step)


def test_the_layers_of_a_vgg():
    kinds = [type(layer).__name__ for layer in vgg.make_layers([4, "M"], batch_norm=True)]
    assert kinds == ["Conv2d", "BatchNorm2d", "ReLU", "MaxPool2d"]


# Choosing weights


@pytest.fixture
def tiny(server, monkeypatch):
    """In the place of ResNet-50, one weight. Version 1 of it is 1, and version 2 is 2."""
    for version, each in enumerate(models.ResNet50_Weights, 1):
        url = server.publish(saved({"weight": torch.full((1, 1), float(version))}))
        monkeypatch.setattr(each.value, "url", url)
    monkeypatch.setitem(weights.BUILDERS, "resnet50", None)
    return weights.builder("resnet50", models.ResNet50_Weights, lambda: nn.Linear(1, 1, False))


@pytest.mark.parametrize("choice, version", [
    ({"weights": models.ResNet50_Weights.DEFAULT}, 2),
    ({"weights": models.ResNet50_Weights.IMAGENET1K_V1}, 1),
    ({"weights": "DEFAULT"}, 2),
    ({"weights": "ResNet50_Weights.IMAGENET1K_V1"}, 1),
    ({"pretrained": True}, 1),
    ({"weights": True}, 1),
])  # fmt: skip
def test_each_way_to_ask_for_weights(choice, version, tiny):
    assert tiny(**choice).weight.item() == version


def test_no_weights_and_wrong_ones_download_nothing(tiny, server):
    assert abs(tiny(pretrained=False).weight.item()) < 1
    with pytest.raises(TypeError, match="one of ResNet50_Weights, got VGG11_Weights.IMAGENET1K_V1"):
        tiny(weights=models.VGG11_Weights.DEFAULT)
    with pytest.raises(KeyError, match="no IMAGENET1K_V3"):
        tiny(weights="IMAGENET1K_V3")
    with pytest.raises(ValueError, match="has 1000 classes"):
        tiny(pretrained=True, num_classes=2)
    assert not server.asked


def test_what_comes_with_the_weights():
    chosen = models.get_weight("ResNet50_Weights.DEFAULT")
    assert chosen is models.get_model_weights(models.resnet50).IMAGENET1K_V2
    assert pickle.loads(pickle.dumps(chosen)) is chosen
    names = chosen.meta["categories"]
    assert (len(names), names[0], names[207]) == (1000, "tench", "golden retriever")
    prepared = chosen.transforms()(torch.full((3, 232, 240), 255, dtype=torch.uint8))
    assert prepared.shape == (3, 224, 224)
    close(prepared[:, 0, 0], [0.515 / 0.229, 0.544 / 0.224, 0.594 / 0.225])


def test_other_models_can_be_imported_and_are_refused_by_name():
    from minigrad.torch.vision.models import ViT_B_16_Weights, vit_b_16

    with pytest.raises(NotImplementedError, match="no torchvision.models.vit_b_16$"):
        vit_b_16()
    with pytest.raises(AttributeError, match="no torchvision.models.ViT_B_16_Weights$"):
        _ = ViT_B_16_Weights.DEFAULT


def test_hub_builds_only_torchvisions_models(monkeypatch):
    monkeypatch.setattr(models, "alexnet", dict)
    assert hub.load("pytorch/vision:v0.10.0", "alexnet", verbose=False, dropout=0) == {"dropout": 0}
    with pytest.raises(NotImplementedError, match="not someone/vision"):
        hub.load("someone/vision", "alexnet")


# Downloads


def test_a_file_is_downloaded_once_into_pytorchs_cache(server, tmp_path, capsys):
    url = server.publish(saved({"x": torch.arange(3)}))
    for load in (hub.load_state_dict_from_url, torch.utils.model_zoo.load_url):
        assert load(f"{url}?dl=1", check_hash=True)["x"].tolist() == [0, 1, 2]
    assert os.listdir(tmp_path / "home/hub/checkpoints") == [os.path.basename(url)]
    assert len(server.asked) == capsys.readouterr().err.count("#" * 30) == 1
    hub.load_state_dict_from_url(url, tmp_path / "new", progress=False, file_name="x.pt")
    assert os.listdir(tmp_path / "new") == ["x.pt"] and "#" not in capsys.readouterr().err


def test_where_the_cache_is(tmp_path, monkeypatch):
    monkeypatch.delenv("TORCH_HOME")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert hub.get_dir() == str(tmp_path / "torch/hub")
    monkeypatch.setattr(hub, "_chosen_dir", None)
    hub.set_dir(tmp_path)
    assert hub.get_dir() == str(tmp_path)


@pytest.mark.parametrize("name, error, message", [
    ("net-0123abcd.pth", RuntimeError, "wrong checksum.*should begin with 0123abcd"),
    ("short.pth", URLError, "broke off 1 bytes before the end"),
    ("gone.pth", URLError, "404.*save it as .*checkpoints.gone.pth"),
])  # fmt: skip
def test_a_failed_download_leaves_nothing(name, error, message, server, tmp_path, monkeypatch):
    url = server.publish(saved({}), name)
    server.files.pop("/gone.pth", None)
    monkeypatch.setattr(models.ResNet18_Weights.DEFAULT.value, "url", url)
    with pytest.raises(error, match=message):
        models.resnet18(pretrained=True)
    assert not os.listdir(tmp_path)


def test_a_failed_download_spares_the_old_file(server, tmp_path):
    (tmp_path / "data.csv").write_text("old")
    with pytest.raises(RuntimeError, match="checksum"):
        hub.download_url_to_file(server.publish(b"new"), tmp_path / "data.csv", "0123")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_page_in_place_of_the_weights_is_named(server):
    with pytest.raises(RuntimeError, match="login.pth.*delete it"):
        hub.load_state_dict_from_url(server.publish(b"<html>", "login.pth"))


# Checkpoints from PyTorch's first year, written here as it wrote them

FLOATS = np.arange(7, dtype="<f4")
STORAGE = struct.pack("<q", len(FLOATS)) + FLOATS.tobytes()


def text(string):
    return b"U" + bytes([len(string)]) + string.encode()


def state_dict(tensor):
    """Python 2's pickle of {"weight": Parameter(tensor)}."""
    parameter = b"ctorch.nn.parameter\nParameter\n" + tensor + b"\x85R(\x88\x89Ntb"
    return b"\x80\x02ccollections\nOrderedDict\n]](" + text("weight") + parameter + b"ea\x85R."


def as_tar(function=b"ctorch\nFloatStorage\n"):
    def number(n):
        return pickle.dumps(n, 2)

    storage = b"\x80\x02(K\x01" + text("cuda:0") + function + b"t."
    tensor = b"\x80\x02(K\x02K\x01ctorch\nFloatTensor\nt." + struct.pack("<6q", 2, 3, 2, 1, 3, 1)
    members = {
        "sys_info": number({}),
        "pickle": state_dict(text("2") + b"Q"),
        "tensors": number(1) + tensor,
        "storages": number(1) + storage + STORAGE + number([]),
    }
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


def as_pickles():
    start = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
    storage = b"(" + text("storage") + b"ctorch\nFloatStorage\n" + text("1") + text("cpu")
    state = b"(" + storage + b"K\x07NtQK\x01K\x03K\x02\x86K\x01K\x03\x86t"
    pickles = [pickle.dumps(x, 2) for x in start]
    pickles += [state_dict(b"ctorch\nFloatTensor\n)R" + state + b"b"), pickle.dumps(["1"], 2)]
    return b"".join(pickles) + STORAGE


@pytest.mark.parametrize("write", [as_tar, as_pickles])
def test_an_early_checkpoint(write, server):
    state = hub.load_state_dict_from_url(server.publish(write()))
    assert type(state) is OrderedDict and state["weight"].tolist() == [[1, 4], [2, 5], [3, 6]]
    with pytest.raises(RuntimeError, match="cut.pth: damaged"):
        hub.load_state_dict_from_url(server.publish(write()[:-9][:2000], "cut.pth"))


def test_an_early_checkpoint_runs_no_code(server):
    with pytest.raises(RuntimeError, match="it needs os.getcwd"):
        hub.load_state_dict_from_url(server.publish(as_tar(b"cos\ngetcwd\n)R")))
