"""With `num_workers`, a loader gives what PyTorch's forked processes give.

Every test that takes `T` also runs on PyTorch, if that is installed.
"""

import multiprocessing
import random
import threading
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad.utils.data import DataLoader, snapshot, worker

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")

LARGE = snapshot.COPIED_BYTES // 4 + 1  # so many float32s are borrowed, and not copied


@pytest.fixture(params=["minigrad", "torch"])
def T(request):
    library = pytest.importorskip(request.param)
    if library is not mg and multiprocessing.get_start_method() != "fork":
        pytest.skip("these datasets cannot be pickled")
    return library


class Items:
    def __init__(self, item, length=4, **attributes):
        vars(self).update(attributes, item=item, length=length)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.item(self, index)


def passes(loader, count=1):
    return [[x for batch in loader for x in batch.tolist()] for _ in range(count)]


def counting(items, index):
    items.calls += 1
    return items.calls


@pytest.mark.parametrize("persistent, second", [(False, [11, 11, 12, 12]), (True, [3, 3, 4, 4])])
def test_each_worker_has_its_own_copy(T, persistent, second):
    items = Items(counting, calls=0)
    loader = T.utils.data.DataLoader(items, num_workers=2, persistent_workers=persistent)
    assert passes(loader) == [[1, 1, 2, 2]] and items.calls == 0
    items.calls = 10
    assert passes(loader) == [second]


