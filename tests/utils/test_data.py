"""What loading costs, and what release 0.1.0 promised."""

import gc
import pickle

import numpy as np

import minigrad as mg
from minigrad.utils.data import DataLoader, RandomSampler, TensorDataset, random_split

# DataLoader([5, 6, 7], 2, shuffle=True), pickled by 0.1.0
RELEASED = (
    b"ccopy_reg\n_reconstructor\np0\n(cminigrad.utils.data.dataloader\nDataLoader\np1\n"
    b"c__builtin__\nobject\np2\nNtp3\nRp4\n(dp5\nVdataset\np6\n(lp7\nI5\naI6\naI7\nas"
    b"Vbatch_size\np8\nI2\nsVsampler\np9\ng0\n(cminigrad.utils.data.dataset\nRandomSampler\np10\n"
    b"g2\nNtp11\nRp12\n(dp13\nVdata_source\np14\ng7\nsVreplacement\np15\nI00\nsVgenerator\np16\n"
    b"NsV_count\np17\nNsbsVcollate_fn\np18\nNsVdrop_last\np19\nI00\nsb."
)


def test_a_loader_pickled_by_the_release_works():
    loader = pickle.loads(RELEASED)
    assert len(loader) == 2 and sorted(mg.cat(list(loader)).tolist()) == [5, 6, 7]


def test_a_seed_gives_the_order_that_it_gives_in_pytorch():
    mg.manual_seed(0)
    assert list(RandomSampler(range(8))) == [2, 5, 4, 6, 1, 7, 0, 3]
    assert list(RandomSampler(range(8), True, 5)) == [2, 3, 5, 6, 5]


def test_the_settings_of_a_loader_can_be_edited():
    loader = DataLoader(range(5), 4, num_workers=2, persistent_workers=True, prefetch_factor=4)
    loader.batch_size, loader.drop_last, loader.sampler = 2, True, [4, 0, 1]
    assert [batch.tolist() for batch in loader] == [[4, 0]] and len(loader) == 1


def launches(dataset, batch_size):
    with mg.trace() as t:
        next(iter(DataLoader(dataset, batch_size)))
    return len(t.launches)


def test_a_larger_batch_from_a_split_of_tensors_needs_no_more_kernels():
    whole = TensorDataset(mg.randn(100, 3), mg.arange(100))
    part = random_split(random_split(whole, [0.8, 0.2])[0], [70, 10])[0]
    assert launches(part, 64) == launches(whole, 2)


def test_arrays_and_numbers_are_stacked_on_the_host():
    assert launches([(np.ones(3, "f4"), 1)] * 64, 64) == 2  # an upload for each column


def test_items_that_were_uploaded_one_by_one_are_stacked_a_segment_at_a_time():
    gc.collect()
    mg.memory.empty_cache()  # or one large free segment may take them all
    rows = np.arange(300 * 40, dtype="f4").reshape(300, 40)
    items = [mg.tensor(row) for row in rows]
    assert len({id(x._array.storage.buffer) for x in items}) > 1
    assert (next(iter(DataLoader(items, 300))).numpy() == rows).all()
    assert launches(items, 300) < 150 or not items[0].device.pool.caching
