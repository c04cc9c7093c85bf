"""`python -m minigrad check`. In these programs, a comment names what its line must be told."""

import json
import re
import textwrap

import pytest
from helpers import ROOT

from minigrad.__main__ import main


@pytest.fixture
def check(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def checked(files, *paths):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if type(content) is bytes else content.encode())
        status = main(["check", *(paths or ["."])])
        return status, capsys.readouterr().out.replace("\\", "/")

    return checked


def findings(output):
    """(place, name), for each."""
    found = set()
    for name, places in re.findall(
        r"^(?:minigrad has no )?([^\s;]+).*\n((?:    .*\n)+)", output, re.M
    ):
        found |= {(place.strip(), name) for place in places.splitlines()}
    return found


def notebook(*cells, **metadata):
    made = [{"cell_type": "code", "source": text.splitlines(True)} for text in cells]
    made.insert(0, {"cell_type": "markdown", "source": "torch.prose"})
    return json.dumps({"cells": made, "metadata": metadata, "nbformat": 4})


PROGRAMS = {
    "imports": """
        import torch as th, torch.nn.functional as F, torch.onnx
        import torch.fft  # torch.fft
        from torch import (
            nn as layers,
            sparse_coo_tensor as coo,  # torch.sparse_coo_tensor
        )
        from torchvision.models import resnet18, vit_b_16  # torchvision.models.vit_b_16
        from torchvision import transforms, models
        from torch.nn import *
        import timm.models  # timm
        th.ao.quantization.quantize(F.relu)  # torch.ao
        coo()  # torch.sparse_coo_tensor
        class Net(layers.Conv3d): ...  # torch.nn.Conv3d
        short = F
        print(f"{short.conv3d}")  # torch.nn.functional.conv3d
        transforms.v2.functional.jpeg  # torchvision.transforms.v2.functional.jpeg
        models.ResNet18_Weights.DEFAULT.meta
        models.ResNet18_Weights.IMAGENET1K_V2  # torchvision.models.ResNet18_Weights.IMAGENET1K_V2
        init.nothing_  # torch.nn.init.nothing_
        th.onnx.export(resnet18())  # torch.onnx.export
        th.jit.fork(Net)  # torch.jit.fork
        th.backends.cudnn.anything = True
    """,
    "tensors": """
        import torch
        x = torch.zeros(3)
        x.to_sparse()  # Tensor.to_sparse
        (2 * x[0].exp().T).to_sparse()  # Tensor.to_sparse
        x.numpy().astype(int), x.tolist().append(1), x.shape.index(3), x.max(0).indices
        (x * unknown).astype(int), torch.where(x > 0).count(1)
        for step in range(3):
            x.astype(int)
            x = torch.ones(3).numpy()
        y = torch.ones(1)
        y.note = 1
        y.note
        if step:
            y = y.numpy()
        y.astype(int)
        def f(a: torch.Tensor, b, c: torch.Tensor):
            a.to_sparse()  # Tensor.to_sparse
            b.to_sparse(), y.astype(int)
            if isinstance(c, list):
                c.append(1)
    """,
    "keywords": """
        import torch
        from torch import nn
        nn.Linear(1, 2, bias=False, **options)
        layer = nn.Linear(
            1, 2,
            colour=3,  # torch.nn.Linear(colour=)
        )
        nn.ReLU(colour=3)  # torch.nn.ReLU(colour=)
        layer.train(colour=3)  # torch.nn.Linear.train(colour=)
        torch.sum(input=x, axis=0, keepdims=True), torch.zeros(1, device="cpu")
        torch.sum(x, colour=3)  # torch.sum(colour=)
        nn.MSELoss(size_average=False), nn.functional.l1_loss(x, y, reduce=False)
        nn.MSELoss(colour=3)  # torch.nn.MSELoss(colour=)
        layer.weight.data, layer.anything
        layer(input=1).softmax(colour=3)  # Tensor.softmax(colour=)
    """,
    "own names": """
        import torch, torch.nn.functional as F, torchlike
        from torch import nn, optim
        from d2l import torch as d2l
        from .torch import anything
        import transformers
        torchlike.fft, d2l.fft, self.torch.fft, "torch.fft"
        def f(F, *nn):
            F.fft, nn.fft, optim.fft
        [nn.fft for nn in layers], lambda nn: nn.fft
        class A:
            nn = 3
            def g(self):
                nn.fft  # torch.nn.fft
        with open("x") as optim:
            optim.read()
        try:
            from torch import nested
        except ImportError:
            nested = None
        if hasattr(torch, "fx"):
            torch.fx.Graph
        torch.Tensor.show = print
        torch.ones(1).show(), nn.Added
        args.sparse = True
        torch.sparse  # torch.sparse
        x = torch.ones(1)
        def change():
            global x
            x = []
        change()
        x.append(1)
    """,
    "optional import": """
        try:
            import torch as th
        except ImportError:
            th = None
        def main():
            th.fft  # torch.fft
    """,
}


