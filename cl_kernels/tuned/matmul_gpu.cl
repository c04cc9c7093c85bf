// The matrix product on a GPU. One task is a 32 x 32 tile of the result.
//
// The team copies a slice of a and a slice of b into local memory together, so each number is
// fetched once for 32 uses. Its 64 members stand in an 8 x 8 square and keep 4 x 4 sums each.

#define SIDE 8
#define EACH (SQUARE / SIDE)
#define FOR_MY_SUMS for (int i = 0; i < EACH; i++) for (int j = 0; j < EACH; j++)

INLINE int position(const Matrix *m, int batch, int row, int column) {
    return locate(&m->batch, batch) + locate(&m->row, row) + locate(&m->column, column);
}

// slice = the tile of x at (top, left), with zeros past its edges. Neighbouring work-items fetch
// neighbouring addresses, whichever way x is laid out.
INLINE void fetch(local real *slice, global const real *x, const Matrix *m, int batch,
                  int top, int left, int rows, int columns) {
    bool by_rows = m->column.stride[0] == 1;
    FOR_MY_ELEMENTS(e, SQUARE * SQUARE) {
        int i = by_rows ? e / SQUARE : e % SQUARE, j = by_rows ? e % SQUARE : e / SQUARE;
        bool inside = top + i < rows && left + j < columns;
        slice[i * (SQUARE + 1) + j] = inside ? x[position(m, batch, top + i, left + j)] : 0;
    }
}

kernel void matmul(Product p, int height, int width, global real *out, global const real *a,
                   global const real *b, global const real *plus) {
    local real a_slice[SQUARE * (SQUARE + 1)], b_slice[SQUARE * (SQUARE + 1)];  // + 1 spreads the banks
    int panels = CEIL_DIV(p.columns, SQUARE), blocks = CEIL_DIV(p.rows, SQUARE);
    int y = ME / SIDE, x = ME % SIDE;

    FOR_MY_TASKS(task, p.batches * blocks * panels) {
        int batch = task / panels / blocks, top = task / panels % blocks * SQUARE, left = task % panels * SQUARE;
        real totals[EACH][EACH] = {{0}};
        for (int done = 0; done < p.depth; done += SQUARE) {
            barrier(CLK_LOCAL_MEM_FENCE);
            fetch(a_slice, a, &p.a, batch, top, done, p.rows, p.depth);
            fetch(b_slice, b, &p.b, batch, done, left, p.depth, p.columns);
            barrier(CLK_LOCAL_MEM_FENCE);
            real sums[EACH][EACH] = {{0}};
            for (int k = 0; k < SQUARE; k++)
                FOR_MY_SUMS sums[i][j] += a_slice[(y + i * SIDE) * (SQUARE + 1) + k]
                                        * b_slice[k * (SQUARE + 1) + x + j * SIDE];
            FOR_MY_SUMS totals[i][j] += sums[i][j];
        }
        FOR_MY_SUMS {
            int row = top + y + i * SIDE, column = left + x + j * SIDE;
            if (row < p.rows && column < p.columns)
                out[position(&p.out, batch, row, column)] =
                    totals[i][j] + (plus ? plus[position(&p.plus, batch, row, column)] : 0);
        }
    }
}
