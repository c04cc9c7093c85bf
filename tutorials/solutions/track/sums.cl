// Stage 6. Many inputs make one output. Each work-item owns one output, so none of them race.

// Work-item i folds a line of `length` numbers, `step` apart, into the i-th element of `out`, if
// i is below n. The line begins at the i-th element of `firsts`. FORMULA combines x, the result
// so far, with y, the next number.
kernel void reduce(int n,
                   global float *out, Layout out_layout,
                   global const float *numbers, Layout firsts,
                   int length, int step) {
    int i = get_global_id(0);
    if (i >= n) return;
    int start = address(firsts, i);
    float x = numbers[start];
    for (int k = 1; k < length; k++) {
        float y = numbers[start + k * step];
        x = FORMULA;
    }
    out[address(out_layout, i)] = x;
}

// Work-item i works out the i-th element of the matrix product of `a` and `b`, if i is below n.
kernel void matmul(int n,
                   global float *out, Layout out_layout,
                   global const float *a, Layout a_layout,
                   global const float *b, Layout b_layout) {
    int i = get_global_id(0);
    if (i >= n) return;
    int row = i / out_layout.shape[1], column = i % out_layout.shape[1];
    int a_start = a_layout.offset + row * a_layout.strides[0];
    int b_start = b_layout.offset + column * b_layout.strides[1];
    float total = 0.0f;
    for (int k = 0; k < a_layout.shape[1]; k++)
        total += a[a_start + k * a_layout.strides[1]] * b[b_start + k * b_layout.strides[0]];
    out[address(out_layout, i)] = total;
}
