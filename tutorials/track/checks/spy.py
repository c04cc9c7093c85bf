"""Notes what is asked of pyopencl. It is imported before a student's code, and so sees it all."""

from collections import Counter

import pyopencl as cl

calls = Counter()  # of "buffer", "upload", "download", and of each kernel by its name
copy, launch, map_buffer, Buffer = (
    cl.enqueue_copy,
    cl.Kernel.__call__,
    cl.enqueue_map_buffer,
    cl.Buffer,
)


class NotedBuffer(Buffer):
    def __init__(self, *args, **options):
        calls["buffer"] += 1
        super().__init__(*args, **options)


def noted_copy(queue, dest, src, **options):
    calls["download"] += not isinstance(dest, cl.MemoryObjectHolder)
    calls["upload"] += not isinstance(src, cl.MemoryObjectHolder)
    return copy(queue, dest, src, **options)


def noted_map(*args, **options):
    calls["download"] += 1
    return map_buffer(*args, **options)


def noted_launch(kernel, *args, **options):
    calls[kernel.function_name] += 1
    return launch(kernel, *args, **options)


cl.Buffer, cl.enqueue_copy, cl.enqueue_map_buffer = NotedBuffer, noted_copy, noted_map
cl.Kernel.__call__ = noted_launch
