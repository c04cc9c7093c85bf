// The loop around every elementwise operation. One task is a span of neighbours in one row.
//
// The host fills in the words that start with a dollar (minigrad/backend/source.py). It has also
// merged dimensions where it could, so a dense array of any shape is a single long row, and the
// divisions that find a position are paid once a span, not once an element.

typedef struct {
    int tasks, span, spans_in_row;
    int ndim, size[MAX_DIMS], stride[$arrays][MAX_DIMS];  // innermost dimension first
} Grid;

#define STEP(array) (known_dense ? 1 : grid.stride[array][0])
#define AT(array) (start[array] + j * STEP(array))

kernel void $name(Grid grid, $parameters) {
    bool dense = true;
    for (int a = 0; a < $arrays; a++) dense &= grid.stride[a][0] == 1;

    FOR_MY_TASKS(task, grid.tasks) {
        uint row = task / (uint)grid.spans_in_row;
        int first = (task - row * grid.spans_in_row) * grid.span;
        int n = MIN(grid.span, grid.size[0] - first);

        int start[$arrays];
        for (int a = 0; a < $arrays; a++) start[a] = first * grid.stride[a][0];
        for (int d = 1; d < grid.ndim; row /= grid.size[d++])
            for (int a = 0; a < $arrays; a++) start[a] += row % grid.size[d] * grid.stride[a][d];

        // The same body twice. Knowing that vectors are whole and dense frees it of all branches.
        int j = ME * WIDTH;
        for (; dense && j + WIDTH <= n; j += TEAM * WIDTH) {
            const int known_dense = true, lanes = WIDTH;
            $body
        }
        for (; j < n; j += TEAM * WIDTH) {
            const int known_dense = false, lanes = n - j;
            $body
        }
    }
}
