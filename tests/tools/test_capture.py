"""A captured step gives the eager numbers, whether it is replayed or not."""

import dataclasses
import re
import sys
from collections import OrderedDict, deque
from contextlib import nullcontext, suppress
from fractions import Fraction
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import allocated, close, leaf

import minigrad as mg
from minigrad import nn, optim, viz
from minigrad.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error:capture")
RATE = 0.1


@pytest.fixture
def same(replays, backwards):
    """Runs a story eagerly and captured. It must give the same, and really be replayed."""

    def compare(story, at_least=3):
        def outcome(wrap):
            mg.manual_seed(0)
            return [x.numpy() if isinstance(x, mg.Tensor) else x for x in story(wrap)]

        outcomes = [outcome(lambda step: step), outcome(mg.capture)]
        assert len(replays) >= at_least
        backwards()
        for eager, captured, reordered in zip(*outcomes, outcome(mg.capture), strict=True):
            close(captured, eager, 1e-4, 1e-5)
            np.testing.assert_array_equal(reordered, captured)

    return compare


@pytest.fixture
def eagerly(replays):
    """The story must give the same under capture, never be replayed, and say why once."""

    def compare(story, reason):
        mg.manual_seed(0)
        expected = story(lambda step: step)
        mg.manual_seed(0)
        with pytest.warns(UserWarning, match=reason) as said:
            found = story(mg.capture)
        assert len(said) == 1 and not replays
        assert [*map(repr, found)] == [*map(repr, expected)]

    return compare


def batch(rows=6):
    return mg.randn(rows, 4), mg.randint(0, 3, (rows,))


def trainer(*middle, kind=optim.Adam, **settings):
    model = nn.Sequential(nn.Linear(4, 8), *middle, nn.Tanh(), nn.Linear(8, 3))
    optimizer = kind(model.parameters(), lr=0.05, **settings)

    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return SimpleNamespace(model=model, optimizer=optimizer, step=step)


def state(t):
    return [
        *t.model.state_dict().values(),
        *(p.grad for p in t.model.parameters() if p.grad is not None),
    ]


@pytest.mark.parametrize(
    "kind, settings",
    [
        (optim.SGD, {}), (optim.SGD, {"momentum": 0.9, "nesterov": True}), (optim.AdamW, {}),
        (optim.Adam, {"amsgrad": True}), (optim.Adagrad, {"lr_decay": 0.1}), (optim.Adadelta, {}),
        (optim.RMSprop, {"momentum": 0.5}),
    ],
)  # fmt: skip
def test_every_optimizer_with_dropout_and_running_statistics(same, kind, settings):
    def story(wrap):
        t = trainer(nn.Tanh(), nn.BatchNorm1d(8), nn.Dropout(0.3), kind=kind, **settings)
        step = wrap(t.step)
        losses = [step(*batch()) for _ in range(8)]
        steps = [each.get("step", 0) for each in t.optimizer.state.values()]
        return [*losses, *state(t), *steps, mg.rand(3)]

    same(story, 5)


def assign(t):
    t.model.load_state_dict(trainer(nn.Dropout()).model.state_dict(), assign=True)


def swap_data(t):
    for p in t.model.parameters():
        p.data = p.data * 0.5


def reorder(state):
    state["exp_avg"] = state.pop("exp_avg")  # the same entries, in another order


