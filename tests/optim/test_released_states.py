"""A run that an earlier release saved goes on as it would have there."""

import io
import pickle
import runpy

import pytest
from helpers import ROOT

import minigrad as mg

FIXTURES = ROOT / "tests/fixtures"
MAKER = runpy.run_path(str(FIXTURES / "make_training_states.py"))
WHOLE = pickle.loads((FIXTURES / "schedulers.pickle").read_bytes())


@pytest.fixture(scope="module")
def states():
    return mg.load(FIXTURES / "training_states.safetensors", map_location="numpy")


@pytest.mark.parametrize("run", MAKER["RUNS"], ids=" ".join)
def test_from_state_dicts(run, states):
    optimizer_state, scheduler_state, expected = states[" ".join(run)]
    scheduler = MAKER["build"](*run)
    scheduler.optimizer.load_state_dict(optimizer_state)
    scheduler.load_state_dict(scheduler_state)
    assert scheduler.get_last_lr() == [group["lr"] for group in optimizer_state["param_groups"]]
    assert MAKER["advance"](scheduler, 7) == pytest.approx(expected)


@pytest.mark.parametrize("run", WHOLE, ids=" ".join)
def test_from_a_pickled_scheduler(run, states):
    scheduler = mg.load(io.BytesIO(WHOLE[run]), weights_only=False)
    assert MAKER["advance"](scheduler, 7) == pytest.approx(states[" ".join(run)][2])
