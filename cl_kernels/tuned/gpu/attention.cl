// Attention that never writes its scores down, so that memory grows only with the length.
//
// A work-group is a square of BLOCK x BLOCK work-items. It has a block of positions of one head, and
// the blocks of the other side go past. For each, the work-item at (ROW, COLUMN) finds one score:
// that of query ROW and key COLUMN. Of the results it keeps position ROW, and every BLOCK-th feature.

typedef struct { Axis batch; int row, column; } Rows;  // the strides of (..., position, feature)
typedef struct { int heads, queries, keys, width, is_causal; Rows q, k, v, bias, g; } Attention;  // or out
typedef struct { global const real *start; int row, column, positions, width; } Head;

#if REAL_IS_DOUBLE
#define LOWEST -DBL_MAX
#else
#define LOWEST -FLT_MAX
#endif

#define HEAD(x, positions) {x ? x + locate(&p.x.batch, head) : 0, p.x.row, p.x.column, positions, p.width}
#define ROW ((int)get_local_id(0) / BLOCK)
#define COLUMN ((int)get_local_id(0) % BLOCK)
#define AT(row, column) ((row) * (BLOCK + 1) + (column))  // in a tile. + 1 spreads a column over the banks
#define TILE_SIZE (BLOCK * (BLOCK + 1))
#define MOST_TILES (MAX_FEATURES / BLOCK)
#define FOR_MY_FEATURES(t, width) for (int t = 0; t * BLOCK + COLUMN < (width); t++)
#define KEPT(query, key) \
    (threshold ? keep_mask(((ulong)head * p.queries + (query)) * p.keys + (key), 0, gain, seed, threshold) : 1)

// My element of the tile of x that starts at this position and feature. It is 0 past the edges.
INLINE real element(const Head *x, int first, int feature) {
    bool is_inside = first + ROW < x->positions && feature + COLUMN < x->width;
    return is_inside ? x->start[(first + ROW) * x->row + (feature + COLUMN) * x->column] : 0;
}

// Position a_first + ROW of a, times position b_first + COLUMN of b.
INLINE real match(const Head *a, int a_first, const Head *b, int b_first, local real *left, local real *right) {
    real sum = 0;
    for (int feature = 0; feature < a->width; feature += BLOCK) {
        barrier(CLK_LOCAL_MEM_FENCE);
        left[AT(ROW, COLUMN)] = element(a, a_first, feature);
        right[AT(ROW, COLUMN)] = element(b, b_first, feature);
        barrier(CLK_LOCAL_MEM_FENCE);
        int features = MIN(BLOCK, a->width - feature);
        for (int f = 0; f < features; f++) sum += left[AT(ROW, f)] * right[AT(COLUMN, f)];
    }
    return sum;
}

// Each work-item puts its `weight` at a `place` in a tile. Then sums += that tile times a block of x.
INLINE void mix(real *sums, real weight, int place, const Head *x, int first, local real *left, local real *right) {
    int positions = MIN(BLOCK, x->positions - first);
    for (int t = 0; t * BLOCK < x->width; t++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        left[place] = weight;
        right[AT(ROW, COLUMN)] = element(x, first, t * BLOCK);
        barrier(CLK_LOCAL_MEM_FENCE);
        real sum = 0;
        for (int i = 0; i < positions; i++) sum += left[AT(ROW, i)] * right[AT(i, COLUMN)];
        sums[t] += sum;
    }
}

