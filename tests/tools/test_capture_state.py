"""A step is replayed only if all that it can read is watched, and it changes no Python state.

Each story gives a function that reads a number, and one that changes that number half way.
"""

import argparse
import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import io
import itertools
import logging
import math
import operator
import os
import random
import sys
import threading
import time
import types
import warnings
import weakref
from array import array
from typing import NamedTuple

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn

WATCHED, EAGER = {}, {}


def watched(story):
    WATCHED[story.__name__] = story


def eager(reason):
    return lambda story: EAGER.update({story.__name__: (story, reason)})


def setter(owner, name, value):
    return lambda: setattr(owner, name, value)


def nothing():
    pass


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


def outcome(story, wrap):
    read, change = story()
    step = wrap(lambda x: x * read())
    seen = []
    for n in range(12):
        if n == 6:
            change()
        seen.append(repr(step(mg.ones(())).item()))
    return seen


@watched
def a_class_default_that_is_overridden():
    class Config:
        beta = 1.0

    config = Config()
    return lambda: config.beta, setter(config, "beta", 2.0)


@watched
def a_base_class_default_that_a_subclass_overrides():
    class Base:
        beta = 1.0

    class Config(Base):
        pass

    config = Config()
    return lambda: config.beta, setter(Config, "beta", 2.0)


@watched
def an_attribute_that_is_deleted():
    class Config(Box):
        beta = 1.0

    config = Config(beta=3.0)
    return lambda: config.beta, lambda: delattr(config, "beta")


@watched
def a_method_that_is_replaced():
    class Config:
        def beta(self):
            return 1.0

    config = Config()
    return lambda: config.beta(), setter(Config, "beta", lambda self: 2.0)


@watched
def an_object_that_changes_class():
    first, second = (type("Config", (), {"beta": beta}) for beta in (1.0, 2.0))
    config = first()
    return lambda: config.beta, setter(config, "__class__", second)


@watched
def an_object_whose_class_has_another_name():
    box = Box(phase=type("Early", (), {})())
    return lambda: len(type(box.phase).__name__), setter(box, "phase", type("Late", (), {})())


@watched
def a_property():
    class Annealing:
        epoch = 0
        beta = property(lambda self: 1.0 + self.epoch)

    schedule = Annealing()
    return lambda: schedule.beta, setter(schedule, "epoch", 1)


@watched
def a_cached_property():
    class Config(Box):
        @functools.cached_property
        def beta(self):
            return 1.0

    config = Config()
    return lambda: config.beta, setter(config, "beta", 2.0)


@watched
def a_descriptor():
    class Setting(Box):
        def __get__(self, instance, owner):
            return self.value

    setting = Setting(value=1.0)
    config = type("Config", (), {"beta": setting})()
    return lambda: config.beta, setter(setting, "value", 2.0)


@watched
def a_fallback_for_attributes():
    class Config(Box):
        def __getattr__(self, name):
            return self.table[name]

    config = Config(table={"beta": 1.0})
    return lambda: config.beta, lambda: config.table.update(beta=2.0)


@watched
def a_dict_with_attributes():
    config = type("Config", (dict,), {"__getattr__": dict.__getitem__})(beta=1.0)
    return lambda: config.beta, lambda: config.update(beta=2.0)


@watched
def an_operator_of_the_users():
    class Table(Box):
        def look_up(self, key):
            return self.rows[key]

        __getitem__ = look_up

    table = Table(rows=[1.0])
    return lambda: table[0], lambda: table.rows.insert(0, 2.0)


@watched
def a_truth_that_is_defined_later():
    kind = type("Flag", (), {})
    flag = kind()
    return lambda: 1.0 if flag else 2.0, setter(kind, "__bool__", lambda self: False)


@watched
def slots():
    config = type("Config", (), {"__slots__": ("beta", "unset")})()
    config.beta = 1.0
    return lambda: config.beta + getattr(config, "unset", 0), setter(config, "unset", 2.0)