@pytest.mark.parametrize("title", PROGRAMS)
def test_each_missing_name_and_no_other(title, check):
    text = textwrap.dedent(PROGRAMS[title])
    helpers = {"transformers.py": "import torch\ntorch.nn.Added = 1\nraise SystemExit"}
    status, output = check({"a.py": text} | helpers)
    lines = enumerate(text.splitlines(), 1)
    expected = {(f"a.py:{n}", line.split("# ")[1]) for n, line in lines if "#" in line}
    assert (status, findings(output)) == (1, expected)


def test_the_scripts_that_run_raise_no_alarm(check):
    folders = [str(ROOT / name) for name in ("tests/compat/scripts", "examples")]
    status, output = check({}, *folders)
    assert status == 0, output


def test_a_hint_is_near_or_absent(check):
    _, output = check({"a.py": "import torch\ntorch.nn.Conv2D, torch.quantization"})
    assert "Conv2D; the nearest is torch.nn.Conv2d\n" in output and "quantization\n" in output


def test_a_clean_folder_passes(check):
    files = {"a.py": "import torch\nopen('ran', 'w')\ntorch.ones(1).exp()", "b.txt": "torch.fft"}
    for name in ("env/lib/a.py", ".ipynb_checkpoints/a.py", "__MACOSX/a.py", "._a.py"):
        files[name] = "import torch.fft"
    files |= {"env/pyvenv.cfg": "", "r.ipynb": notebook("x <- 1", kernelspec={"language": "R"})}
    assert check(files) == (
        0,
        "Passed over: env holds installed packages\nPassed over: r.ipynb is in R\n"
        "Files: 1 read, 0 not read. Missing names: 0.\n",
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("content", [
    "\ufeff# é\r\nimport torch\r\ntorch.fft('\\d')\r\n".encode(),
    "# coding: latin-1\nimport torch\ntorch.fft('é')".encode("latin-1"),
])  # fmt: skip
def test_scripts_as_they_are_saved(content, check):
    assert findings(check({"A.PY": content})[1]) == {("A.PY:3", "torch.fft")}


def test_a_notebook(check):
    cells = [
        "!pip install it's \\\n  more\n%matplotlib inline\npip install x\nimport torch as th",
        "%%bash\nth.shell",
        "%%time\nn = (7\n  % 2)\nif n:\n    files = !ls\n    %timeit -n 3 th.fft\nth.ones?",
        "print 'old'",
        "  await th.sparse",
    ]
    status, output = check({"n.ipynb": "\ufeff" + notebook(*cells)}, "n.ipynb")
    places = {("n.ipynb: cell 4, line 6", "torch.fft"), ("n.ipynb: cell 6, line 1", "torch.sparse")}
    assert (status, findings(output)) == (1, places)
    assert re.findall("Not read: (.*?line .)", output) == ["n.ipynb: cell 5, line 1"]


@pytest.mark.parametrize("name, content, cause", [
    ("a.py", "\ndef f(:", "line 2"),
    ("a.py", b"x = '\xe9'", "utf-8"),
    ("a.py", "x = 1".encode("utf-16"), "null bytes|utf-8"),
    ("a.py", "x = " + "1 + " * 2000 + "1", "deep|recursion"),
    ("a.ipynb", "<html>", "not JSON"),
    ("a.ipynb", "[]", "not a notebook"),
], ids=range(6))  # fmt: skip
def test_what_cannot_be_read_is_named_and_fails(name, content, cause, check):
    status, output = check({name: content, "good.py": ""})
    assert status == 1 and re.search(f"Not read: {name}: .*({cause})", output)


def test_a_wrong_path_fails(check):
    status, output = check({"empty/notes.txt": ""}, "empty", "gone")
    assert status == 1 and "empty: it has no scripts" in output and "Not read: gone" in output
