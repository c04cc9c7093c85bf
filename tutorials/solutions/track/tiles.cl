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
    int i = get_global_id(0);
    if (i >= n) return;
    int depth = a_layout.shape[1], width = b_layout.shape[1];
    int row = i / (width / 8) * 4, column = i % (width / 8) * 8;
    int a_start = a_layout.offset + row * depth, b_start = b_layout.offset + column;

    float8 total0 = 0.0f, total1 = 0.0f, total2 = 0.0f, total3 = 0.0f;
    for (int k = 0; k < depth; k++) {
        float8 strip = STRIP(b, b_start + k * width);  // read once, used four times
        total0 += a[a_start + k] * strip;
        total1 += a[a_start + depth + k] * strip;
        total2 += a[a_start + 2 * depth + k] * strip;
        total3 += a[a_start + 3 * depth + k] * strip;
    }

    int start = out_layout.offset + row * width + column;
    STRIP(out, start) = total0;
    STRIP(out, start + width) = total1;
    STRIP(out, start + 2 * width) = total2;
    STRIP(out, start + 3 * width) = total3;
}
