// ../map.cl for a CPU. One task is a span of neighbours in one row, or several short rows.
//
// The host has merged dimensions where it could, so a dense array of any shape is a single long
// row, and the divisions that find a position are paid once a task, not once an element.

typedef struct { int count, ndim, size[MAX_DIMS], stride[$arrays][MAX_DIMS]; } Grid;

// Along a dense row every array steps by 1, except that an input may stand still, being broadcast.
#define STEP(array) (known_dense ? array < $results || grid.stride[array][0] : grid.stride[array][0])
#define AT(array, j) (start[array] + j * STEP(array))

kernel void $name(Grid grid, $parameters) {
    bool dense = true, is_repeatable = $apart;  // no result is written over an input
    for (int a = 0; a < $arrays; a++) dense &= grid.stride[a][0] == 1 || (a >= $results && !grid.stride[a][0]);

    uint length = grid.size[0], height = grid.ndim > 1 ? grid.size[1] : 1, rows = CEIL_DIV(SPAN, length);
    uint spans = CEIL_DIV(length, SPAN), bands = CEIL_DIV(height, rows);
    FOR_MY_TASKS(task, grid.count / length / height * bands * spans) {
        uint top = task % bands * rows, first = task / bands % spans * SPAN, plane = task / spans / bands;
        int n = MIN(SPAN, length - first), start[$arrays];
        for (int a = 0; a < $arrays; a++) start[a] = first * grid.stride[a][0] + top * grid.stride[a][1];
        for (int d = 2; d < grid.ndim; plane /= grid.size[d++])
            for (int a = 0; a < $arrays; a++) start[a] += plane % grid.size[d] * grid.stride[a][d];

        for (int left = MIN(rows, height - top); left > 0; left--) {
            // The same body twice. Knowing that vectors are whole and dense frees it of most branches.
            int j = 0;
            for (; dense && j + $vectors * WIDTH <= n; j += $vectors * WIDTH) {
                const int known_dense = true, lanes = WIDTH, j_next = j + WIDTH;
                $dense_body
            }
            for (; j < n; j += WIDTH) {
                if (is_repeatable && n >= WIDTH) j = MIN(j, n - WIDTH);  // a whole vector is faster
                const int known_dense = false, lanes = n - j;
                $body
            }
            for (int a = 0; a < $arrays; a++) start[a] += grid.stride[a][1];
        }
    }
}
