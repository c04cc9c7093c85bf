// ../map.cl for a CPU. One task is a span of neighbours in one row, taken a vector at a time.
//
// The host has merged dimensions where it could, so a dense array of any shape is a single long
// row, and the divisions that find a position are paid once a span, not once an element.

typedef struct { int count, ndim, size[MAX_DIMS], stride[$arrays][MAX_DIMS]; } Grid;

#define STEP(array) (known_dense ? 1 : grid.stride[array][0])
#define AT(array) (start[array] + j * STEP(array))

kernel void $name(Grid grid, $parameters) {
    bool dense = true;
    for (int a = 0; a < $arrays; a++) dense &= grid.stride[a][0] == 1;

    uint spans_in_row = CEIL_DIV(grid.size[0], SPAN);
    FOR_MY_TASKS(task, grid.count / grid.size[0] * spans_in_row) {
        uint row = task / spans_in_row;
        int first = (task - row * spans_in_row) * SPAN, n = MIN(SPAN, grid.size[0] - first);

        int start[$arrays];
        for (int a = 0; a < $arrays; a++) start[a] = first * grid.stride[a][0];
        for (int d = 1; d < grid.ndim; row /= grid.size[d++])
            for (int a = 0; a < $arrays; a++) start[a] += row % grid.size[d] * grid.stride[a][d];

        // The same body twice. Knowing that vectors are whole and dense frees it of all branches.
        int j = 0;
        for (; dense && j + WIDTH <= n; j += WIDTH) {
            const int known_dense = true, lanes = WIDTH;
            $body
        }
        for (; j < n; j += WIDTH) {
            const int known_dense = false, lanes = n - j;
            $body
        }
    }
}
