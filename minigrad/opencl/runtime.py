"""The core's OpenCL device, with the care that a real program needs around a driver.

It serves several threads, refuses a forked process, turns the driver's errors into ones that name
a fix, keeps the queue short, and lets `trace` time each launch and `capture` record it.
"""

import atexit
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ..core import Array, Formula, mode, observers, tell
from ..core.allocator import OutOfMemoryError
from ..core.kernels import Kernel
from ..core.layout import MAX_DIMS
from ..core.opencl import Launch, OpenCLDevice
from ..host_memory import host_memory
from ..repeating import not_captured, repeated
from ..scopes import is_observed
from ..sharing import SharableStorage, is_exposed
from . import drivers, notice
from .mapping import Mappings

BACKLOG = 1 << 28  # numbers to move: about a tenth of a second. No more than this is queued ahead
LAUNCH_COST = 1 << 20  # what a launch counts for at least, so that at most 256 are queued ahead


class Runtime(OpenCLDevice):
    storage_class: Any = SharableStorage
    is_strict = True  # its driver may insist on flushes and maps, as the specification allows

    def __init__(self, name: str, hardware: Any, **options: Any) -> None:
        drivers.check_linker(hardware)
        super().__init__(name, hardware, **options)
        self.description = drivers.describe(hardware)
        self.units = hardware.max_compute_units
        self.is_host = drivers.kind(hardware) == "CPU"  # its memory is the host's
        self.viewers: set[Any] = set()  # NumPy arrays that share memory with it: see sharing.py
        self.sources: dict[Kernel, str] = {}  # the text that each was compiled from
        self._mappings = Mappings(self.queue)
        self._options = drivers.build_options(hardware)
        profiling = self.cl.command_queue_properties.PROFILING_ENABLE
        self._timed_queue = self.cl.CommandQueue(self.context, None, profiling)
        self._lock = threading.RLock()  # a kernel's arguments are set on an object threads share
        self._backlog = 0
        self._milestone: Any = None
        self._is_forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._note_fork)
        atexit.register(self._finish)

    def _note_fork(self) -> None:
        self._is_forked = True

    def _finish(self) -> None:
        if not self._is_forked:
            self.synchronize()

    # Memory.

    def new_buffer(self, size: int) -> Any:
        """Drivers put off finding the memory until it is used. Then it is too late to refuse."""
        drivers.check_process()
        room = self.hardware.global_mem_size - self.pool.reserved
        if size > min(room, self.hardware.max_mem_alloc_size):
            raise MemoryError
        try:
            if self.is_host:
                return self.buffer_over(host_memory(size))
            buffer = super().new_buffer(size)
            self.cl.enqueue_copy(self.queue, buffer, np.zeros(1, np.uint8))  # a first use
            return buffer
        except self.cl.Error as error:
            raise MemoryError from error

    def buffer_over(self, memory: np.ndarray) -> Any:
        """A buffer that is these very bytes of the host's."""
        drivers.check_process()
        try:
            return self.cl.Buffer(self.context, self.cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        except self.cl.Error as error:
            raise OutOfMemoryError(f"{self} cannot take {memory.size:,} bytes: {error}") from None

    def host_bytes(self, buffer: Any, start: int = 0) -> np.ndarray:
        """A buffer's memory. The host may use it from `start` on, while it keeps this array."""
        if not self.is_strict:
            return buffer.hostbuf
        self.flush()
        with self._lock:
            return self._mappings.bytes_of(buffer, start)

    def fill_with_nan(self, buffer: Any, offset: int, size: int) -> None:
        self.flush()
        with self._lock, self._mappings.lifted([buffer]):
            self.cl.enqueue_fill_buffer(self.queue, buffer, np.uint8(0xFF), offset, size)

    @repeated
    def upload(self, out: Array, data: np.ndarray) -> None:
        self._copy_in(out, data)

    def download(self, out: np.ndarray, x: Array) -> None:
        not_captured("reads a tensor's value")
        self._copy_out(out, x)

    def _copy_in(self, out: Array, data: np.ndarray) -> None:
        self._submit("upload", [out], super().upload, out, data)

    def _copy_out(self, out: np.ndarray, x: Array) -> None:
        self._submit("download", [x], super().download, out, x)

    # Kernels.

    def can_map(self, f: Formula, arrays: int, numbers: int) -> bool:
        """Whether a map kernel may have so many arguments."""
        grid = 4 * (2 + MAX_DIMS * (1 + arrays))
        buffers_and_offsets = 16 * arrays
        return grid + buffers_and_offsets + 8 * numbers <= self.hardware.max_parameter_size

    def compile(self, text: str, real: str = "", *options: str) -> dict[str, Kernel]:
        """As in the core, but with the options that suit this driver, and any more."""
        drivers.check_process()
        began = time.perf_counter()
        try:
            with drivers.quietly():
                kernels = super().compile(text, real, *self._options, *options)
        except self.cl.Error as error:
            said = "\n".join(re.findall(r".*\berror\b.*", str(error))) or error
            raise drivers.DriverError(f"{self} could not compile a kernel:\n{said}") from None
        self.sources |= dict.fromkeys(kernels.values(), text)
        seconds = time.perf_counter() - began
        tell("compiled", self, seconds)
        if seconds > notice.NOT_CACHED:
            notice.explain_wait(self.name)
        return kernels

    def enqueue(self, launch: Launch, values: list[Any], args: Sequence[Any]) -> Any:
        if mode.recorder:
            mode.recorder.queued(launch, args)
        kernel = launch.kernel
        event = self._submit(launch, args, super().enqueue, launch, values, args)
        if not kernel.has_run:  # a driver may compile only now, and reports failure only here
            event.wait()
            kernel.has_run = True
        self._pace(event, launch.work + LAUNCH_COST)
        if self.viewers and any(map(is_exposed, args)):
            self._wait(event)
        return event

    def replay(self, launches: Sequence[Any], buffers: Iterable[Any] = ()) -> list[Any]:
        """Queue the launches of a captured step, whose arguments are set. Returns their events.

        Each is (handle, size, group, work, after). `after` lists the earlier launches that it must
        follow, which an in-order queue sees to by itself. `buffers` are those that they use.
        """
        self.flush()
        if not self._mappings:
            return self._replay(launches)
        with self._lock, self._mappings.lifted(buffers):
            return self._replay(launches)

    def _replay(self, launches: Sequence[Any]) -> list[Any]:
        events = []
        start = self.cl.enqueue_nd_range_kernel
        try:
            for handle, size, group, work, _ in launches:
                events.append(start(self.queue, handle, size, group))
                self._backlog += work
                if self._backlog > BACKLOG:
                    self._pace(events[-1], 0)
        except self.cl.MemoryError as error:
            raise OutOfMemoryError(f"out of memory: {self} could not replay: {error}") from None
        if self.is_strict:
            self.queue.flush()
        self._pace(events[-1], len(events) * LAUNCH_COST)
        return events

    # The queue.

    def flush(self) -> None:
        """This comes before any use of the queue. A subclass may have launches to put in first."""
        if self._is_forked:
            drivers.check_process()

    def synchronize(self) -> None:
        """Wait until everything launched so far is done."""
        self.flush()
        self.queue.finish()

    def _submit(self, what: Any, shown: Any, command: Callable[..., Any], *args: Any) -> Any:
        """Have the core queue `what`: a Launch, "upload" or "download". Returns its event."""
        self.flush()
        is_timed = bool(observers) and is_observed("launched")
        if is_timed:
            command = partial(self._timed, command)
        if self.is_strict:
            command = partial(self._strictly, command, shown)
        try:
            with self._lock:
                began = time.perf_counter()
                event = command(*args)
        except self.cl.MemoryError as error:  # which is no builtin MemoryError
            name = what.kernel.name if isinstance(what, Launch) else what
            raise OutOfMemoryError(f"out of memory: {self} could not run {name}: {error}") from None
        if is_timed:
            waited = time.perf_counter() - began
            ticks = event.profile.end - event.profile.start
            seconds = ticks * drivers.seconds_per_tick(self.hardware)
            tell("launched", self, what, shown, seconds, waited)
        return event

    def _strictly(self, command: Callable[..., Any], operands: Any, *args: Any) -> Any:
        """The command's buffers must not be mapped, and it may not start before a flush."""
        buffers = (x.storage.buffer for x in operands if type(x) is Array)
        with self._mappings.lifted(buffers) if self._mappings else nullcontext():
            event = command(*args)
        self.queue.flush()
        return event

    def _timed(self, command: Callable[..., Any], *args: Any) -> Any:
        """Under a trace, commands run one at a time, in a queue that times them."""
        usual = self.queue
        usual.finish()
        try:
            self.queue = self._timed_queue
            return command(*args)
        finally:
            self.queue = usual
            self._timed_queue.finish()

    def _pace(self, event: Any, work: int) -> None:
        """Or the queue would grow without end, and Ctrl-C would have to wait for all of it."""
        self._backlog += work
        if self._backlog <= BACKLOG:
            return
        earlier = self._milestone
        self._milestone = event
        self._backlog = 0
        if earlier is not None:
            self._wait(earlier)

    def _wait(self, event: Any) -> None:
        event.wait()
