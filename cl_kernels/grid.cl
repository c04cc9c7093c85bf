// How a plain kernel finds its elements, whatever the strides of its arrays.

#ifndef ARRAYS
#define ARRAYS 1
#endif

// A shape, and each array's strides along it. The innermost dimension comes first.
typedef struct { int count, ndim, size[MAX_DIMS], stride[ARRAYS][MAX_DIMS]; } Grid;

// Where an array keeps element i, counted in row-major order. A broadcast dimension has stride 0.
static int place(const Grid *grid, int array, int i) {
    int at = 0;
    int outermost = grid->ndim - 1;
    for (int d = 0; d < outermost; d++) {
        at += i % grid->size[d] * grid->stride[array][d];
        i /= grid->size[d];
    }
    return at + i * grid->stride[array][outermost];
}
