// Between a matrix with any strides and the Strips of tile.cl.
//
// Element (k, j) lies at down[k] + across[j]. With those two tables, the same code serves a
// transposed matrix and the windows of an image. It looks in them for the fastest way to read.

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

// Whether the next WIDTH entries are `step` apart; and whether those of a whole panel are.
INLINE bool steps_by(const int *table, int step) {
    int gaps = 0;
    for (int i = 0; i < WIDTH; i++) gaps |= table[i] - table[0] - i * step;
    return gaps == 0;
}

INLINE bool all_step_by(const int *panel, int step, int columns) {
    for (int j = 0; j < MIN(columns, PANEL); j += WIDTH) if (!steps_by(panel + j, step)) return false;
    return true;
}

// How many of the first `most` entries are neighbours in memory.
INLINE int run_of(const int *table, int most) {
    if (most >= WIDTH && steps_by(table, 1)) return WIDTH;
    int n = 1;
    while (n < most && table[n] == table[0] + n) n++;
    return n;
}

// The vector of v[lane[0]], v[lane[1]], ...
typedef union { VECTOR(int) all; int each[WIDTH]; } Picks;
INLINE vec picked(vec v, const Picks *lane) {
#if defined(__AVX512F__) && REAL_IS_FLOAT && WIDTH == 16
    return __builtin_ia32_permvarsf512(v, lane->all);
#elif defined(__AVX2__) && REAL_IS_FLOAT && WIDTH == 8
    return __builtin_ia32_permvarsf256(v, lane->all);
#else
    Lanes from = {v};
    #define PICK(l) from.each[lane->each[l]]
    return LANES(PICK);
#endif
}

// Dealing a square's numbers into evens and odds, again and again, turns rows into columns.
INLINE void transpose(vec v[WIDTH]) {
    UNROLLED(round, HALVINGS) {
        vec was[WIDTH];
        UNROLLED(i, WIDTH) was[i] = v[i];
        UNROLLED(i, WIDTH / 2) {
            v[i] = (vec)(was[2 * i].even, was[2 * i + 1].even);
            v[i + WIDTH / 2] = (vec)(was[2 * i].odd, was[2 * i + 1].odd);
        }
    }
}

#define PUT(k, v) strips[k].side[s] = fresh ? (v) : (v) + strips[k].side[s]

// The windows of a convolution step by two, or break off at the end of a line. Still their numbers
// are mostly within a vector of the first or of the last, and can be picked out of those two.
INLINE bool pack_nearby(Strip *strips, int s, global const real *x, const int *down, const int *across, int rows, bool fresh) {
    int first = across[0], span = MIN(across[WIDTH - 1] - first + 1, WIDTH), second = across[WIDTH - 1] + 1 - span;
    Picks lane;
    Lanes is_first;
    for (int l = 0; l < WIDTH; l++) {
        is_first.each[l] = across[l] < first + span;
        lane.each[l] = across[l] - (across[l] < first + span ? first : second);
        if (lane.each[l] < 0 || lane.each[l] >= span) return false;
    }
    for (int k = 0; k < rows; k++) {
        vec a = LOAD(x + down[k] + first, 0, span), b = first == second ? a : READ(x + down[k] + second);
        PUT(k, is_first.all != 0 ? picked(a, &lane) : picked(b, &lane));
    }
    return true;
}

// strips[k] += row k of a panel of x, or = if `fresh`. It is read in whichever direction it is dense.
OUT_OF_LINE void pack(Strip *strips, global const real *x, const int *down, const int *across, int rows, int columns, bool fresh) {
    #define GATHERED(l) x[down[k] + across[l]]
    if (columns >= PANEL && all_step_by(across, 1, columns))
        for (int k = 0; k < rows; k++) UNROLLED(s, SIDES) PUT(k, READ(x + down[k] + across[s * WIDTH]));
    else for (int s = 0; s < SIDES && s * WIDTH < columns; s++, across += WIDTH) {
        if (pack_nearby(strips, s, x, down, across, rows, fresh)) continue;
        for (int k = 0, run; k < rows; k += run) {
            run = run_of(down + k, rows - k);
            bool has_room = down[k] + WIDTH <= down[rows - 1];  // to read a whole vector of a shorter run
            if (run == WIDTH || (run > 2 && has_room)) {
                vec square[WIDTH];
                UNROLLED(j, WIDTH) square[j] = READ(x + down[k] + across[j]);
                transpose(square);
                UNROLLED(j, WIDTH) if (j < run) PUT(k + j, square[j]);
            } else {
                PUT(k, LANES(GATHERED)), run = 1;
            }
        }
    }
}

// The reverse.
OUT_OF_LINE void unpack(global real *x, const Strip *strips, const int *down, const int *across, int rows, int columns) {
    for (int s = 0; s < SIDES && columns > 0; s++, across += WIDTH, columns -= WIDTH) {
        int k = 0;
        if (run_of(across, columns) == MIN(columns, WIDTH) && columns > 1)
            for (; k < rows; k++) STORE(strips[k].side[s], x + down[k] + across[0], 0, columns);
        while (k < rows)
            if (k + WIDTH <= rows && steps_by(down + k, 1)) {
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