CHANGES = {
    "rate": lambda t: t.optimizer.param_groups[0].update(lr=0.001, betas=(0.5, 0.9)),
    "state reordered": lambda t: reorder(t.optimizer.state[t.model[0].bias]),
    "amsgrad": lambda t: t.optimizer.param_groups[0].update(amsgrad=True),
    "eval": lambda t: t.model.eval(),
    "p": lambda t: setattr(t.model[1], "p", 0.7),
    "frozen": lambda t: t.model[0].requires_grad_(False),
    "layer replaced": lambda t: t.model.__setitem__(2, nn.ReLU()),
    "layer added": lambda t: t.model.append(nn.Tanh()),
    "module hook": lambda t: t.model[0].register_forward_hook(lambda m, x, y: y * 2),
    "tensor hook": lambda t: t.model[0].bias.register_hook(lambda g: -g),
    "assigned": assign,
    "data": swap_data,
    "state loaded": lambda t: t.optimizer.load_state_dict(t.optimizer.state_dict()),
    "state cleared": lambda t: t.optimizer.state.clear(),
    "parameter dropped": lambda t: t.optimizer.param_groups[0]["params"].pop(),
    "grads cleared": lambda t: t.model.zero_grad(),
    "seed": lambda t: mg.manual_seed(5),
    "cache emptied": lambda t: mg.memory.empty_cache(),
}  # fmt: skip


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_calls(same, change):
    def story(wrap):
        t = trainer(nn.Dropout(0.2))
        step = wrap(t.step)
        losses = [step(*batch()) for _ in range(5)]
        CHANGES[change](t)
        return [*losses, *[step(*batch()) for _ in range(6)], *state(t)]

    same(story, 4)


@pytest.mark.parametrize("inside", [True, False])
def test_a_scheduler_and_clipping(same, inside):
    def story(wrap):
        t = trainer()
        scheduler = optim.lr_scheduler.OneCycleLR(t.optimizer, 0.1, 20)

        @wrap
        def step(x, y):
            F.cross_entropy(t.model(x), y).backward()
            norm = nn.utils.clip_grad_norm_(t.model.parameters(), 0.1)
            t.optimizer.step(), t.optimizer.zero_grad()
            if inside:
                scheduler.step()
            return norm

        norms = [(step(*batch()), inside or scheduler.step())[0] for _ in range(10)]
        return [*norms, *state(t), scheduler.last_epoch, *scheduler.get_last_lr()]

    same(story, 7)


def test_gradients_that_add_up_over_several_calls(same):
    def story(wrap):
        t, kept = trainer(), []
        step = wrap(lambda x, y: F.cross_entropy(t.model(x), y).backward())
        for n in range(1, 16):
            step(*batch())
            if n % 3 == 0:
                kept.append(t.model[0].weight.grad)
                t.optimizer.step(), t.optimizer.zero_grad()
        return kept + state(t)

    same(story, 8)


def test_variables_and_attributes_that_change_later(same, monkeypatch):
    def story(wrap):
        w, config, scale, table = leaf([1, 2]), SimpleNamespace(shift=0.0), 1.0, np.ones(2, "f4")

        @wrap
        def step():
            w.grad = None
            ((w - config.shift) ** 2 * scale * mg.tensor(table)).sum().backward()
            w.data = w.data - RATE * w.grad
            return w

        seen = []
        for n in range(25):
            config.shift, scale, table[0] = float(n >= 5), 1.0 + (n >= 10), 1 + (n >= 15)
            monkeypatch.setitem(globals(), "RATE", 0.1 if n < 20 else 0.01)
            seen.append(step().clone())
        return seen

    same(story, 10)


def test_random_draws_follow_the_eager_stream(same):
    def story(wrap):
        data, own = mg.randn(20, 3), mg.Generator().manual_seed(1)

        @wrap
        def step():
            rows = data[mg.randint(0, 20, (4,))] + mg.randn(4, 3, generator=own)
            picked = rows.softmax(-1).multinomial(1)
            return rows, picked, mg.randperm(5), mg.zeros(3).uniform_(1, 2), mg.rand(2).bernoulli()

        return [x for _ in range(6) for x in step()]

    same(story)


def test_spare_normals_and_draws_in_memory_order_follow_the_eager_stream(same):
    def story(wrap):
        weights = mg.rand(5, 4).T

        @wrap
        def step():
            filled = [mg.zeros(3, 7).T.normal_(), mg.zeros(9).random_(), mg.zeros(9).bernoulli_()]
            alike = [mg.randn_like(weights), mg.randint_like(weights, 9)]
            chosen = [weights.multinomial(3), weights.multinomial(3, True)]
            return mg.randn(1), *filled, *alike, *chosen

        return [x for _ in range(6) for x in (*step(), mg.randn(1))]

    same(story)


