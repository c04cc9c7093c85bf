// Stage 4. `build` puts this file in front of every other, so all kernels can use what is here.

// Where an array's elements are in its buffer. Only the first `ndim` lengths and strides count.
typedef struct {
    int offset;
    int ndim;
    int shape[4];
    int strides[4];
} Layout;

// The place in the buffer of the i-th element in reading order: layout.address, plus the offset.
int address(Layout layout, int i) {
    int place = layout.offset;
    for (int axis = layout.ndim - 1; axis >= 0; axis--) {
        place += i % layout.shape[axis] * layout.strides[axis];
        i /= layout.shape[axis];
    }
    return place;
}

// Work-item i sets the i-th element of `out` to `number`, if i is below n.
kernel void fill(int n, global float *out, Layout out_layout, float number) {
    int i = get_global_id(0);
    if (i >= n) return;
    out[address(out_layout, i)] = number;
}
