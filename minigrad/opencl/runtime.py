"""The conversation with an OpenCL driver: buffers, compiling, and one in-order queue.

On a CPU, queueing a small kernel costs more than running it. So those are held, and queued several
at a time. Each launch leaves a ticket on its arrays, which tells a later read what to wait for.
Only a replay knows enough to leave the queue's order: see `launch_together`.
"""

import atexit
import contextlib
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..core import Array
from ..core.context import listeners, mode, observers, tell
from ..core.device import MAPPED, Device, host_memory
from ..core.pool import OutOfMemoryError
from ..repeating import not_captured, repeated
from . import drivers, source

NUMBERS = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "long": "i8", "ulong": "u8", "float": "f4", "double": "f8",
}  # fmt: skip
_BACKLOG = 1 << 28  # wait for the device after queueing this much work,
_LAUNCH = 1 << 20  # where a launch counts for at least this much

ALONE = (1,)  # the size of a launch with too little work to share between a CPU's cores
_HELD = 32  # so many of those are held back, because queueing them together costs less
_LIGHT = 1 << 14  # each counts once for every so much work, or the device would stand idle
_POLLING = 5e-4  # seconds. Behind only those, a wait is over sooner than a sleeper would wake
_give_way = getattr(os, "sched_yield", lambda: None)

Ticket = list[Any]  # empty at first, and given a launch's event once that is queued


@dataclass(eq=False)
class Compiled:
    """A kernel that is ready to launch."""

    name: str
    program: Any  # Intel's runtime will not give it back from the handle
    parameters: list[source.Parameter]
    real: str  # what that word stands for in them
    has_run: bool = False
    mapping: Any = None  # of an elementwise kernel: its formula, dtype and number of results

    def __post_init__(self) -> None:
        pointers = [i for i, p in enumerate(self.parameters) if p.is_pointer]
        self.starts = [0] * len(pointers)  # the driver's arguments begin with each array's offset
        self.arrays = [(n, len(pointers) + i) for n, i in enumerate(pointers)]  # offset and buffer
        self.handle = self.new_handle()

    def new_handle(self) -> Any:
        """The driver's object, on which arguments are set and stay set."""
        handle, types = drivers.opencl().Kernel(self.program, self.name), []
        for p in self.parameters:
            kind = NUMBERS.get(self.real if p.type == "real" else p.type, "V1")  # V: a struct
            types.append(None if p.is_pointer else np.dtype(kind))
        # Declaring the types makes a launch ten times cheaper.
        handle.set_scalar_arg_dtypes([np.int64] * len(self.starts) + types)
        return handle


