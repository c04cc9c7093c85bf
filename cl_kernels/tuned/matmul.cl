// The matrix product on a CPU. One task is a block of the result: `height` rows of a few panels.
//
// A slice of those panels of b is packed, and stays in cache while the rows of a go past. The sums
// are gathered in `block`, which is written out in whichever direction the result is dense.

kernel void matmul(Product p, int height, int width, global real *out, global const real *a,
                   global const real *b, global const real *plus) {
    int row[MAX_HEIGHT], column[PANELS * PANEL], a_row[MAX_HEIGHT + WIDTH], a_column[SLICE], b_row[SLICE];
    Strip packed[PANELS][SLICE], block[PANELS][MAX_HEIGHT];
    Copied copied[SLICE];
    int bands = CEIL_DIV(p.columns, width), blocks = CEIL_DIV(p.rows, height), packed_for = -1;

    FOR_MY_TASKS(task, p.batches * bands * blocks) {
        int batch = task / blocks / bands;
        int top = task % blocks * height, rows = MIN(height, p.rows - top);
        int left = task / blocks % bands * width, columns = MIN(width, p.columns - left);
        int panels = CEIL_DIV(columns, PANEL);
        global const real *my_a = a + locate(&p.a.batch, batch);
        tabulate(a_row, &p.a.row, top, MIN(height + WIDTH, p.rows - top), height + WIDTH);

        for (int done = 0; done < p.depth; done += SLICE) {
            int depth = MIN(SLICE, p.depth - done);
            if (p.depth > SLICE || packed_for != task / blocks) {  // else the last task's will do
                tabulate(a_column, &p.a.column, done, depth, depth);
                tabulate(b_row, &p.b.row, done, depth, depth);
                tabulate(column, &p.b.column, left, columns, width);
                for (int n = 0; n < panels; n++)
                    pack(packed[n], b + locate(&p.b.batch, batch), b_row, column + n * PANEL, depth, true);
                packed_for = task / blocks;
            }
            for (int i = 0; i < rows; i += TILE) {
                // A transposed a has a cache line for each step, and they would evict one another.
                bool copies = panels > 1 && consecutive(a_row + i);
                for (int k = 0; copies && k < depth; k++) copied[k].all = READ(my_a + a_row[i] + a_column[k]);
                for (int n = 0; n < panels; n++)
                    if (copies) multiply_copied(block[n] + i, copied, packed[n], depth, done == 0);
                    else multiply(block[n] + i, my_a, a_row + i, a_column, packed[n], MIN(TILE, rows - i), depth, done == 0);
            }
        }
        if (plus) {
            tabulate(row, &p.plus.row, top, rows, rows);
            tabulate(column, &p.plus.column, left, columns, width);
            for (int n = 0; n < panels; n++)
                pack(block[n], plus + locate(&p.plus.batch, batch), row, column + n * PANEL, rows, false);
        }
        tabulate(row, &p.out.row, top, rows, rows);
        tabulate(column, &p.out.column, left, columns, width);
        for (int n = 0; n < panels; n++)
            unpack(out + locate(&p.out.batch, batch), block[n], row, column + n * PANEL, rows, columns - n * PANEL);
    }
}
