// Where all the arrays of a Grid (../../grid.cl) keep element i, for one division a dimension.
//
// The loops are unrolled because a compiler may copy a struct to slow memory, once for every
// work-item, if it is indexed by a variable.

#define EACH_ARRAY(a) _Pragma("unroll") for (int a = 0; a < ARRAYS; a++)

static inline void find_places(int *at, const Grid *grid, int i) {
    EACH_ARRAY(a) at[a] = 0;
    _Pragma("unroll") for (int d = 0; d < MAX_DIMS; d++) {
        bool is_outermost = d == grid->ndim - 1;
        int rest = is_outermost ? 0 : i / grid->size[d];
        int index = i - rest * grid->size[d];
        EACH_ARRAY(a) at[a] += index * grid->stride[a][d];
        if (is_outermost) break;
        i = rest;
    }
}
