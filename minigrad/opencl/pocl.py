"""What makes PoCL quick with small kernels. None of it changes the order of allocating and freeing.

Holding. Queueing a small kernel costs more than running it, because PoCL's thread has to be woken.
So small launches are held back, and queued several at a time.

Reading in place. PoCL computes in the very memory that it was given. Each launch leaves a ticket on
what it writes, so a read need only wait for that launch: a loss can be read while backward runs.
While nothing is queued, the host can also compute a single number there: see scalars.py.

Out of order. A replay knows which launches depend on which, so an idle core can start on another.
"""

import contextlib
import os
import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core import Array, DType, Formula, Operand, mode, observers, tell
from ..core.allocator import OutOfMemoryError
from ..core.engine import tick
from ..core.kernels import Kernel
from ..core.layout import memoize
from ..core.opencl import Launch
from ..scopes import is_observed
from ..sharing import is_exposed
from . import drivers, pocl_source, scalars
from .kernels import ALONE
from .runtime import LAUNCH_COST
from .tuned import TunedDevice

HELD = 32  # launches. With more, the device would stand idle while Python prepares them
LIGHT = 1 << 14  # a launch counts as one more for every so much work, for the same reason
POLLING = 5e-4  # seconds. Behind only small launches, a wait ends sooner than a sleeper would wake

Ticket = list[Any]  # empty at first, and given a launch's event once that is queued


def suits(hardware: Any) -> bool:
    """Whether this is PoCL on a CPU, with threads. Without them, a gate would hang it."""
    has_threads = not hardware.name.startswith(("basic", "cpu-minimal"))
    return "PoCL" in hardware.platform.version and drivers.kind(hardware) == "CPU" and has_threads


@memoize
def _written(kernel: Kernel) -> list[int]:
    return [i for i, p in enumerate(kernel.parameters) if p.is_pointer and not p.is_const]