@watched
def a_dataclass_with_slots():
    config = dataclasses.make_dataclass("Config", ["beta", "log"], slots=True)(1.0, sys.stdout)
    return lambda: config.beta, setter(config, "beta", 2.0)


@watched
def arguments_of_the_program():
    args = argparse.Namespace(beta=1.0, log=sys.stdout)
    return lambda: args.beta, setter(args, "beta", 2.0)


@watched
def a_name_in_a_namespace():
    args = argparse.Namespace()
    return lambda: 1.0 + ("late" in args), setter(args, "late", 0)


@watched
def namespaces_that_are_compared():
    a, b = types.SimpleNamespace(unnamed=1), types.SimpleNamespace(unnamed=1)
    return lambda: 1.0 + (a == b), setter(b, "unnamed", 2)


@watched
def a_named_tuple():
    class Config(NamedTuple):
        beta: float

    box = Box(config=Config(1.0))
    return lambda: box.config.beta * Config(2.0).beta, setter(box, "config", Config(3.0))


@watched
def an_enum():
    kind = enum.Enum("Phase", {"EARLY": 1.0, "LATE": 2.0})
    box = Box(phase=kind.EARLY)
    return lambda: box.phase.value + (box.phase is kind.LATE), setter(box, "phase", kind.LATE)


@watched
def an_attribute_that_comes_later():
    config = Box()
    return lambda: 1.0 + hasattr(config, "late"), setter(config, "late", None)


@watched
def a_computed_attribute_of_self():
    class Config(Box):
        beta0 = 1.0

        def beta(self):
            return getattr(self, f"beta{self.stage}")

    config = Config(stage=0)
    return config.beta, setter(Config, "beta0", 2.0)


@watched
def all_attributes_of_self():
    class Config(Box):
        def total(self):
            return sum(self.__dict__.values())

    config = Config(a=1.0)
    return config.total, setter(config, "b", 2.0)


@watched
def a_long_list():
    table = [1.0] * 1000
    return lambda: table[500], lambda: table.insert(500, table.pop() + 1)


@watched
def an_item_that_moves_to_the_next_list():
    a, b = [1.0, 1.0], [1.0]
    return lambda: len(a) / len(b), lambda: b.append(a.pop())


@watched
def two_names_that_come_to_mean_one_list():
    box = Box(a=[], b=[])
    return lambda: 1.0 + (box.a is box.b), lambda: setattr(box, "b", box.a)


@watched
def a_key_that_is_renamed():
    table = {"a": 2.0}
    return lambda: table.get("a", 1.0), lambda: table.update(b=table.pop("a"))


@watched
def the_order_of_a_dict():
    table = collections.OrderedDict(a=1.0, b=2.0)
    return lambda: next(iter(table.values())), lambda: table.move_to_end("a")


@watched
def a_set():
    flags = {"a"}
    return lambda: 1.0 + ("b" in flags), lambda: flags.symmetric_difference_update("ab")


@watched
def a_bound_method_of_a_dict():
    table = {"a": 1.0}
    get = table.get
    return lambda: get("a"), lambda: table.update(a=2.0)


@watched
def a_numpy_array():
    table = np.ones((100, 10))
    row = table[50]
    return lambda: float(np.sqrt(np.mean(row))), lambda: table.fill(4)


@watched
def a_numpy_array_that_is_reshaped():
    table = np.ones(6)
    return lambda: len(table), lambda: table.resize((2, 3), refcheck=False)


@watched
def a_zero_that_changes_sign():
    box = Box(zero=0.0)
    return lambda: box.zero, setter(box, "zero", -0.0)


@watched
def a_one_that_becomes_true():
    box = Box(one=1)
    return lambda: 1.0 + (box.one is True), setter(box, "one", True)


@watched
def an_imported_module():
    config = types.ModuleType("config")
    config.beta = 1.0
    return lambda: config.beta, setter(config, "beta", 2.0)


@watched
def a_builtin_that_is_shadowed():
    space = {}
    return eval("lambda: abs(-1.0)", space), lambda: space.update(abs=lambda x: x)


