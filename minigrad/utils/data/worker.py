"""A DataLoader's workers. They give what PyTorch's processes would, but take turns in this one.

A forked process cannot use OpenCL. So a worker here is a copy of the dataset and a state for each
global random generator, which are put in place while it makes a batch.
"""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...ops.bitstream import BitStream
from ...ops.generator import default_generator
from .dataset import IterableDataset
from .snapshot import Snapshot, is_refused_write

# A new snapshot empties a worker's log, which keeps memory flat. It is taken after so many tasks
# that it is cheap beside them: these, and one more for each so many bytes of the snapshot.
LONGEST_LOG = 1000
BYTES_PER_TASK = 1000


@dataclass
class Job:
    """What each worker has a copy of."""

    dataset: Any
    collate_fn: Any
    worker_init_fn: Any
    batches: Any = None  # of an IterableDataset, during a pass


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


_current: ContextVar[WorkerInfo | None] = ContextVar("worker", default=None)


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker, its `id`, `num_workers`, `seed` and `dataset`. Otherwise None."""
    return _current.get()


class _RandomState(NamedTuple):
    """Of the three global generators."""

    minigrad: BitStream
    python: Any
    numpy: Any

    @staticmethod
    def seeded(base_seed: int, id: int) -> "_RandomState":
        """As PyTorch seeds a worker. NumPy's seed is a hash, so that its stream is another one."""
        seed = base_seed + id
        high, low = divmod(base_seed, 2**32)
        numpy = np.random.RandomState(np.random.SeedSequence([id, low, high]).generate_state(4))
        python = random.Random(seed)
        return _RandomState(BitStream(seed), python.getstate(), numpy.get_state())

    @staticmethod
    def now() -> "_RandomState":
        return _RandomState(default_generator._stream, random.getstate(), np.random.get_state())

    def install(self) -> None:
        default_generator._stream = self.minigrad
        random.setstate(self.python)
        np.random.set_state(self.numpy)


class Worker:
    """Runs tasks on its copy of a Job.

    It borrows the dataset's large arrays. If a task turns out to write to one, the worker starts
    over with arrays of its own, and repeats the tasks in its log: copy-on-write, by hand.
    """

    def __init__(self, snapshot: Snapshot, id: int, num_workers: int, base_seed: int) -> None:
        self._identity = id, num_workers, base_seed + id
        self._random = _RandomState.seeded(base_seed, id)
        self._start_from(snapshot)
        self.run(lambda job: job.worker_init_fn and job.worker_init_fn(id))

    def _start_from(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._first_random = self._random._replace(minigrad=copy.deepcopy(self._random.minigrad))
        self._job = snapshot.copy()
        self._borrows = snapshot.borrows
        self._log: list[Callable[[Job], Any]] = []

    def run(self, task: Callable[[Job], Any]) -> Any:
        """The result of `task(job)`, as the worker."""
        is_stream = isinstance(self._job.dataset, IterableDataset)  # a generator cannot be copied
        longest = LONGEST_LOG + self._snapshot.size // BYTES_PER_TASK
        if len(self._log) >= longest and not is_stream:
            self._start_from(Snapshot(self._job))
        try:
            with self._turn():
                result = task(self._job)
        except Exception as error:
            if not (self._borrows and is_refused_write(error)):
                raise
        else:
            if self._borrows:
                self._log.append(task)
            return result
        self._stop_borrowing()
        return self.run(task)

    def _stop_borrowing(self) -> None:
        self._job = self._snapshot.copy(borrow=False)
        self._random = self._first_random
        self._borrows = False
        with self._turn():
            for task in self._log:
                task(self._job)
        self._log = []

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(_RandomState.now().install)
            stack.callback(_current.set, _current.get())
            if self._borrows and self._snapshot.guard.storages:
                stack.enter_context(self._snapshot.guard)
            _current.set(WorkerInfo(*self._identity, self._job.dataset))
            self._random.install()
            try:
                yield
            finally:
                self._random = _RandomState.now()
