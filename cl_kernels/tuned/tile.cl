// The heart of a product on a CPU, for matmul.cl, attention.cl and recurrent.cl.
//
// The speed comes from a tile of TILE x PANEL sums that lives in vector registers, two to a row.
// With 6 x 16, each step along the depth loads 6 numbers of a and 16 of b, and gets 96
// multiply-adds out of them. Those columns of b are first packed side by side, by packing.cl.

#define PANEL (2 * WIDTH)
#define READ(p) PASTE(load_, real)(p, 1, WIDTH)
#define WRITE(v, p) PASTE(store_, real)(v, p, 1, WIDTH)

typedef union { vec side[2]; real each[PANEL]; } Strip;  // one row of a panel

// The hot loop: out[i] += the sum over k of factor * strip, or = if `fresh`, for one tile of rows.
#define TILE_OF(height, sides, factor, strip, fresh) {                                        \
    vec sums[height][sides];                                                                  \
    UNROLLED(i, height) UNROLLED(s, sides) sums[i][s] = 0;                                    \
    for (int k = 0; k < depth; k++)                                                           \
        UNROLLED(i, height) UNROLLED(s, sides) sums[i][s] += (vec)factor * strip;             \
    UNROLLED(i, height) UNROLLED(s, sides) out[i].side[s] = fresh ? sums[i][s] : sums[i][s] + out[i].side[s]; \
}

// The last few columns or rows get half a tile. In a smaller one the sums would wait for one another.
#define MULTIPLY(rows, columns, factor, strip, fresh)                 \
    if (columns <= WIDTH) TILE_OF(TILE, 1, factor, strip, fresh)      \
    else if (rows <= 4) TILE_OF(4, 2, factor, strip, fresh)           \
    else TILE_OF(TILE, 2, factor, strip, fresh)

OUT_OF_LINE void multiply(Strip *out, global const real *a, const int *a_row, const int *a_column,
                          const Strip *b, int rows, int columns, int depth, bool fresh) {
    for (int top = 0; top < rows; top += TILE, out += TILE) {
        global const real *row[TILE];
        UNROLLED(i, TILE) row[i] = a + a_row[top + i];
        MULTIPLY(rows - top, columns, row[i][a_column[k]], b[k].side[s], fresh)
    }
}

// The same, where the tile's part of a has been copied: one vector for each step of the depth.
OUT_OF_LINE void multiply_copied(Strip *out, const Lanes *a, const Strip *b, int columns, int depth, bool fresh) {
    MULTIPLY(TILE, columns, a[k].each[i], b[k].side[s], fresh)
}
