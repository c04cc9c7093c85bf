// The matrix product on a CPU. One task is a block of the result: `height` rows of a few panels.
//
// A slice of those panels of b is packed, and stays in cache while the rows of a go past. The sums
// are gathered in `block`. Where the result is dense along its rows, each tile is stored as soon
// as it is done, and the next hides the wait for memory. The rest is turned and stored at the end.

#define IN_PANEL (columns - n * PANEL)  // the columns from panel n on
#define ON_STACK MIN(PANELS, STACK_BYTES / ((SLICE + MAX_HEIGHT) * (int)sizeof(Strip)))  // the panels that fit
#ifdef __AVX2__  // PoCL ignores OpenCL's own prefetch()
#define PREFETCH(p) __builtin_prefetch((void *)(size_t)(p), 1, 2)
#else
#define PREFETCH(p)
#endif

kernel void matmul(Product p, int height, int width, global real *out, global const real *a,
                   global const real *b, global const real *plus) {
    int a_row[MAX_HEIGHT + WIDTH], out_row[MAX_HEIGHT], plus_row[MAX_HEIGHT], a_column[SLICE], b_row[SLICE];
    int b_column[ON_STACK][PANEL], out_column[ON_STACK][PANEL], plus_column[ON_STACK][PANEL], is_direct[ON_STACK];
    Strip packed[ON_STACK][SLICE], block[ON_STACK][MAX_HEIGHT];
    Lanes copied[SLICE];
    int parts = CEIL_DIV(width, ON_STACK * PANEL);  // wide vectors or float64 may have to split a band
    width = CEIL_DIV(width, parts * WIDTH) * WIDTH;
    int bands = CEIL_DIV(p.columns, width), blocks = CEIL_DIV(p.rows, height), packed_for = -1;
    int plus_step = p.plus.column.stride[0] != 0;  // a bias may be the same all along a row

    FOR_MY_TASKS(task, p.batches * bands * blocks) {
        int batch = task / blocks / bands;
        int top = task % blocks * height, rows = MIN(height, p.rows - top);
        int left = task / blocks % bands * width, columns = MIN(width, p.columns - left);
        int panels = CEIL_DIV(columns, PANEL);
        global const real *my_a = a + locate(&p.a.batch, batch), *my_b = b + locate(&p.b.batch, batch);
        global const real *my_plus = plus + locate(&p.plus.batch, batch);
        global real *my_out = out + locate(&p.out.batch, batch);
        bool has_tables = packed_for >= 0 && bands * blocks == 1;  // only the batch has changed
        if (!has_tables) {
            tabulate(a_row, &p.a.row, top, MIN(height + WIDTH, p.rows - top), height + WIDTH);
            tabulate(out_row, &p.out.row, top, rows, rows), tabulate(*out_column, &p.out.column, left, columns, width);
            if (plus) tabulate(plus_row, &p.plus.row, top, rows, rows), tabulate(*plus_column, &p.plus.column, left, columns, width);
            for (int n = 0; n < panels; n++)
                is_direct[n] = all_step_by(out_column[n], 1, IN_PANEL) && (!plus || all_step_by(plus_column[n], plus_step, IN_PANEL));
        }
        for (int done = 0; done < p.depth; done += SLICE) {
            int depth = MIN(SLICE, p.depth - done);
            if (p.depth > SLICE || packed_for != task / blocks) {  // else the last task's will do
                if (p.depth > SLICE || !has_tables) {
                    tabulate(a_column, &p.a.column, done, depth, depth), tabulate(b_row, &p.b.row, done, depth, depth);
                    tabulate(*b_column, &p.b.column, left, columns, width);
                }
                // Memory is fastest along a row, so a few rows of a dense b go to all panels in turn.
                int few = p.b.column.stride[0] == 1 && p.b.column.size[0] > PANEL ? 32 : depth;
                for (int k = 0; k < depth; k += few) for (int n = 0; n < panels; n++)
                    pack(packed[n] + k, my_b, b_row + k, b_column[n], MIN(few, depth - k), IN_PANEL, true);
                packed_for = task / blocks;
            }
            for (int i = 0, copied_to = 0; i < rows; i += TILE) {
                // A transposed a has a cache line for each step, and they would evict one another.
                // One copy has WIDTH rows, which may serve the next tile too.
                if (i + TILE > copied_to && panels > 1 && steps_by(a_row + i, 1)) {
                    for (int k = 0; k < depth; k++) copied[k].all = READ(my_a + a_row[i] + a_column[k]);
                    copied_to = i + WIDTH;
                }
                for (int n = 0; n < panels; n++) {
                    Strip *sums = block[n] + (is_direct[n] && p.depth <= SLICE ? 0 : i);
                    bool is_stored = is_direct[n] && done + depth == p.depth;
                    if (is_stored) for (int r = i; r < MIN(i + TILE, rows); r++)  // to arrive during the multiply
                        UNROLLED(s, SIDES) PREFETCH(my_out + out_row[r] + out_column[n][s * WIDTH]);
                    if (i + TILE <= copied_to) multiply_copied(sums, copied->each + (i + WIDTH - copied_to), packed[n], IN_PANEL, depth, done == 0);
                    else multiply(sums, my_a, a_row + i, a_column, packed[n], MIN(TILE, rows - i), IN_PANEL, depth, done == 0);
                    if (is_stored) for (int s = 0; s < SIDES && s * WIDTH < IN_PANEL; s++) {
                        global real *to = my_out + out_column[n][s * WIDTH];
                        global const real *more = plus ? my_plus + plus_column[n][s * WIDTH] : 0;
                        _Pragma("nounroll") for (int r = i; r < MIN(i + TILE, rows); r++)
                            WRITE(sums[r - i].side[s] + (plus ? PASTE(load_, real)(more + plus_row[r], plus_step, WIDTH) : ZERO), to + out_row[r]);
                    }
                }
            }
        }
        for (int n = 0; n < panels; n++) if (!is_direct[n]) {
            if (plus) pack(block[n], my_plus, plus_row, plus_column[n], rows, IN_PANEL, false);
            unpack(my_out, block[n], out_row, out_column[n], rows, IN_PANEL);
        }
    }
}