WRITES = {
    "in place": lambda rows: rows[:2].__imul__(3),
    "item": lambda rows: rows.__setitem__(0, 3 * rows[0]),
    "by a list": lambda rows: rows.__setitem__([0], 3 * rows[0]),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("size", [2, LARGE])
@pytest.mark.parametrize("kind", ["array", "tensor"])
def test_a_late_write_changes_only_the_workers_copy(kind, size, write, monkeypatch):
    def item(items, index):
        items.calls += 1
        draw = mg.rand(()).item()
        if index >= 6:
            WRITES[write](items.rows)
        return np.array([items.calls, float(items.rows[0]), draw])

    monkeypatch.setattr(worker, "LONGEST_LOG", 3)
    rows = np.ones(size, "f4") if kind == "array" else mg.ones(size)
    loader = DataLoader(Items(item, 10, rows=rows, calls=0), num_workers=2, collate_fn=list)
    calls, firsts, draws = np.concatenate(list(loader)).T
    assert calls.tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert firsts.tolist() == [1] * 6 + [3, 3, 9, 9] and rows[0] == 1
    mg.manual_seed(0)
    quiet = DataLoader(Items(lambda *_: mg.rand(()), 10), num_workers=2)
    assert [draws.tolist()] == passes(quiet)


@pytest.mark.parametrize("write", [
    "zero_()", "fill_(2)", "normal_()", "uniform_()", "clamp_(max=0)", "copy_(x * 2)",
    "masked_fill_(x > 0, 2)", "index_add_(0, i, x[:1])", "scatter_(0, i, 2.0)", "data.add_(1)",
    "view(-1, 1).T.neg_()",
])  # fmt: skip
def test_no_way_of_writing_reaches_a_borrowed_tensor(write, monkeypatch):
    monkeypatch.setattr(snapshot, "LEAST_BYTES", 2 * snapshot.COPIED_BYTES)
    x = mg.ones(3)
    item = lambda items, _: eval(f"x.{write}", {"x": items.x, "i": mg.tensor([0])})  # noqa: E731
    (batch,) = DataLoader(Items(item, 1, x=x), num_workers=1)
    assert x.tolist() == [1, 1, 1] != batch.flatten().tolist()


def test_a_large_dataset_that_is_only_read_is_not_copied():
    items = Items(lambda items, i: items.x[i] + float(items.y[i]))
    items.x, items.y = mg.ones(LARGE), np.ones(LARGE, "f4")
    before = mg.memory.stats().allocated
    tracemalloc.start()
    batches = iter(DataLoader(items, 2, num_workers=4))
    assert next(batches).tolist() == [2, 2]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < LARGE and mg.memory.stats().allocated - before < LARGE


def test_a_batch_shares_nothing_with_the_dataset():
    x, y = mg.ones(LARGE), np.ones(LARGE, "f4")
    items = Items(lambda items, i: (items.x[:2], items.y[:2]), x=x, y=y)
    for ((a, b),) in DataLoader(items, num_workers=1, collate_fn=list):
        a += 1
        b += 1
        assert a[0] == b[0] == 2
    assert x[0] == y[0] == 1


@pytest.mark.parametrize("source", ["T.rand(()).item()", "random.random()", "np.random.rand()"])
def test_each_worker_has_its_own_random_state(T, source):
    def draw(*_):
        return eval(source, {"T": T, "random": random, "np": np})

    def run(item):
        T.manual_seed(1), random.seed(1), np.random.seed(1)
        loader = T.utils.data.DataLoader(Items(item), num_workers=2, collate_fn=np.array)
        return sum(passes(loader, 2), []), draw()

    draws, after = run(draw)
    assert len(set(draws)) == 8 and run(draw) == (draws, after)
    assert run(lambda *_: 0)[1] == after


def test_the_number_of_workers_does_not_change_the_order(T):
    def order(workers):
        T.manual_seed(0)
        return passes(T.utils.data.DataLoader(range(9), 2, True, num_workers=workers), 2)

    assert order(0) == order(2)


def test_worker_init_fn_and_worker_info(T):
    def start(id):
        info = T.utils.data.get_worker_info()
        info.dataset.tag = 100 * info.num_workers + 10 * id + (T.initial_seed() == info.seed)
        np.random.seed(0)

    items = Items(lambda items, i: items.tag + 1000 * np.random.randint(9))
    loader = T.utils.data.DataLoader(items, num_workers=2, worker_init_fn=start)
    assert passes(loader) == [[5201, 5211, 201, 211]]
    assert T.utils.data.get_worker_info() is None


@pytest.mark.parametrize(
    "drop_last, expected",
    [(False, [[0, 1], [0, 1], [2], [2, 3], [4, 5]]), (True, [[0, 1], [0, 1], [2, 3], [4, 5]])],
)
def test_each_worker_goes_through_its_own_stream(T, drop_last, expected):
    class Stream(T.utils.data.IterableDataset):
        def __iter__(self):
            yield from range(3 + 3 * T.utils.data.get_worker_info().id)

    options = {"num_workers": 2, "drop_last": drop_last, "persistent_workers": True}
    loader = T.utils.data.DataLoader(Stream(), 2, **options)
    assert [batch.tolist() for _ in range(2) for batch in loader] == 2 * expected


def test_what_cannot_be_copied_is_shared(T, tmp_path):
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def __del__(self):
            self.file.close()

    def item(items, index):
        with items.lock:
            items.count.value += 1
        items.wrapper.file.seek(index)
        return int(items.wrapper.file.read(1))

    (tmp_path / "digits").write_text("4321")
    wrapper = Wrapper(Items(None, file=(tmp_path / "digits").open("rb", buffering=0)))
    items = Items(item, wrapper=wrapper, lock=threading.Lock(), count=multiprocessing.Value("i"))
    assert passes(T.utils.data.DataLoader(items, num_workers=1), 2) == [[4, 3, 2, 1]] * 2
    assert items.count.value == 8


def test_a_picture_in_the_dataset_is_copied(T):
    def item(items, index):
        items.picture.putpixel((0, 0), items.picture.getpixel((0, 0)) + 1)
        return items.picture.getpixel((0, 0))

    items = Items(item, picture=pytest.importorskip("PIL.Image").new("L", (1, 1)))
    assert passes(T.utils.data.DataLoader(items, num_workers=2), 2) == [[1, 1, 2, 2]] * 2


def test_an_error_in_a_worker_leaves_the_random_state_as_it_was():
    random.seed(0)
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(Items(lambda items, i: 1 / i), num_workers=1))
    assert random.random() == random.Random(0).random() and not mg.utils.data.get_worker_info()
