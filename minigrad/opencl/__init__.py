"""The OpenCL devices of the library. Each is a subclass of the one before it:

core/opencl.py  the plain kernels
runtime.py      care in talking to a driver: threads, forks, running out of memory, timing
plain.py        the plain kernels for indexing. MINIGRAD_KERNELS=plain stops here
kernels.py      tuned kernels for the same primitives
tuned.py        fast paths for composites (fast/), and the bounds of integers (bounds.py)
pocl.py         what makes PoCL, the usual driver for CPUs, quick with small kernels

drivers.py finds the hardware, and selftest.py checks a device before it is used.
"""
