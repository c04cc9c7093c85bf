"""Input that is refused for its values, or for having two meanings."""

import pytest
from helpers import close

import minigrad as mg
from minigrad.nn import functional as F


@pytest.mark.parametrize("size", [3, 5000])
def test_a_captured_step_checks_its_labels_in_every_replay(size):
    logits = mg.zeros(size, requires_grad=True)
    optimizer = mg.optim.SGD([logits], lr=0.0)

    @mg.capture
    def step(labels):
        optimizer.zero_grad()
        loss = F.binary_cross_entropy(logits.sigmoid(), labels)
        loss.backward()
        optimizer.step()
        return loss

    for _ in range(6):
        step(mg.ones(size))
    with pytest.raises(RuntimeError, match="target must be between 0 and 1, got 255") as raised:
        step(mg.full((size,), 255.0))
    assert "step" not in [frame.name for frame in raised.traceback]  # so it was a replay
    step(mg.zeros(size))
    close(logits.grad * size, [0.5] * size)


@pytest.mark.parametrize("key", [[[0, 1], [2, 0]], [range(2), (2, 0)]])
def test_a_short_list_of_lists_is_no_index(key):
    x = mg.arange(9).view(3, 3)
    with pytest.raises(IndexError, match="ambiguous"):
        x[key]
    with pytest.raises(IndexError, match="ambiguous"):
        x[[mg.tensor(0), mg.tensor(1)]] = 0
    assert x[tuple(key)].tolist() == [2, 3]


def test_a_subset_may_have_a_tensor_of_indices():
    data = mg.utils.data
    subset = data.Subset(data.TensorDataset(mg.arange(6).view(3, 2)), mg.tensor([2, 0]))
    ((batch,),) = data.DataLoader(subset, 2)
    assert batch.tolist() == [[4, 5], [0, 1]]