def test_labels_that_first_appear_later(same):
    def story(wrap):
        t, table = trainer(), mg.randn(5, 4)
        step = wrap(lambda i, y: t.step(table[i], y + 0))
        early = [step(mg.tensor([1, 1, 1]), mg.tensor([2, 2, 2])) for _ in range(4)]
        return [*early, step(mg.tensor([-1, 0, -5]), mg.tensor([0, -100, 1])), *state(t)]

    same(story, 2)


@pytest.mark.parametrize("via", [lambda y: y, lambda y: y.flip(0) * 1])
def test_a_bad_label_moves_no_weight(replays, via):
    t = trainer()
    step = mg.capture(lambda x, y: t.step(x, via(y)))
    for _ in range(5):
        step(*batch(2))
    before = [p.numpy() for p in t.model.parameters()]
    with pytest.raises(IndexError, match="index 3 is out of range"):
        step(mg.randn(2, 4), mg.tensor([0, 3]))
    assert len(replays) == 3 and t.optimizer.state[t.model[0].bias]["step"] == 5
    assert all((p.numpy() == old).all() for p, old in zip(t.model.parameters(), before))


def written_through_slices(x):
    y = x.clone()
    y[1:3] += x[::2]
    return y[None, 1:]


def seeded_inside(x):
    mg.manual_seed(3)
    return x * mg.rand(4)


STEPS = {
    "float16": lambda x: (x.half() + 0.1).sum() * mg.finfo(mg.float16).eps,
    "bfloat16": lambda x: x.to(mg.bfloat16) * mg.bfloat16.itemsize,
    "uint8": lambda x: (x.byte() * 77 + 200) / mg.iinfo(mg.uint8).max,
    "slices": written_through_slices,
    "a seed": seeded_inside,
    "draws": lambda x: x * mg.randn(4) + mg.randperm(4),
}


@pytest.mark.parametrize("name", STEPS)
def test_narrow_dtypes_slices_and_seeds_are_replayed(same, name):
    def story(wrap):
        step = wrap(STEPS[name])
        return [step(mg.arange(4.0) + n) for n in range(6)]

    same(story)