// Shows my number to the others of my ROW.
INLINE void share(real mine, local real *tile) {
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[AT(ROW, COLUMN)] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Adds the bias to a scaled product, and hides the keys that the query may not see.
INLINE real score_of(real product, const Head *bias, const Attention *p, int query, int key) {
    if (query >= p->queries || key >= p->keys || (p->is_causal && key > query)) return -INFINITY;
    return bias->start ? product + bias->start[query * bias->row + key * bias->column] : product;
}

// Softmax is kept running: when a larger score turns up, what was summed so far is scaled down.
// `softmax` gets each query's top score and its sum of exp(score - top), for backward.
kernel void attention(global real *out, global real *softmax, global const real *q, global const real *k,
                      global const real *v, global const real *bias, real scale, Attention p,
                      real gain, ulong seed, uint threshold) {
    local real left[TILE_SIZE], right[TILE_SIZE];
    int blocks = CEIL_DIV(p.queries, BLOCK);
    int head = get_group_id(0) / blocks;
    int first = get_group_id(0) % blocks * BLOCK;
    int query = first + ROW;
    Head my_q = HEAD(q, p.queries), my_k = HEAD(k, p.keys), my_v = HEAD(v, p.keys), my_bias = HEAD(bias, 0);

    real sums[MOST_TILES];
    for (int t = 0; t * BLOCK < p.width; t++) sums[t] = 0;
    real top = LOWEST;  // not -INFINITY, which less itself is NaN
    real my_total = 0;
    int stop = p.is_causal ? MIN(p.keys, first + BLOCK) : p.keys;
    for (int keys = 0; keys < stop; keys += BLOCK) {
        real product = match(&my_q, first, &my_k, keys, left, right);
        real score = score_of(product * scale, &my_bias, &p, query, keys + COLUMN);

        real old_top = top;
        share(score, left);
        for (int j = 0; j < BLOCK; j++) top = maximum_value(top, left[AT(ROW, j)]);
        real shrink = exp(old_top - top);
        real weight = exp(score - top);

        my_total = my_total * shrink + weight;
        FOR_MY_FEATURES(t, p.width) sums[t] *= shrink;
        mix(sums, weight * KEPT(query, keys + COLUMN), AT(ROW, COLUMN), &my_v, keys, left, right);
    }

    share(my_total, left);
    real total = 0;
    for (int j = 0; j < BLOCK; j++) total += left[AT(ROW, j)];
    if (total == 0) total = 1;  // every key was hidden

    if (query >= p.queries) return;
    global real *result = out + locate(&p.g.batch, head) + query * p.g.row;
    FOR_MY_FEATURES(t, p.width) result[t * BLOCK + COLUMN] = sums[t] / total;
    if (COLUMN < 2) softmax[2 * (head * p.queries + query) + COLUMN] = COLUMN ? total : top;
}

// With w the weights, and d = sum(g * out) for each query, the scores' gradient is w (c g v^T - d),
// where c is dropout's factor. Then dq = that times k, dk = its transpose times q, and dv = (w c)^T g.
//
// So that no two groups add to one place, this is launched twice. Without `dv`, a group has a block of
// queries, and `dx` is dq. With `dv`, it has a block of keys, and `dx` is dk.
kernel void attention_backward(global real *dx, global real *dv, global const real *softmax, global const real *d,
                               global const real *g, global const real *q, global const real *k,
                               global const real *v, global const real *bias, real scale, Attention p,
                               real gain, ulong seed, uint threshold) {
    local real left[TILE_SIZE], right[TILE_SIZE];
    bool has_keys = dv != 0;
    int positions = has_keys ? p.keys : p.queries;
    int blocks = CEIL_DIV(positions, BLOCK);
    int head = get_group_id(0) / blocks;
    int first = get_group_id(0) % blocks * BLOCK;
    Head my_q = HEAD(q, p.queries), my_k = HEAD(k, p.keys), my_v = HEAD(v, p.keys), my_bias = HEAD(bias, 0);
    Head my_g = HEAD(g, p.queries);

    real dx_sums[MOST_TILES], dv_sums[MOST_TILES];
    for (int t = 0; t * BLOCK < p.width; t++) dx_sums[t] = dv_sums[t] = 0;
    int start = p.is_causal && has_keys ? first : 0;
    int stop = has_keys ? p.queries : p.keys;
    if (p.is_causal && !has_keys) stop = MIN(stop, first + BLOCK);
    for (int other = start; other < stop; other += BLOCK) {
        int queries = has_keys ? other : first;
        int keys = has_keys ? first : other;
        int query = queries + ROW;
        int key = keys + COLUMN;
        real product = match(&my_q, queries, &my_k, keys, left, right);
        real g_dot_v = match(&my_g, queries, &my_v, keys, left, right);

        int at = head * p.queries + MIN(query, p.queries - 1);
        real score = score_of(product * scale, &my_bias, &p, query, key);
        real weight = exp(score - softmax[2 * at]) / softmax[2 * at + 1];
        real kept = KEPT(query, key);
        real slope = weight * (kept * g_dot_v - d[at]) * scale;

        int place = has_keys ? AT(COLUMN, ROW) : AT(ROW, COLUMN);
        mix(dx_sums, slope, place, has_keys ? &my_q : &my_k, other, left, right);
        if (has_keys) mix(dv_sums, weight * kept, place, &my_g, other, left, right);
    }

    if (first + ROW >= positions) return;
    int row = (head * positions + first + ROW) * p.width;
    FOR_MY_FEATURES(t, p.width) {
        dx[row + t * BLOCK + COLUMN] = dx_sums[t];
        if (has_keys) dv[row + t * BLOCK + COLUMN] = dv_sums[t];
    }
}
