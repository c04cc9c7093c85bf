import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT

import minigrad as mg
from minigrad import nn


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
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(RuntimeError, match="weights is not a whole safetensors file"):
            mg.load(path)


def test_foreign_files_are_refused_and_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "pickle").write_bytes(pickle.dumps(Trap()))
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("data.pkl", pickle.dumps(Trap()))
    for name, outline in [("newer", json.dumps({"version": 2})), ("damaged", "{")]:
        safetensors.numpy.save_file({}, tmp_path / name, {"minigrad": outline})
    expected = {
        "pickle": "not a whole",
        "model.pt": "torch.save",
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
