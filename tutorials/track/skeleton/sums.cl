// Stage 6. Many inputs make one output. Each work-item owns one output, so none of them race.

// Work-item i folds a line of `length` numbers, `step` apart, into the i-th element of `out`, if
// i is below n. The line begins at the i-th element of `firsts`. FORMULA combines x, the result
// so far, with y, the next number.
kernel void reduce(int n,
                   global float *out, Layout out_layout,
                   global const float *numbers, Layout firsts,
                   int length, int step) {
    // Your code goes here.
}

// Work-item i works out the i-th element of the matrix product of `a` and `b`, if i is below n.
kernel void matmul(int n,
                   global float *out, Layout out_layout,
                   global const float *a, Layout a_layout,
                   global const float *b, Layout b_layout) {
    // Your code goes here.
}
