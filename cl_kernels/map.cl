// One work-item computes one element of an elementwise operation.
//
// The host fills in the words that start with a dollar (minigrad/core/kernels.py). For x * y the
// body is:
//
//     real y0 = 0;
//     real x0 = in0[place(&grid, 1, i)];
//     real x1 = in1[place(&grid, 2, i)];
//     y0 = mul_value(x0, x1);
//     out0[place(&grid, 0, i)] = y0;

kernel void $name(Grid grid, $parameters) {
    int i = get_global_id(0);
    if (i >= grid.count) return;
    $body
}
