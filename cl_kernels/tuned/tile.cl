// The parts of a product on a CPU, which matmul.cl and attention.cl are built from.
//
// The speed comes from a tile of TILE x PANEL sums that lives in vector registers, two to a row.
// With 6 x 16, each step along the depth loads 6 numbers of a and 16 of b, and gets 96
// multiply-adds out of them. Those columns of b are first packed side by side, as a Strip.

#define PANEL (2 * WIDTH)
#define READ(p) PASTE(load_, real)(p, 1, WIDTH)
#define WRITE(v, p) PASTE(store_, real)(v, p, 1, WIDTH)
#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

typedef union { vec side[2]; real each[PANEL]; } Strip;  // one row of a panel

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

INLINE bool consecutive(const int *table) {
    int gaps = 0;
    for (int i = 0; i < WIDTH; i++) gaps |= table[i] - table[0] - i;
    return gaps == 0;
}

INLINE bool is_whole(const int *panel) { return consecutive(panel) && consecutive(panel + WIDTH); }

// Dealing a square's numbers into evens and odds, log2(WIDTH) times, turns rows into columns.
INLINE void transpose(vec v[WIDTH]) {
    UNROLLED(round, WIDTH == 8 ? 3 : 4) {
        vec was[WIDTH];
        UNROLLED(i, WIDTH) was[i] = v[i];
        UNROLLED(i, WIDTH / 2) {
            v[i] = (vec)(was[2 * i].even, was[2 * i + 1].even);
            v[i + WIDTH / 2] = (vec)(was[2 * i].odd, was[2 * i + 1].odd);
        }
    }
}

// strips[k] += row k of a panel of x, or = if `fresh`. It is read in whichever direction it is dense.
OUT_OF_LINE void pack(Strip *strips, global const real *x, const int *down, const int *across, int rows, bool fresh) {
    #define PUT(k, v) strips[k].side[s] = fresh ? (v) : (v) + strips[k].side[s]
    #define GATHERED(l) x[down[k] + across[l]]
    if (is_whole(across))
        for (int k = 0; k < rows; k++) UNROLLED(s, 2) PUT(k, READ(x + down[k] + across[s * WIDTH]));
    else for (int s = 0; s < 2; s++, across += WIDTH) {
        int k = 0;
        if (consecutive(across))
            for (; k < rows; k++) PUT(k, READ(x + down[k] + across[0]));
        while (k < rows)
            if (k + WIDTH <= rows && consecutive(down + k)) {
                vec square[WIDTH];
                UNROLLED(j, WIDTH) square[j] = READ(x + down[k] + across[j]);
                transpose(square);
                UNROLLED(j, WIDTH) PUT(k + j, square[j]);
                k += WIDTH;
            } else {
                PUT(k, LANES(GATHERED)), k++;
            }
    }
}

// The reverse, for the first `columns` of the panel.
OUT_OF_LINE void unpack(global real *x, const Strip *strips, const int *down, const int *across, int rows, int columns) {
    for (int s = 0; s < 2 && columns > 0; s++, across += WIDTH, columns -= WIDTH) {
        int k = 0;
        if (columns >= WIDTH && consecutive(across))
            for (; k < rows; k++) WRITE(strips[k].side[s], x + down[k] + across[0]);
        while (k < rows)
            if (k + WIDTH <= rows && consecutive(down + k)) {
                vec square[WIDTH];
                UNROLLED(j, WIDTH) square[j] = strips[k + j].side[s];
                transpose(square);
                UNROLLED(j, WIDTH) if (j < columns) WRITE(square[j], x + down[k] + across[j]);
                k += WIDTH;
            } else {
                for (int j = 0; j < MIN(columns, WIDTH); j++) x[down[k] + across[j]] = strips[k].each[s * WIDTH + j];
                k++;
            }
    }
}

// The hot loop: out[i] += the sum over k of factor * strip, or = if `fresh`, for one tile of rows.
#define TILE_OF(height, factor, strip, fresh) {                                               \
    vec sums[height][2];                                                                      \
    UNROLLED(i, height) sums[i][0] = sums[i][1] = 0;                                          \
    for (int k = 0; k < depth; k++)                                                           \
        UNROLLED(i, height) UNROLLED(s, 2) sums[i][s] += (vec)factor * strip;                 \
    UNROLLED(i, height) UNROLLED(s, 2) out[i].side[s] = fresh ? sums[i][s] : sums[i][s] + out[i].side[s]; \
}

// The last few rows get a shorter tile. With fewer than four, the sums would wait for one another.
#define MULTIPLY(rows, factor, strip, fresh) \
    if (rows > 4) TILE_OF(TILE, factor, strip, fresh) else TILE_OF(4, factor, strip, fresh)

OUT_OF_LINE void multiply(Strip *out, global const real *a, const int *a_row, const int *a_column,
                          const Strip *b, int rows, int depth, bool fresh) {
    for (int top = 0; top < rows; top += TILE, out += TILE) {
        global const real *row[TILE];
        UNROLLED(i, TILE) row[i] = a + a_row[top + i];
        MULTIPLY(rows - top, row[i][a_column[k]], b[k].side[s], fresh)
    }
}

// The same, where the tile's part of a has been copied: one vector for each step of the depth.
typedef union { vec all; real each[WIDTH]; } Copied;
OUT_OF_LINE void multiply_copied(Strip *out, const Copied *a, const Strip *b, int depth, bool fresh) {
    TILE_OF(TILE, a[k].each[i], b[k].side[s], fresh)
}
