"""Datasets made of others, samplers, and the ways to ask a DataLoader for batches."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

SETUP = """
from collections import Counter, namedtuple
D, Point = T.utils.data, namedtuple("Point", "a b")
pairs = D.TensorDataset(x.data, idx)
class Stream(D.IterableDataset):
    def __iter__(self): return ((np.full(2, i, "f4"), i) for i in range(5))
    def __len__(self): return 5
class Backwards(D.Sampler[int]):
    def __iter__(self): return iter([2, 1, 0])
class Doubled(D.Subset):
    def __getitem__(self, i): return self.dataset[self.indices[i]][0] * 2
    def __getitems__(self, indices): return [self[i] for i in indices]
def batches(*args, **options):
    loader = D.DataLoader(*args, **options)
    return list(loader), len(loader), loader.batch_size
"""


@table("""
    part = D.Subset(pairs, [2, 0]); part[0], part[-1], part[[1, 0]], part[:], list(part), len(part)
    [batches(D.Subset(pairs, i), 2) for i in ([2, 0, 0], range(1, 3), idx, np.array([1, 2]), [])]
    batches(D.Subset(D.Subset(pairs, idx), [1, 2]), 2), batches(D.Subset([4, 5, 6], idx), 2)
    batches(Doubled(pairs, [2, 1]), 2), batches(D.Subset(pairs, [1, 0]), 2, collate_fn=len)
    both = pairs + D.Subset(pairs, [1]); both[-1], both.cumulative_sizes, batches(both, 3)
    list(D.ConcatDataset([[], [1, 2], [], [3]])), D.ConcatDataset([[1], [2]])[T.tensor(1)]
    [[len(p) for p in D.random_split(range(11), n)] for n in ([8, 3], [.5, .5], [.7, .2, .1], [1])]
    [len(p) for p in D.random_split([], [0, 0]) + D.random_split([7], [0, 1])]
    sorted(i for part in D.dataset.random_split(range(9), (4, 0, 5)) for i in part)
    a, b = [D.random_split(range(50), [9, 41], T.Generator().manual_seed(1))[0] for _ in "ab"]; a.indices == b.indices != sorted(a.indices)
    batches(Stream(), 2), batches(Stream(), 2, drop_last=True)
    batches(pairs, batch_sampler=[(2, 0), (1,)]), batches(range(4), batch_sampler=[[3], [0, 1]])
    batches(pairs, 2, False, None, None, 0, None, False, True)
    list(D.DataLoader(pairs, 2, sampler=Backwards())), batches(pairs, 2, sampler=idx)
    list(D.DataLoader(pairs, 2).batch_sampler), list(D.DataLoader(pairs).sampler), D.get_worker_info()
    items = [1]; loader = D.DataLoader(items, 2); items.append(2); list(loader)
    [(list(b), len(b)) for b in (D.BatchSampler(range(5), 2, drop) for drop in (False, True))]
    [sorted(map(int, D.sampler.SubsetRandomSampler(i))) for i in ([5, 3], idx, range(3), [])]
    [list(D.WeightedRandomSampler(w, 3)) for w in ([0, 2, 0], T.tensor([0.0, 1]), np.eye(2)[0])]
    few = D.WeightedRandomSampler([1, 0, 1e-9, 5], 3, False); sorted(few), len(few)
    round(sum(D.WeightedRandomSampler([T.tensor(1.0), T.tensor(4.0)], 20000)) / 2000)
    batch = D.default_collate((Point(v.data, 1), Point(v.data, 2))); batch.a, batch.b
    batches([(1_700_000_001.0, "a"), (1_700_000_002.5, "b")], 2), "float64"
    type(D.default_collate([("a", 1)])[0]).__name__, type(D.default_collate([Counter(a=1)])).__name__
""")  # noqa: E501
def test_data(program):
    agree(SETUP + program)


@table("""
    D.random_split(pairs, [1, 1])
    D.random_split(pairs, [0.5, 0.4])
    D.random_split(pairs, [1.5, -0.5])
    D.random_split(pairs, [1.5, 1.5])
    (pairs + pairs)[6]
    (pairs + pairs)[-7]
    D.BatchSampler([1], 0, False)
    D.WeightedRandomSampler([1], 0)
    D.WeightedRandomSampler([[1]], 1)
    list(D.WeightedRandomSampler([1, -1], 1))
    D.DataLoader(Stream(), shuffle=True)
    D.DataLoader(pairs, num_workers=-1)
    D.DataLoader(Stream(), sampler=[0])
    D.DataLoader(pairs, 2, batch_sampler=[[0]])
    D.DataLoader(pairs, shuffle=True, batch_sampler=[[0]])
    D.DataLoader(pairs, None, drop_last=True)
""")
def test_refused(program):
    both_refuse(SETUP + program)