class Runtime(Device):
    type = "opencl"

    def __init__(self, name: str, hardware: Any) -> None:
        super().__init__(name, drivers.describe(hardware))
        drivers.check_linker(hardware)
        self.cl = cl = drivers.opencl()
        self.hardware, self.has_float64 = hardware, bool(hardware.double_fp_config)
        self.units = hardware.max_compute_units
        self.is_host = drivers.kind(hardware) == "CPU"  # its memory is the host's
        self._is_in_sight = self.is_host and "PoCL" in self.description  # see `_in_sight`
        self._context = cl.Context([hardware])
        queue, kinds = partial(cl.CommandQueue, self._context, None), cl.command_queue_properties
        self._queue = self._loose_queue = queue()
        self._timed_queue = queue(kinds.PROFILING_ENABLE)
        if self._is_in_sight:
            self._loose_queue = queue(kinds.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        self._start = cl.enqueue_nd_range_kernel
        self._lock = threading.RLock()  # a kernel's arguments are set on an object threads share
        self._held: deque[tuple[Any, Sequence[Any], Ticket]] = deque()
        self._load = 0  # what those count for
        self._backlog, self._milestone = 0, None
        self._latest: Ticket = []
        self._shared: Any = None  # the event of the last launch that was not ALONE
        self._gate: Any = None  # see `flush`
        self._forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "_forked", True))
        atexit.register(lambda: None if self._forked else self.synchronize())

    def new_segment(self, size: int) -> Any:
        """Drivers put off finding the memory until it is used. Then it is too late to refuse."""
        drivers.check_process()
        room = self.hardware.global_mem_size - self.pool.reserved
        if size > min(room, self.hardware.max_mem_alloc_size):
            raise MemoryError
        cl, flags = self.cl, self.cl.mem_flags
        try:
            if self._is_in_sight or (self.is_host and size >= MAPPED):
                return cl.Buffer(self._context, flags.USE_HOST_PTR, hostbuf=host_memory(size))
            if self.is_host:
                return cl.Buffer(self._context, flags.ALLOC_HOST_PTR, size)
            buffer = cl.Buffer(self._context, flags.READ_WRITE, size)
            cl.enqueue_copy(self._queue, buffer, np.zeros(1, np.uint8))  # a first use
            return buffer
        except cl.Error as error:
            raise MemoryError from error

    def compile(self, text: str, real: str = "") -> dict[str, Compiled]:
        """Every kernel in `text`, by name. `real` says what that word stands for in it."""
        drivers.check_process()
        text, found = source.with_offsets(text)
        try:
            program = drivers.build(self._context, text)
        except self.cl.Error as error:
            said = "\n".join(re.findall(r".*\berror\b.*", str(error))) or error
            raise drivers.DriverError(f"{self} could not compile a kernel:\n{said}") from None
        names = found.keys() & program.kernel_names.split(";")
        return {name: Compiled(name, program, found[name], real) for name in names}

    def launch(
        self, kernel: Compiled, size: Any, group: Any, args: Sequence[Any], work: int = 0
    ) -> None:
        """Queue `size` work-items in groups of `group`. `work` is about how many numbers move."""
        if observers and mode.recorder:
            mode.recorder.queued(kernel, size, group, args, work)
        flat: list[Any] = [*kernel.starts, *args]
        ticket: Ticket = []
        for start, i in kernel.arrays:
            if x := flat[i]:
                flat[start], flat[i], x.storage.ticket = x.offset, x.storage.buffer, ticket
        self._latest = ticket
        # `is`, because a user's Kernel of size 1 must report its errors at once.
        if size is ALONE and self._load < _HELD and kernel.has_run and not observers:
            self._load += work // _LIGHT or 1
            return self._held.append((kernel.handle, flat, ticket))
        event = self._enqueue(kernel.name, args, kernel.handle, (size, group, *flat))
        ticket.append(event)
        self._shared = self._shared if size is ALONE else event
        if not kernel.has_run:  # a driver may compile only now, and reports failure only here
            event.wait()
            kernel.has_run = True
        self._pace(event, work + _LAUNCH)

    def launch_together(self, launches: Sequence[Any], in_order: bool) -> list[Any]:
        """Queue launches whose arguments are set, and return their events.

        Unless `in_order`, on PoCL each waits only for those that it comes `after`, so a core that
        would stand idle can start on another. The first and the last go through the ordinary
        queue. If all the others lie between those two, nothing else can tell the difference.
        """
        self.flush()
        events: list[Any] = []
        middle = self._queue if in_order else self._loose_queue
        queues = self._queue, *[middle] * (len(launches) - 2), self._queue
        start, event_of = self._start, events.__getitem__
        try:
            for queue, (handle, size, group, work, after) in zip(queues, launches):
                waits = None if in_order else [*map(event_of, after)]
                events.append(start(queue, handle, size, group, None, waits))
                if size is not ALONE:
                    self._shared = events[-1]
                    self._pace(events[-1], work)
        except self.cl.MemoryError as error:
            raise OutOfMemoryError(f"out of memory: {self} could not replay: {error}") from None
        finally:
            self._latest = events[-1:]
            if len(events) < len(launches):
                self._loose_queue.finish()
        self._pace(events[-1], len(events) * _LAUNCH)
        return events

    def _pace(self, event: Any, work: int) -> None:
        """Or the queue would grow without end, and Ctrl-C would have to wait for all of it."""
        self._backlog += work
        if self._backlog > _BACKLOG:
            earlier, self._milestone, self._backlog = self._milestone, event, 0
            if earlier is not None:
                self._wait(earlier)

    def flush(self) -> None:
        """Queue the launches that were held back. This comes before any other use of the queue.

        PoCL's thread would finish each before the next came, and have to be woken again and again.
        So a full load waits behind a gate until the last is queued. With fewer, someone is likely
        to be waiting. A signal handler that reads a tensor meanwhile comes here, and opens it.
        """
        if self._forked:
            drivers.check_process()
        with self._lock:
            is_full, self._load = self._load >= _HELD, 0
            self._backlog += len(self._held) * _LAUNCH
            try:
                if is_full and self._is_in_sight and not self._gate:
                    self._gate = gate = self.cl.UserEvent(self._context)
                    self.cl.enqueue_marker(self._queue, [gate])
                self._queue_held()
            finally:
                if gate := self._gate:
                    with contextlib.suppress(self.cl.LogicError):  # it is open already
                        gate.set_status(self.cl.command_execution_status.COMPLETE)
                    self._gate = None

    def _queue_held(self) -> None:
        held, start, queue = self._held, self._start, self._queue
        while held:
            handle, flat, ticket = held[0]
            try:
                handle.set_args(*flat)
            except Exception:
                del held[0]  # or it would block the rest for ever
                raise
            if not ticket:  # or a signal handler has just queued it
                del held[0]  # Ctrl-C cannot strike between this and a call into C
                ticket.append(start(queue, handle, ALONE, ALONE))

    def _enqueue(
        self, name: str, shown: Sequence[Any], command: Callable[..., Any], args: Sequence[Any]
    ) -> Any:
        if self._held or self._load or self._gate or self._forked:
            self.flush()
        try:
            with self._lock:
                if not (observers and listeners("launched")):
                    return command(self._queue, *args)
                self._queue.finish()  # under a trace, commands run one at a time and are timed
                try:
                    event = command(self._timed_queue, *args)
                finally:
                    self._timed_queue.finish()
        except self.cl.MemoryError as error:  # which is no builtin MemoryError
            raise OutOfMemoryError(f"out of memory: {self} could not run {name}: {error}") from None
        ticks = event.profile.end - event.profile.start
        tell("launched", self, name, shown, ticks * drivers.seconds_per_tick(self.hardware))
        return event

    def synchronize(self) -> None:
        self.flush()
        self._queue.finish()

    @repeated
    def upload(self, out: Array, data: np.ndarray) -> None:
        if (seen := self._in_sight(out, self._latest)) is None:
            offset = out.offset * data.itemsize
            return self._copy("upload", out, out.storage.buffer, data, dst_offset=offset)
        self._queue.finish()  # anything that is queued may use this block for an earlier owner
        seen[...], out.storage.ticket = data, self._latest

    def download(self, out: np.ndarray, x: Array) -> None:
        not_captured("reads a tensor's value")
        if (seen := self._in_sight(x, x.storage.ticket)) is None:
            offset = x.offset * out.itemsize
            return self._copy("download", x, out, x.storage.buffer, src_offset=offset)
        out[...] = seen

    def _in_sight(self, x: Array, ticket: Ticket | None) -> np.ndarray | None:
        """The memory of a dense `x` itself, once the launch with this ticket is done.

        PoCL computes in the very memory that it was given. So a copy needs no command, and a loss
        can be read while backward still runs. Other drivers, and traces, get None.
        """
        if self._held or self._gate or self._forked:
            self.flush()
        if not (self._is_in_sight and ticket) or observers:
            return None
        self._wait(ticket[0])
        buffer: Any = x.storage.buffer
        return np.ndarray(x.shape, x.dtype.numpy, buffer.hostbuf, x.offset * x.dtype.itemsize)

    def _copy(self, name: str, x: Array, target: Any, origin: Any, **offset: int) -> None:
        """Copies block, so that the caller may change its host array straight afterwards."""
        copy = partial(self.cl.enqueue_copy, dest=target, src=origin, is_blocking=False, **offset)
        self._enqueue(name, [x], lambda queue: self._wait(copy(queue)), ())

    def _wait(self, event: Any) -> Any:
        """Polls for a moment first, unless that would take a core from a large launch."""
        if event.command_execution_status == 0:
            return event
        is_short = self._shared is None or not self._shared.command_execution_status
        if self._is_in_sight and is_short and self.units > 1:
            until = time.perf_counter() + _POLLING
            while event.command_execution_status > 0 and time.perf_counter() < until:
                _give_way()  # on a busy host, the driver's thread on this core may be the only one
        event.wait()
        return event

    def spoil(self, buffer: Any, offset: int, size: int) -> None:
        self.flush()
        self.cl.enqueue_fill_buffer(self._queue, buffer, np.uint8(0xFF), offset, size)
