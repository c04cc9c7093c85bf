"""The primitives in the GPU form. Their kernels are in cl_kernels/tuned/gpu/.

A GPU is fast only if tens of thousands of work-items each have a little to do, and if the 32
neighbours that make a warp touch neighbouring addresses: such an access is coalesced.

maps.py        elementwise kernels: dense, strided, and by tiled transposition
seating.py     which work-item gets which terms of a reduction or a scan
reductions.py  the tree reduction, of any formula
products.py    matrix products: tiled, with the depth split, or as a reduction
indexing.py    take and put. Repeated indices are brought together by sorting, so no atomics

The fast paths that are built on these are in ../fast/gpu/.
"""
