// Stage 5. FORMULA stands for an expression in the floats x and y, such as x * y or exp(x).

// Work-item i works out FORMULA for the i-th elements of `xs` and `ys`, if i is below n, and
// writes it to the i-th element of `out`. The three have one shape, but each has its own strides.
kernel void map(int n,
                global float *out, Layout out_layout,
                global const float *xs, Layout x_layout,
                global const float *ys, Layout y_layout) {
    int i = get_global_id(0);
    if (i >= n) return;
    float x = xs[address(x_layout, i)];
    float y = ys[address(y_layout, i)];
    out[address(out_layout, i)] = FORMULA;
}
