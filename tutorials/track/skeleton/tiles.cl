// Stage 11. The same multiplications as in sums.cl, with far fewer reads from memory.

// Eight neighbouring floats, read or written as one, which may begin at any float of a buffer.
// OpenCL's own vload8 and vstore8 do the same, but slowly on some drivers.
typedef float8 __attribute__((aligned(4))) Strip;
#define STRIP(array, place) (*(global Strip *)((array) + (place)))

// Work-item i works out the i-th tile, of 4 rows by 8 columns, of the product of `a` and `b`, if
// i is below n. All three matrices are dense, and `out` is a whole number of tiles each way.
kernel void tiled(int n,
                  global float *out, Layout out_layout,
                  global const float *a, Layout a_layout,
                  global const float *b, Layout b_layout) {
    // Your code goes here.
}