class PoCLDevice(TunedDevice):
    is_strict = False  # PoCL starts each command at once, and keeps no copy of the host's memory

    def __init__(self, name: str, hardware: Any, **options: Any) -> None:
        super().__init__(name, hardware, **options)
        any_order = self.cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._loose_queue = self.cl.CommandQueue(self.context, None, any_order)
        self._held: deque[tuple[Any, Sequence[Any], Ticket]] = deque()
        self._load = 0  # what those count for
        self._gate: Any = None  # see `flush`
        self._latest: Ticket = []
        self._finished: Ticket | None = None  # the last that was waited for
        self._last_large: Any = None  # the event of the last launch that had several cores

    def compile_tuned(self, text: str, real: str) -> dict[str, Kernel]:
        if not self.gpu_style:
            with contextlib.suppress(drivers.DriverError):  # another release may need its header
                return self.compile(pocl_source.shortened(text), real, pocl_source.SKIP_HEADER)
        return self.compile(text, real)

    # Holding.

    def enqueue(self, launch: Launch, values: list[Any], args: Sequence[Any]) -> Any:
        kernel = launch.kernel
        ticket: Ticket = []
        self._latest = ticket
        for i in _written(kernel):
            if args[i] is not None:
                args[i].storage.ticket = ticket
        # `is`, because a user's Kernel of size 1 must report its errors at once.
        is_small = launch.size is ALONE
        is_watched = observers and (mode.recorder or is_observed("launched"))
        may_wait = not is_watched and not (self.viewers and any(map(is_exposed, args)))
        if is_small and may_wait and self._load < HELD and kernel.has_run:
            self._load += launch.work // LIGHT or 1
            self._held.append((kernel.handle, values, ticket))
            return
        ticket.append(super().enqueue(launch, values, args))
        if not is_small:
            self._last_large = ticket[0]

    def flush(self) -> None:
        """Queue the launches that were held back.

        PoCL's thread would finish each before the next came, and have to be woken again and again.
        So a full load waits behind a gate until the last is queued. With fewer, someone is likely
        to be waiting. A signal handler that reads a tensor meanwhile comes here, and opens it.
        """
        if self._is_forked:
            drivers.check_process()
        if not (self._held or self._load or self._gate):
            return
        with self._lock:
            is_full = self._load >= HELD
            self._load = 0
            self._backlog += len(self._held) * LAUNCH_COST
            try:
                if is_full and not self._gate:
                    self._gate = gate = self.cl.UserEvent(self.context)
                    self.cl.enqueue_marker(self.queue, [gate])
                self._queue_held()
            finally:
                if gate := self._gate:
                    with contextlib.suppress(self.cl.LogicError):  # it is open already
                        gate.set_status(self.cl.command_execution_status.COMPLETE)
                    self._gate = None

    def _queue_held(self) -> None:
        held = self._held
        start = self.cl.enqueue_nd_range_kernel
        while held:
            handle, arguments, ticket = held[0]
            try:
                handle.set_args(*arguments)
            except Exception:
                del held[0]  # or it would block the rest for ever
                raise
            if not ticket:  # or a signal handler has just queued it
                del held[0]  # Ctrl-C cannot strike between this and a call into C
                ticket.append(start(self.queue, handle, ALONE, ALONE))

    # Reading in place.

    def synchronize(self) -> None:
        self.flush()
        queued = self._latest or None  # an empty ticket is another thread's, which is yet to come
        super().synchronize()
        self._finished = queued

    def map_on_the_host(self, f: Formula, dtype: DType, out: Array, xs: Sequence[Operand]) -> bool:
        """Once the latest launch has been waited for, none has yet to use these blocks."""
        latest = self._latest
        if latest is not self._finished or self._held or mode.recorder or self.pool.nan_fill:
            return False
        if not scalars.compute(f, dtype, out, xs):
            return False
        out.storage.ticket = latest
        if observers:
            tell("launched", self, f.name, (out, *xs), 0.0, 0.0)
        return True

    def download(self, out: np.ndarray, x: Array) -> None:
        is_at_hand = self._finished is self._latest and not (observers or mode.recorder)
        if is_at_hand and x.size == 1 and x.dtype in scalars.FORMATS:
            out[()] = scalars.read(x)
        else:
            super().download(out, x)

    def _copy_in(self, out: Array, data: np.ndarray) -> None:
        memory = self._memory_after(self._latest, out)
        if memory is None:
            out.storage.ticket = None
            return super()._copy_in(out, data)
        self.queue.finish()  # anything that is queued may use this block for an earlier owner
        out.storage.version = tick()
        out.storage.ticket = self._latest
        memory[...] = data

    def _copy_out(self, out: np.ndarray, x: Array) -> None:
        memory = self._memory_after(x.storage.ticket, x)
        if memory is None:
            self.synchronize()
            return super()._copy_out(out, x)
        out[...] = memory

    def _memory_after(self, ticket: Ticket | None, x: Array) -> np.ndarray | None:
        """The memory of a contiguous `x` itself, once the launch with this ticket is done."""
        if not ticket or self._gate or self._is_forked:  # else what is held need not go yet
            self.flush()
        if not ticket or (observers and is_observed("launched")):  # a trace wants to time a command
            return None
        if self._finished is not self._latest:
            self._wait(ticket[0])
            self._finished = ticket
        offset = x.offset * x.dtype.itemsize
        return np.ndarray(x.shape, x.dtype.stored, x.storage.buffer.hostbuf, offset)

    def _wait(self, event: Any) -> None:
        """Polls for a moment first, unless that would take a core from a large launch."""
        if event.command_execution_status == 0:
            return
        is_short = self._last_large is None or self._last_large.command_execution_status == 0
        if is_short and self.units > 1 and hasattr(os, "sched_yield"):
            until = time.perf_counter() + POLLING
            while event.command_execution_status > 0 and time.perf_counter() < until:
                os.sched_yield()  # on a busy host, the driver's thread may be waiting for this core
        event.wait()

    # Out of order.

    def replay(self, launches: Sequence[Any], buffers: Iterable[Any] = ()) -> list[Any]:
        self._latest = []
        # Small launches are done as fast as they are queued, and waiting on events costs more.
        if all(launch[1] is ALONE for launch in launches):
            events = super().replay(launches)
        else:
            events = self._replay_out_of_order(launches)
        self._latest = events[-1:]
        return events

    def _replay_out_of_order(self, launches: Sequence[Any]) -> list[Any]:
        """Each launch waits only for those that it comes `after`.

        The first and the last go through the ordinary queue. All the others lie between those two,
        so nothing else can tell the difference.
        """
        self.flush()
        events: list[Any] = []
        queues = self.queue, *[self._loose_queue] * (len(launches) - 2), self.queue
        start = self.cl.enqueue_nd_range_kernel
        try:
            for queue, (handle, size, group, work, after) in zip(queues, launches):
                events.append(start(queue, handle, size, group, None, [events[i] for i in after]))
                if size is not ALONE:
                    self._last_large = events[-1]
                    self._pace(events[-1], work)
        except self.cl.MemoryError as error:
            raise OutOfMemoryError(f"out of memory: {self} could not replay: {error}") from None
        finally:
            if len(events) < len(launches):
                self._loose_queue.finish()
        self._pace(events[-1], len(events) * LAUNCH_COST)
        return events
