// The heart of a product on a CPU, for matmul.cl, attention.cl and recurrent.cl.
//
// The speed comes from a tile of TILE x PANEL sums that lives in vector registers, SIDES to a row.
// With 6 x 16, each step along the depth loads 6 numbers of a and 16 of b, and gets 96
// multiply-adds out of them. Those columns of b are first packed side by side, by packing.cl.

#ifndef SIDES
#define SIDES MOST_SIDES
#endif
#define PANEL (SIDES * WIDTH)
#define READ(p) PASTE(load_, real)(p, 1, WIDTH)
#define WRITE(v, p) PASTE(store_, real)(v, p, 1, WIDTH)

typedef union { vec side[SIDES]; real each[PANEL]; } Strip;  // one row of a panel

// The hot loop: out[i] += the sum over k of factor * strip, or = if `fresh`, for one tile of rows.
#define TILE_OF(height, sides, factor, strip, fresh) {                                        \
    vec sums[height][sides];                                                                  \
    UNROLLED(i, height) UNROLLED(s, sides) sums[i][s] = 0;                                    \
    _Pragma("unroll 2") for (int k = 0; k < depth; k++)                                       \
        UNROLLED(i, height) UNROLLED(s, sides) sums[i][s] += (vec)factor * strip;             \
    if (!fresh) UNROLLED(i, height) UNROLLED(s, sides) sums[i][s] += out[i].side[s];          \
    UNROLLED(i, height) UNROLLED(s, sides) out[i].side[s] = sums[i][s];                       \
}

// The last few columns or rows get part of a tile. With fewer sums, they would wait for one another.
#define SHORT_OR_TALL(rows, sides, factor, strip, fresh) \
    { if (rows <= 4) TILE_OF(4, sides, factor, strip, fresh) else TILE_OF(TILE, sides, factor, strip, fresh) }
#define MULTIPLY(rows, columns, factor, strip, fresh)                                          \
    if (columns <= WIDTH) TILE_OF(TILE, 1, factor, strip, fresh)                               \
    else if (columns <= 2 * WIDTH || SIDES == 2) SHORT_OR_TALL(rows, 2, factor, strip, fresh)  \
    else SHORT_OR_TALL(rows, SIDES, factor, strip, fresh)

OUT_OF_LINE void multiply(Strip *out, global const real *a, const int *a_row, const int *a_column,
                          const Strip *b, int rows, int columns, int depth, bool fresh) {
    for (int top = 0; top < rows; top += TILE, out += TILE) {
        global const real *row[TILE];
        UNROLLED(i, TILE) row[i] = a + a_row[top + i];
        MULTIPLY(rows - top, columns, row[i][a_column[k]], b[k].side[s], fresh)
    }
}

// The same, where the tile's part of a has been copied: one vector for each step of the depth.
OUT_OF_LINE void multiply_copied(Strip *out, const real *a, const Strip *b, int columns, int depth, bool fresh) {
    MULTIPLY(TILE, columns, a[k * WIDTH + i], b[k].side[s], fresh)
}