def test_a_late_integer_zero_divisor(replays):
    step = mg.capture(lambda n: 6 // n)
    assert [step(mg.tensor([n])).item() for n in (1, 2, 3, 6)] == [6, 3, 2, 1]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        step(mg.tensor([0]))


def test_arguments_that_are_views_aliases_or_written_to(same):
    def story(wrap):
        data, out = mg.randn(30), []

        @wrap
        def step(a, b):
            a.mul_(2)
            return {"sum": a + b + data[:3], "views": [a[1:], b], "plain": 3}

        for i in [*range(10), *range(10)]:
            a = data[i : i + 3] if i < 5 else mg.randn(3)
            found = step(a, b=a if i % 2 else data[i + 1 : i + 4])
            out += found["sum"], *map(mg.clone, found["views"]), found["plain"], a.clone()
        return [*out, data]

    same(story, 1)


def test_an_argument_that_the_step_also_reaches(same):
    def story(wrap):
        many = [mg.ones(3) for _ in range(300)]

        @wrap
        def step(x):
            x.copy_(x.flip(0) + mg.arange(3))
            return many[0].cumsum(0), many[0] * x

        return [each for x in [mg.zeros(3)] * 4 + [many[0]] * 4 for each in step(x)]

    same(story)


def test_an_error_in_the_middle_of_a_replay_leaves_what_eager_leaves(same):
    def story(wrap):
        a, b = trainer(), trainer()
        step, (x, y) = wrap(lambda x, y: a.step(x, y) + b.step(x, y)), batch()
        losses = [step(x, y) for _ in range(4)]
        b.optimizer.param_groups[0]["lr"] = -1
        with pytest.raises(ValueError, match="lr must be"):
            step(x, y)
        weights = [p.detach().clone() for t in (a, b) for p in t.model.parameters()]
        b.optimizer.param_groups[0]["lr"] = 0.01
        return [*losses, *weights, step(x, y), step(x, y)]

    same(story, 2)


def test_numbers_that_an_empty_tensor_does_not_take(same):
    def story(wrap):
        weights = [mg.ones(n, requires_grad=True) for n in (0, 3, 0)]
        optimizer = mg.optim.Adam(weights, lr=0.1)

        @wrap
        def step(x):
            optimizer.zero_grad()
            sum((F.dropout(w, 0.5) * x).sum() for w in weights).backward()
            optimizer.step()
            return weights[1] * x + 2

        results = [step(mg.randn(1)) for _ in range(7)]
        return results + [optimizer.state[w]["step"] for w in weights]

    same(story)


def test_a_learning_rate_that_is_no_float(same):
    def story(wrap):
        w = mg.ones(3, requires_grad=True)
        w.grad, optimizer = mg.ones(3), mg.optim.SGD([w], lr=Fraction(1, 10))
        step = wrap(lambda: optimizer.step())
        for n in range(8):
            optimizer.param_groups[0]["lr"] = Fraction(1, 10 if n < 5 else 3)
            step()
        return [w]

    same(story)


def test_slices_of_one_dataset_and_many_stacked_pieces(same):
    def story(wrap):
        data = mg.randn(40, 2)
        step = wrap(lambda x, *more: mg.stack([x, *more, x * 2]))
        return [step(data[i], *[mg.randn(2) for _ in range(9)]) for i in range(8)]

    same(story, 6)


def test_empty_tensors(same):
    def story(wrap):
        step = wrap(lambda x, nothing: (mg.cat([nothing, x]), x[:0] * 2, nothing.sum()))
        return [y for _ in range(5) for y in step(mg.randn(3), mg.zeros(0))]

    same(story)


def test_the_gradient_of_an_argument(same):
    def story(wrap):
        model = nn.Linear(4, 3).requires_grad_(False)
        step = wrap(lambda x, y: F.cross_entropy(model(x.requires_grad_()), y).backward())
        batches = [batch() for _ in range(5)]
        return [(step(x, y), x.grad)[1] for x, y in batches] + [batches[-1][0].requires_grad]

    same(story)


def test_a_method_with_convolution_recurrence_attention_and_a_checkpoint(same):
    def story(wrap):
        class Model(nn.Module):
            def __init__(self):
                self.conv, self.lstm = (
                    nn.Conv2d(1, 2, 3, padding=1),
                    nn.LSTM(6, 8, batch_first=True),
                )
                self.block = nn.TransformerEncoderLayer(8, 2, 5, 0.1, batch_first=True)

            @wrap
            def step(self, x):
                self.zero_grad()
                h = self.lstm(F.max_pool2d(self.conv(x).relu(), 2).flatten(1, 2))[0]
                y = mg.utils.checkpoint.checkpoint(self.block, h)
                mg.fuse(lambda y: y.sin() * y)(y).sum().backward()
                return y

        model = Model()
        return [*[model.step(mg.randn(2, 1, 6, 12)) for _ in range(6)], model.conv.weight.grad]

    same(story)


def test_elementwise_neighbours_are_merged_unless_they_cross(same):
    def chain(x):
        for _ in range(3):
            x = (x * 1.1 + 0.1).tanh()
        return x

    def crossing(x):
        y = x.exp()
        z = y + y.T  # needs all of y first
        y[0] += z[1]
        y[1:3] = y[:2] * 2
        return mg.stack([z * y[:1] + (y > 1), y.flip(0), z])

    def story(wrap):
        steps.extend(map(wrap, (chain, crossing)))
        return [step(mg.randn(70, 70)) for step in steps[-2:] for _ in range(4)]

    steps = []
    same(story, 4)
    assert "1 launches; 0 temporary blocks" in str(steps[-2])


def test_training_and_evaluating_in_turn_keeps_both_recordings(replays):
    t = trainer(nn.Dropout())
    step = mg.capture(mg.no_grad()(lambda x: t.model(x)))
    for n in range(12):
        t.model.train(n % 2 == 0)
        y = step(x := mg.randn(6, 4))
    close(y, t.model(x))
    assert len(replays) == 8 and not y.requires_grad


def test_a_step_that_sets_the_mode_itself_keeps_its_plan(replays):
    t = trainer(nn.Dropout())
    step = mg.capture(lambda x: t.model.train()(x))
    for _ in range(3):
        t.model.eval()
        for _ in range(4):
            step(mg.randn(6, 4))
    assert len(replays) == 1 + 3 + 3 and str(step).count("launches") == 1


def test_versions_are_bumped(replays):
    t = trainer()
    step = mg.capture(t.step)
    for _ in range(4):
        step(*batch())
    stale = t.model(batch()[0]).sum()
    step(*batch())
    with pytest.raises(RuntimeError, match="inplace"):
        stale.backward()
    assert len(replays) == 2


def test_a_replayed_result_refuses_backward():
    w = leaf([1, 2])
    step = mg.capture(lambda: w * w)
    results = [step() for _ in range(4)]
    with pytest.raises(RuntimeError, match="call backward inside the step"):
        (results[-1] + w).sum().backward()
    assert w.grad is None


def test_backward_outside_from_the_start_keeps_a_step_eager(eagerly):
    def story(wrap):
        w = leaf([1, 2])
        step = wrap(lambda: w * w)
        for _ in range(5):
            step().sum().backward()
        return [w.grad]

    eagerly(story, "goes backward through its result")


EAGER = {
    "item": (lambda x, o: x * x.sum().item(), "reads a tensor's value"),
    "known item": (lambda x, o: x[mg.tensor(1)], "reads a tensor's value"),
    "text": (lambda x, o: len(str(x)), "reads a tensor's value"),
    "mask": (lambda x, o: x[x > 0], "reads a tensor's value"),
    "device": (lambda x, o: x * mg.ones(3, device="numpy").to(x.device), "another device"),
    "kept": (lambda x, o: o.kept.append(x * 2) or sum(o.kept), "changes `kept`"),
    "outer graph": (lambda x, o: mg.autograd.grad(o.y, o.w, retain_graph=True)[0], "from outside"),
    "new optimizer": (lambda x, o: optim.SGD([o.w], 0.1).step() or o.w + 0, "made in the step"),
}


@pytest.mark.parametrize("name", EAGER)
def test_what_a_replay_cannot_do_is_done_eagerly_and_its_line_is_named(eagerly, name):
    function, reason = EAGER[name]

    def story(wrap):
        step, w = wrap(function), leaf([3])
        outside = SimpleNamespace(w=w, y=w * w, kept=[])
        return [step(mg.randn(3), outside) for _ in range(6)]

    eagerly(story, f"test_capture.py:{function.__code__.co_firstlineno} .*{reason}")


def test_a_rate_that_is_set_and_put_back(eagerly):
    def story(wrap):
        t = trainer()
        group = t.optimizer.param_groups[0]

        @wrap
        def step(x, y):
            group["lr"] = 0.001
            loss = t.step(x, y)
            group["lr"] = 0.05
            return loss

        return [step(*batch()) for _ in range(7)]

    eagerly(story, "changes `group` for the step at")


def test_what_a_schedule_reads_is_set_and_put_back(eagerly):
    def story(wrap):
        t, config = trainer(), SimpleNamespace(factor=1)
        scheduler = optim.lr_scheduler.LambdaLR(t.optimizer, lambda epoch: config.factor)

        @wrap
        def step(x, y):
            config.factor = 0.1
            scheduler.step()
            config.factor = 1
            return t.step(x, y)

        return [step(*batch()) for _ in range(7)]

    eagerly(story, "changes `factor`")


def test_a_rate_that_the_step_both_schedules_and_reads(eagerly):
    def story(wrap):
        optimizer = trainer().optimizer
        scheduler, group = optim.lr_scheduler.StepLR(optimizer, 6), optimizer.param_groups[0]
        step = wrap(lambda x: scheduler.step() or x * group["lr"])
        return [step(mg.ones(1)) for _ in range(8)]

    eagerly(story, "whose rates the step also uses")


def test_an_epoch_that_the_step_computes_as_a_tensor(eagerly):
    def story(wrap):
        scheduler = optim.lr_scheduler.ExponentialLR(trainer().optimizer, 0.5)
        step = wrap(lambda epoch: scheduler.step(epoch + 1))
        return [step(mg.tensor(n)) or scheduler.get_last_lr() for n in range(5)]

    eagerly(story, "a tensor that the step made")


def test_a_result_that_is_an_object(eagerly):
    @dataclasses.dataclass
    class Output:
        loss: mg.Tensor

    def story(wrap):
        step = wrap(lambda x: Output(x * 2))
        return [output.loss for output in [step(mg.randn(2)) for _ in range(5)]]

    eagerly(story, "of type Output")


def test_a_result_that_is_a_new_leaf(eagerly):
    def story(wrap):
        @wrap
        def step(x):
            x = x.clone().requires_grad_()
            (x * x).sum().backward()
            return x

        return [step(mg.randn(2)).grad for _ in range(5)]

    eagerly(story, "returns a new leaf")


def test_an_error_that_the_step_would_catch(eagerly):
    def story(wrap):
        table = mg.randn(5)

        @wrap
        def step(i):
            try:
                return table[i]
            except IndexError:
                return table[:1]

        return [step(mg.tensor([i])) for i in range(7)]

    eagerly(story, "may catch an error")


def test_a_mode_that_is_changed_for_good(eagerly):
    def story(wrap):
        step, seen = wrap(lambda x: mg.set_grad_enabled(False) and x), []
        for _ in range(5):
            with mg.enable_grad():
                step(mg.ones(1))
                seen.append(mg.is_grad_enabled())
        return seen

    eagerly(story, "leaves a mode")


def test_a_function_of_the_library_that_is_replaced(eagerly, monkeypatch):
    def story(wrap):
        step, factors = wrap(lambda x: x.tanh()), iter(range(9))
        monkeypatch.setattr(mg.Tensor, "tanh", lambda x: x * (next(factors) // 4))
        return [step(mg.ones(1)) for _ in range(6)]

    eagerly(story, "by an unwatched way")


def test_order_is_part_of_a_call(same):
    def story(wrap):
        a, b = mg.randn(2), mg.randn(2)
        by_name = wrap(lambda guess, target: guess - target)
        by_key = wrap(lambda batch: mg.cat([batch["a"], *batch.values()]))
        early = [(by_name(guess=a, target=b), by_key({"a": a, "b": b})) for _ in range(4)]
        return [*early[-1], by_name(target=b, guess=a), by_key({"b": b, "a": a})]

    same(story, 4)


def test_arguments_that_are_equal_and_yet_differ(same):
    def story(wrap):
        step = wrap(lambda x, n, more: [(x * n).atan2(-x), mg.tensor(more[0]).element_size()])
        numbers = [n for n in (0.0, -0.0, 1, True, np.float32(1)) for _ in range(3)]
        found = [x for n in numbers for x in step(mg.ones(1), n, [n])]
        return found + [step(mg.ones(1), float("nan"), [0])[0].isnan() for _ in range(3)]

    same(story, 6)


def test_a_batch_that_is_a_new_object_or_no_argument(same):
    @dataclasses.dataclass
    class Batch:
        x: mg.Tensor
        shift: np.ndarray

    def story(wrap):
        t, y, losses = trainer(), None, []
        step = wrap(lambda given: t.step(given.x + mg.tensor(given.shift), y))
        for n in range(10):
            x, y = batch()
            losses.append(step(Batch(x, np.full(4, n // 6, "f4"))))
        return losses

    same(story, 5)


def test_results_share_memory_as_the_eager_ones_do(same):
    def story(wrap):
        total = mg.zeros(3)

        @wrap
        def step(x):
            y = x * 2
            return OrderedDict(x=x, total=total.add_(x), tail=total[1:], y=y, head=y[:1])

        for _ in range(5):
            found = step(x := mg.randn(3))
        for each in found.values():
            each.add_(1)
        return [*found.values(), total, found["x"] is x, type(found) is OrderedDict]

    same(story)


def test_a_trainer_with_much_that_its_step_does_not_use(same):
    class Trainer:
        def __init__(self):
            t = trainer(nn.Dropout(0.1))
            self.model, self.optimizer, self.average = t.model, t.optimizer, trainer().model
            self.scheduler = optim.lr_scheduler.LambdaLR(t.optimizer, self.warm_up)
            self.log, self.history, self.gamma = sys.stdout, [], 0.9

        def warm_up(self, epoch):
            if epoch < 5:
                return epoch / 5
            return 1.0

        def step(self, x, y):
            self.model.train()
            self.optimizer.zero_grad()
            loss = F.cross_entropy(self.model(x), y)
            loss.backward()
            self.optimizer.step()
            self.scheduler.step()
            for mean, new in zip(*(m.state_dict().values() for m in (self.average, self.model))):
                mean.lerp_(new, 1 - self.gamma)
            return loss

    def story(wrap):
        t = Trainer()
        step = wrap(t.step)
        for _ in range(9):
            t.history.append(step(*batch()))
        return [*t.history, t.average[0].bias.detach()]

    same(story, 6)


def test_after_ctrl_c_anywhere_in_a_replay_the_next_call_is_right():
    same = mg.eye(60)

    @mg.capture
    def step(x, pairs):
        y = x @ same @ same
        return mg.multinomial(y, 1), F.embedding((pairs + 0)[:, 0], same), F.dropout(y, 0.0)

    def call(i):
        return step(F.one_hot(mg.full((8,), i % 60), 60).float(), mg.full((4, 2), i % 60))

    def interrupt(frame, event, arg):
        if frame.f_code.co_filename.endswith(("replay.py", "guard.py")):
            if event == "line" and next(lines) == at:
                raise KeyboardInterrupt
            return interrupt

    for i in range(4):
        call(i)
    previous = sys.gettrace()
    for at in count():
        lines = count()
        with suppress(KeyboardInterrupt):
            sys.settrace(interrupt)
            call(2 * at)
        sys.settrace(previous)
        drawn, rows, kept = call(2 * at + 1)
        for found in drawn.flatten(), rows.argmax(1), kept.argmax(1):
            assert set(found.tolist()) == {(2 * at + 1) % 60}
        if next(lines) <= at:
            break
    assert at > 100


def test_a_replay_after_an_error_waits_for_its_own_launches():
    same = mg.eye(400)

    @mg.capture
    def step(x, pairs):
        return mg.multinomial(x @ same @ same @ same, 1), F.embedding((pairs + 0)[:, 0], same)

    for i in range(12):
        x, index = F.one_hot(mg.full((256,), i), 400).float(), 999 if i % 3 == 2 else 1
        with pytest.raises(IndexError) if index == 999 else nullcontext():
            assert set(step(x, mg.full((4, 2), index))[0].flatten().tolist()) == {i}


def test_nothing_that_is_dropped_stays_in_memory(no_collector, replays):
    before = allocated()
    t, data = trainer(), {"x": [mg.randn(1 << 18, 4)]}
    segment = data["x"][0]._array.storage.buffer
    step = mg.capture(lambda given, y: t.step(F.dropout(data["x"][0][:6], 0.1) + given, y))
    for _ in range(5):
        step(data["x"][0][6:12], batch()[1])
    t = data = None
    assert replays and allocated() - before <= 8 * step._region.size + 256
    mg.memory.empty_cache()
    assert sys.getrefcount(segment) == 2, "the variable and the argument"


def test_a_debugger_still_sees_a_recorded_call(replays):
    def function(x):
        return -x

    def debugger(frame, event, arg):
        if frame.f_code is function.__code__:
            events.append(event)
            return debugger

    step, events, previous = mg.capture(function), [], sys.gettrace()
    sys.settrace(debugger)
    try:
        for _ in range(4):
            step(mg.ones(1))
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(previous)
    assert events == ["call", "line", "return"] * 2 and len(replays) == 2


def test_state_that_is_reached_by_other_ways(same):
    def story(wrap):
        scheduler = optim.lr_scheduler.StepLR(trainer().optimizer, 5)
        recent, flags, config, name = deque([1], 2), set(), SimpleNamespace(scale=1), "scale"
        read = lambda: recent[-1] + ("on" in flags) + getattr(config, "scale")  # noqa: B009, E731
        step, seen = wrap(lambda x: x * scheduler.get_last_lr()[0] + read()), []
        changes = [
            lambda: recent.append(5),
            lambda: flags.add("on"),
            lambda: setattr(config, name, 9),
        ]
        for change in [*changes, *[scheduler.step] * 6]:
            seen += [step(mg.ones(1)) for _ in range(3)]
            change()
        return seen

    same(story, 9)


def test_a_cumulative_batch_norm(same):
    def story(wrap):
        norm = nn.BatchNorm1d(4, momentum=None)
        step = wrap(norm)
        return [*[step(batch()[0]) for _ in range(6)], *norm.buffers()]

    same(story)


def test_a_step_that_is_never_replayed_says_why_and_is_replayed_once_it_settles(replays):
    step = mg.capture(lambda x: x * n)
    with pytest.warns(UserWarning, match="`n` keeps changing") as said:
        for n in range(40):
            assert step(mg.ones(1)).item() == n
    assert [step(mg.ones(1)).item() for _ in range(25)] == [39] * 25
    assert len(said) == 1 and replays and "`n` keeps changing" in str(step)


def test_on_numpy_it_only_calls_the_function():
    mg.set_default_device("numpy")
    step = mg.capture(lambda x: x.sum().item())
    assert [step(mg.full(2, n)) for n in range(5)] == [0, 2, 4, 6, 8]


def test_memory_is_flat_bounded_and_given_back(no_collector):
    t = trainer()
    t.step(*batch())
    before, step = allocated(), mg.capture(t.step)
    for rows in [*range(1, 12)] * 2:
        for _ in range(4):
            step(*batch(rows))
    assert str(step).count("launches") == 8
    x, y = batch(11)
    warm = allocated()
    step(x, y)
    assert allocated() == warm
    del step, x, y
    assert allocated() == before


def test_the_plan_is_printed_drawn_and_near_its_bound():
    model = nn.Sequential(*[nn.Sequential(nn.Linear(n, n + 7), nn.GELU()) for n in (4, 11, 18, 25)])
    step = mg.capture(lambda x: model(x).softmax(-1).square().sum().backward())
    with pytest.raises(RuntimeError, match="no plan yet"):
        viz.memory(step)
    for _ in range(4):
        step(mg.randn(300, 4))
    blocks, planned, bound = re.search(
        r"launches; (\d+).* ([\d.]+) KiB.* ([\d.]+) KiB", str(step)
    ).groups()
    assert float(bound) <= float(planned) <= 1.05 * float(bound)
    assert [len(axes.patches) for axes in viz.memory(step).axes] == [int(blocks)] * 2


def test_a_replay_gives_each_storage_a_version_of_its_own():
    """The audit of a Function's backward knows a storage by its version."""
    a, b = mg.zeros(2), mg.zeros(3)
    step = mg.capture(lambda: (a.add_(1), b.add_(1))[0])
    for _ in range(5):
        step()
    assert "launches" in repr(step) and a._array.storage.version != b._array.storage.version