@watched
def an_attribute_of_a_function():
    def read():
        return getattr(read, "beta", 1.0)

    return read, setter(read, "beta", 2.0)


@watched
def the_defaults_of_a_function():
    def read(table=[1.0], *, more=0.0):  # noqa: B006
        return table[0] + more

    return read, lambda: read.__kwdefaults__.update(more=1.0)


@watched
def code_that_is_reloaded():
    def read():
        return 1.0

    return read, setter(read, "__code__", (lambda: 2.0).__code__)


@watched
def a_partial():
    read = functools.partial(lambda beta: beta, beta=1.0)
    return read, lambda: read.keywords.update(beta=2.0)


@watched
def a_generator_and_a_context_that_the_step_makes():
    box = Box(top=2)

    @contextlib.contextmanager
    def numbers():
        yield (math.sqrt(n) for n in itertools.islice(itertools.count(), box.top))

    def read():
        with numbers() as each:
            return functools.reduce(operator.add, each)

    return read, setter(box, "top", 3)


@watched
def a_variable_that_is_set_and_put_back():
    box = Box(beta=1.0)

    def read():
        box.beta *= 2
        found = box.beta
        box.beta /= 2
        return found

    return read, setter(box, "beta", 2.0)


@watched
def a_print_that_is_not_reached():
    box = Box(beta=1.0, verbose=False)

    def read():
        assert box.beta > 0
        if box.verbose:
            print(time.time())
        return box.beta

    return read, setter(box, "beta", 2.0)


@watched
def a_table_that_the_first_call_makes():
    box = Box(table=None)

    def read():
        if box.table is None:
            box.table = mg.tensor(np.random.default_rng(0).random())
        return box.table

    return read, lambda: box.table.add_(1)


@watched
def an_attribute_of_a_tensor():
    w = mg.ones(())
    w.beta = 1.0
    return lambda: w * w.beta, setter(w, "beta", 2.0)


@watched
def a_module_with_attributes_that_forward_does_not_use():
    class Net(nn.Module):
        def forward(self):
            return self.beta

    net = Net()
    net.beta, net.log, net.history = 1.0, sys.stdout, []
    return net, lambda: (net.history.append(0), setattr(net, "beta", 2.0))


@watched
def a_class_default_that_only_the_library_reads():
    kind = type("Slope", (nn.LeakyReLU,), {"negative_slope": 0.5})
    layer = kind()
    del layer.negative_slope
    return lambda: layer(-mg.ones(())), setter(kind, "negative_slope", 2.0)


@watched
def a_setting_that_only_the_library_reads():
    layer = type("Slope", (nn.LeakyReLU,), {})(0.5)
    return lambda: layer(-mg.ones(())), setter(layer, "negative_slope", 2.0)


@watched
def contexts_that_are_made_once():
    outer, inner, box = contextlib.nullcontext(), mg.no_grad(), Box(beta=1.0)
    weak = weakref.ref(box)

    def read():
        with outer, inner:
            return weak().beta

    return read, setter(box, "beta", 2.0)


@watched
def what_a_hook_reads():
    layer, box = nn.Identity(), Box(beta=1.0)
    layer.register_forward_hook(lambda module, args, y: y * box.beta)
    return lambda: layer(mg.ones(())), setter(box, "beta", 2.0)


@watched
def what_a_custom_backward_reads():
    class Reversal(mg.autograd.Function):
        beta = 1.0
        forward = staticmethod(lambda ctx, x: x + 0)
        backward = staticmethod(lambda ctx, g: -Reversal.beta * g)

    w = mg.ones((), requires_grad=True)
    return lambda: mg.autograd.grad(Reversal.apply(w), w)[0], setter(Reversal, "beta", 2.0)


@watched
def a_generator_that_is_replaced():
    box = Box(stream=mg.Generator().manual_seed(1))
    other = mg.Generator().manual_seed(2)
    return lambda: mg.rand((), generator=box.stream), setter(box, "stream", other)


