// The matrix product on a CPU. One task is a block of `height` rows and 16 columns of the result.
//
// The speed comes from a 6 x 16 tile of sums that lives in twelve vector registers: each step
// along the depth loads 6 numbers of a and 16 of b, and gets 96 multiply-adds out of them. Those
// 16 columns of b are first packed side by side, so that they stay in the nearest cache while all
// the tiles of the block go past.

#define OUT_OF_LINE static __attribute__((noinline))  // many copies would be slow to compile
#define READ(p) PASTE(load_, real)(p, 1, 8)

// table[i] = where element first + i of an axis lies. From `count` to `length`, the last repeats,
// so a tile that hangs over an edge reads real numbers; its spare results are not stored.
OUT_OF_LINE void tabulate(int *table, const Axis *axis, int first, int count, int length) {
    int run = axis->size[0], stride = axis->stride[0];
    for (int i = 0, left = run - first % run; i < count; left = run) {
        int at = locate(axis, first + i), stop = MIN(count, i + left);
        for (; i < stop; i++, at += stride) table[i] = at;
    }
    for (int i = count; i < length; i++) table[i] = table[count - 1];
}

INLINE bool consecutive(const int *table, int count) {
    int gaps = 0;
    for (int i = 0; i < count; i++) gaps |= table[i] - table[0] - i;
    return gaps == 0;
}

// Dealing 64 numbers into evens and odds three times over turns rows into columns.
INLINE void transpose(vec v[8]) {
    #pragma unroll
    for (int round = 0; round < 3; round++) {
        vec was[8] = {v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]};
        #pragma unroll
        for (int i = 0; i < 4; i++) {
            v[i] = (vec)(was[2 * i].even, was[2 * i + 1].even);
            v[i + 4] = (vec)(was[2 * i].odd, was[2 * i + 1].odd);
        }
    }
}

INLINE vec gather(global const real *p, const int *at) {
    return (vec)(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]);
}

// packed[k][side] = eight columns of b at depth k, read in whichever direction b is dense.
static void pack(vec packed[][2], global const real *b, const int *down, const int *across, int depth) {
    for (int side = 0; side < 2; side++, across += 8) {
        bool dense_across = consecutive(across, 8);
        for (int k = 0; k < depth;)
            if (dense_across) {
                packed[k][side] = READ(b + down[k] + across[0]), k++;
            } else if (k + 8 <= depth && consecutive(down + k, 8)) {
                vec square[8];
                #pragma unroll
                for (int j = 0; j < 8; j++) square[j] = READ(b + down[k] + across[j]);
                transpose(square);
                #pragma unroll
                for (int j = 0; j < 8; j++) packed[k++][side] = square[j];
            } else {
                packed[k][side] = gather(b + down[k], across), k++;
            }
    }
}

// The hot loop.
INLINE void multiply_tile(vec sums[TILE][2], global const real *a, const int *a_row,
                          const int *a_column, vec packed[][2], int depth) {
    global const real *rows[TILE];
    #pragma unroll
    for (int i = 0; i < TILE; i++) rows[i] = a + a_row[i], sums[i][0] = sums[i][1] = 0;
    for (int k = 0; k < depth; k++) {
        #pragma unroll
        for (int i = 0; i < TILE; i++) {
            vec factor = rows[i][a_column[k]];
            sums[i][0] += factor * packed[k][0];
            sums[i][1] += factor * packed[k][1];
        }
    }
}

// One row of a tile: out = sums + start, where start may be missing.
OUT_OF_LINE void store_scattered(global real *out, const int *out_column, global const real *start,
                                 const int *start_column, vec left, vec right, int columns) {
    union { vec halves[2]; real each[PANEL]; } row = {{left, right}};
    if (start) row.halves[0] += gather(start, start_column), row.halves[1] += gather(start, start_column + 8);
    #pragma nounroll
    for (int j = 0; j < columns; j++) out[out_column[j]] = row.each[j];
}

kernel void matmul(Product p, int height, global real *out, global const real *a,
                   global const real *b, global const real *plus) {
    int a_row[MAX_HEIGHT], out_row[MAX_HEIGHT], plus_row[MAX_HEIGHT], a_column[SLICE];
    int b_row[SLICE], b_column[PANEL], out_column[PANEL], plus_column[PANEL];
    vec packed[SLICE][2];
    int panels = CEIL_DIV(p.columns, PANEL), blocks = CEIL_DIV(p.rows, height), tabulated = -1;

    FOR_MY_TASKS(task, p.batches * blocks * panels) {
        int batch = task / panels / blocks;
        int top = task / panels % blocks * height, rows = MIN(height, p.rows - top);
        int left = task % panels * PANEL, columns = MIN(PANEL, p.columns - left);
        global const real *my_a = a + locate(&p.a.batch, batch);
        global const real *my_b = b + locate(&p.b.batch, batch);
        global real *my_out = out + locate(&p.out.batch, batch);
        if (tabulated != top) {
            tabulate(a_row, &p.a.row, top, rows, height);
            tabulate(out_row, &p.out.row, top, rows, rows);
            tabulate(plus_row, &p.plus.row, top, rows, rows);
            tabulated = top;
        }
        tabulate(b_column, &p.b.column, left, columns, PANEL);
        tabulate(out_column, &p.out.column, left, columns, PANEL);
        tabulate(plus_column, &p.plus.column, left, columns, PANEL);
        bool dense = consecutive(out_column, PANEL) && consecutive(plus_column, PANEL);

        for (int done = 0; done < p.depth; done += SLICE) {
            int depth = MIN(SLICE, p.depth - done);
            tabulate(a_column, &p.a.column, done, depth, depth);
            tabulate(b_row, &p.b.row, done, depth, depth);
            pack(packed, my_b, b_row, b_column, depth);

            // The first slice adds its sums to `plus`, and later ones to the result so far.
            global const real *start = done ? my_out : plus ? plus + locate(&p.plus.batch, batch) : 0;
            const int *start_row = done ? out_row : plus_row;
            const int *start_column = done ? out_column : plus_column;
            for (int tile = 0; tile < rows; tile += TILE) {
                vec sums[TILE][2];
                multiply_tile(sums, my_a, a_row + tile, a_column, packed, depth);
                #pragma unroll
                for (int i = 0; i < TILE; i++) {
                    if (tile + i >= rows) continue;
                    global real *to = my_out + out_row[tile + i];
                    global const real *from = start ? start + start_row[tile + i] : 0;
                    if (!dense) {
                        store_scattered(to, out_column, from, start_column, sums[i][0], sums[i][1], columns);
                        continue;
                    }
                    if (start) sums[i][0] += READ(from + start_column[0]), sums[i][1] += READ(from + start_column[8]);
                    STORE(sums[i][0], to + out_column[0], 0, PANEL);
                    STORE(sums[i][1], to + out_column[0], 8, PANEL);
                }
            }
        }
    }
}
