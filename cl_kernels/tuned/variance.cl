// The variance along the middle dimension of a dense (outer, n, inner) array, or its root.
//
// As in layer_norm.cl, sums count from the first element, and the squares take a second pass.
// `means` gets the mean of x - first, for backward.

ACROSS_TEAM(team_sum, add_value)

// If inner = 1, one task is a row, and the lanes run along it. Otherwise it is a band of columns,
// and each lane has a column to itself.
kernel void variance(global real *out, global real *means, global const real *x, real freedom, int is_root,
                     int outer, int n, int inner) {
    local real shared[TEAM];
    int bands = CEIL_DIV(inner, TEAM * WIDTH);
    #define SUM_OF(name, term)                                                                       \
        Total name = {0};                                                                            \
        if (inner == 1) FOR_MY_VECTORS(i, n) { vec v = LOAD(top, i, n) - first; include(&name, PAD(term, i, n, 0)); } \
        else for (int i = 0; i < n; i++) { vec v = LOAD(top + i * inner, j, inner) - first; include(&name, term); }
    #define WHOLE(total) (inner == 1 ? (vec)team_sum(value_of(total), shared) : value_of(total))
    FOR_MY_TASKS(task, outer * bands) {
        int slab = task / bands, column = (task % bands * TEAM + ME) * WIDTH, j = MIN(column, inner - 1);
        global const real *top = x + slab * n * inner;
        vec first = LOAD(top, j, inner);
        SUM_OF(sum, v)
        vec mean = WHOLE(sum) / (real)n;
        SUM_OF(squares, square_value(v - mean))
        vec result = WHOLE(squares) / freedom;
        if (column < inner) STORE(is_root ? sqrt(result) : result, out + slab * inner, j, inner);
        if (column < inner) STORE(mean, means + slab * inner, j, inner);
    }
}