@watched
def a_captured_function():
    box = Box(beta=1.0)
    inner = mg.capture(lambda: mg.ones(()) * box.beta)
    return inner, setter(box, "beta", 2.0)


@eager("list_iterator")
def an_iterator():
    betas = iter([1.0] * 6 + [2.0] * 6)
    return lambda: next(betas), nothing


@eager("generator")
def a_generator():
    betas = (1.0 + n // 6 for n in range(12))
    return betas.__next__, nothing


@eager("count")
def a_counter_from_itertools():
    calls = itertools.count()
    return lambda: 1.0 + next(calls) // 6, nothing


@eager("changes `calls`")
def a_counter():
    calls = 0

    def read():
        nonlocal calls
        calls += 1
        return 1.0 + (calls % 8 == 0)

    return read, nothing


@eager("changes `calls`")
def a_counter_on_a_class():
    class Meter:
        calls = 0

        def read(self):
            type(self).calls += 1
            return 1.0 + self.calls // 8

    return Meter().read, nothing


@eager("changes `calls`")
def a_counter_in_a_numpy_array():
    calls = np.zeros(1)
    return lambda: 1.0 + np.add(calls, 1, out=calls)[0] // 8, nothing


@eager("changes `betas`")
def a_deque_that_rotates():
    betas = collections.deque([1.0] * 7 + [2.0])
    return lambda: betas.rotate(-1) or betas[0], nothing


@eager("changes `h`")
def a_tensor_that_is_carried_over():
    box = Box(h=mg.zeros(()))

    def read():
        box.h = box.h + 1
        return box.h

    return read, nothing


@eager("changes a tensor's hook")
def a_hook_that_each_call_adds():
    w = mg.ones((), requires_grad=True)

    def read():
        w.register_hook(lambda g: 2 * g)
        return mg.autograd.grad(w * w, w)[0]

    return read, nothing


@eager("5,000 items")
def a_very_long_list():
    table = [1.0] * 5000
    return lambda: table[0], lambda: table.insert(0, table.pop() + 1)


@eager("800,000 bytes")
def a_large_numpy_array():
    table = np.ones(100_000)
    return lambda: table[0], lambda: table.fill(2)


@eager("bytes of object")
def a_numpy_array_of_objects():
    table = np.array([Box(beta=1.0)])
    return lambda: table[0].beta, setter(table[0], "beta", 2.0)


@eager("type array")
def an_object_written_in_c():
    table = array("d", [1.0])
    return lambda: table[0], lambda: table.insert(0, 2.0)


@eager("type Local")
def a_subclass_of_one():
    local = type("Local", (threading.local,), {"beta": 1.0})()
    return lambda: local.beta, setter(local, "beta", 2.0)


@eager("lru_cache")
def a_cache():
    betas = [2.0, 1.0]
    read = functools.lru_cache(lambda: betas.pop())
    return read, read.cache_clear


@eager("getattr")
def a_computed_attribute():
    config, stage = Box(beta0=1.0), 0
    return lambda: getattr(config, "beta" + str(stage)), setter(config, "beta0", 2.0)


@eager("getattr")
def a_computed_attribute_of_what_may_not_be_self():
    class Config(Box):
        def beta(self):
            return getattr(self and self.other, "beta" + self.stage)

    config = Config(other=Box(beta0=1.0), stage="0")
    return config.beta, setter(config.other, "beta0", 2.0)


@eager("getattr")
def a_computed_attribute_of_an_item_of_self():
    class Configs(list):
        def beta(self, i=0, name="beta"):
            return getattr(self[i + 0], name)

    configs = Configs([Box(beta=1.0)])
    return configs.beta, setter(configs[0], "beta", 2.0)


@eager("getattr")
def a_computed_attribute_with_a_default():
    config = Box(beta=1.0)
    return lambda box=config, name="beta": getattr(box, name, "none"), setter(config, "beta", 2.0)


@eager("getattr")
def a_computed_attribute_of_what_a_call_returns():
    config, name = Box(beta=1.0), "beta"
    find = {"config": config}.get
    return lambda: getattr(find("config"), name), setter(config, "beta", 2.0)


@eager("computed names")
def a_self_that_is_no_instance_of_the_class():
    config = Box(a=1.0)
    return lambda self=config: sum(vars(self).values()), setter(config, "a", 2.0)


@eager("__dict__")
def all_attributes():
    config = Box(a=1.0)
    return lambda: sum(config.__dict__.values()), setter(config, "a", 2.0)


@eager("attrgetter")
def an_attribute_getter():
    config = Box(a=1.0)
    return lambda: operator.attrgetter("a")(config), setter(config, "a", 2.0)


@eager("format string")
def an_attribute_in_a_format_string():
    config, text = Box(a=1.0), "{0.a}"
    return lambda: float(text.format(config)), setter(config, "a", 2.0)


@eager("copy")
def a_copy():
    config = Box(a=1.0)
    return lambda: copy.copy(config).a, setter(config, "a", 2.0)


@eager("globals")
def all_globals():
    space = {"a": 1.0}
    return eval("lambda: globals()['a']", space), lambda: space.update(a=2.0)


@eager("imports")
def an_import():
    config = sys.modules["config_of_a_test"] = types.ModuleType("config_of_a_test")
    config.beta = 1.0

    def read():
        from config_of_a_test import beta

        return beta

    return read, setter(config, "beta", 2.0)


@eager("environ")
def the_environment():
    os.environ.pop("BETA_OF_A_TEST", None)
    return lambda: float(os.environ.get("BETA_OF_A_TEST", 1)), lambda: os.environ.update(
        BETA_OF_A_TEST="2"
    )


@eager("function time")
def the_clock():
    return lambda: 1.0 + (time.time() < 0), nothing


@eager("may catch")
def a_bare_except():
    def read():
        try:
            return 1.0
        except:  # noqa: E722
            return 2.0

    return read, nothing


@eager("StringIO")
def a_file():
    file = io.StringIO("1")
    return lambda: float(file.getvalue()), lambda: file.write("2")


@eager("print")
def a_print():
    return lambda: print(end="") or 1.0, nothing


@eager("Logger")
def a_log():
    log = logging.getLogger(__name__)
    return lambda: log.debug("step") or 1.0, nothing


@eager("Random")
def a_coin_that_falls_the_same_way():
    return lambda: 1.0 + (random.random() < 0), nothing


@eager("random")
def numpys_coin():
    return lambda: 1.0 + (np.random.rand() < 0), nothing


@eager("Generator")
def numpys_generator():
    rng = np.random.default_rng(0)
    return lambda: 1.0 + (rng.random() < 0.2), nothing


@eager("Thread")
def work_in_a_thread():
    total = mg.zeros(())

    def read():
        thread = threading.Thread(target=total.add_, args=[1])
        thread.start(), thread.join()
        return total

    return read, nothing


@eager("stats")
def a_memory_report():
    return lambda: 1.0 + (mg.memory.stats().allocations < 0), nothing


@eager("DataLoader")
def a_data_loader():
    loader = mg.utils.data.DataLoader([1.0], batch_size=1)
    return lambda: next(iter(loader)).sum(), lambda: loader.dataset.insert(0, 2.0)


@eager("get_state")
def the_state_of_a_generator():
    stream = mg.Generator().manual_seed(0)
    return lambda: stream.get_state().sum(), lambda: stream.manual_seed(1)


@pytest.mark.parametrize("name", WATCHED)
def test_what_is_watched(name, replays):
    expected = outcome(WATCHED[name], lambda step: step)
    assert expected[5] != expected[6]
    replays.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert outcome(WATCHED[name], mg.capture) == expected
    assert len(replays) >= 6


@pytest.mark.parametrize("name", EAGER)
def test_what_keeps_a_step_eager(name, replays):
    story, reason = EAGER[name]
    expected = outcome(story, lambda step: step)
    with pytest.warns(UserWarning, match=rf":\d+ .*{reason}") as said:
        assert outcome(story, mg.capture) == expected
    assert len(said) == 1 and not replays
