// The kernel around every elementwise operation. One work-item computes one element.
//
// The host fills in the words that start with a dollar (minigrad/opencl/source.py).
// A GPU runs this as it is. On a CPU, tuned/map.cl does the same with vectors.

// The shape of the result, and each array's strides. The innermost dimension comes first.
typedef struct { int count, ndim, size[MAX_DIMS], stride[$arrays][MAX_DIMS]; } Grid;

// Where an array keeps element i of the result. A broadcast dimension has stride 0.
static int place(const Grid *grid, int array, int i) {
    int at = 0;
    for (int d = 0; d < grid->ndim; d++) {
        at += i % grid->size[d] * grid->stride[array][d];
        i /= grid->size[d];
    }
    return at;
}

kernel void $name(Grid grid, $parameters) {
    int i = get_global_id(0);
    if (i >= grid.count) return;
    $body
}
