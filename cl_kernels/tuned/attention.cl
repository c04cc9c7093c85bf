// Attention that never writes its scores down, so that memory grows only with the length.
//
// One task is a panel of positions of one head, each with a lane of its own. The positions of the
// other side go past, KEYS at a time. Every product is then the `multiply` of tile.cl, and what
// softmax does along a row is done lane by lane.

typedef struct { Axis batch; int row, column; } Rows;  // the strides of (..., position, feature)
typedef struct { int heads, queries, keys, width, is_causal; Rows q, k, v, bias, g; } Attention;  // or out
typedef struct { global const real *start; int row, column; } Head;

#define HEAD(x) {x ? x + locate(&p.x.batch, head) : 0, p.x.row, p.x.column}
#define EVERY(i, count) for (int i = 0; i < (count); i++) UNROLLED(s, 2)
#define KEEP_MASK(query, key, step) keep_mask(((ulong)head * p.queries + query) * p.keys + key, step, gain, seed, threshold)

OUT_OF_LINE int *steps(int *table, int first, int count, int step, int length) {
    for (int i = 0; i < length; i++) table[i] = (first + MIN(i, count - 1)) * step;
    return table;
}

// strips[f] = feature f of `count` positions; and the reverse, into rows that lie `step` apart.
static void fetch(Strip *strips, const Head *x, int first, int count, int width) {
    int down[MAX_FEATURES], across[PANEL];
    pack(strips, x->start, steps(down, 0, width, x->column, width), steps(across, first, count, x->row, PANEL), width, PANEL, true);
}

static void store(global real *x, int step, const Strip *strips, int first, int count, int width) {
    int down[MAX_FEATURES], across[PANEL];
    unpack(x, strips, steps(down, 0, width, 1, width), steps(across, first, count, step, PANEL), width, count);
}

// out[i] = position first + i of x, times each lane's own.
static void match(Strip *out, const Head *x, int first, int count, const Strip *mine, int width) {
    int rows[KEYS], columns[MAX_FEATURES];
    multiply(out, x->start, steps(rows, first, count, x->row, KEYS), steps(columns, 0, width, x->column, width), mine, count, PANEL, width, true);
}

// out[f] += feature f of those positions, mixed by each lane's weights.
static void mix(Strip *out, const Head *x, int first, int count, const Strip *weights, int width) {
    int rows[MAX_FEATURES], columns[KEYS];
    multiply(out, x->start, steps(rows, 0, width, x->column, width + TILE - 1), steps(columns, first, count, x->row, count), weights, width, PANEL, count, false);
}

// Scales, adds the bias, and hides the keys after each query. `later` is 1 if the lanes are queries.
static void finish(Strip *scores, real scale, const Head *bias, int other, int count, int first, int lanes, int later) {
    int down[KEYS], across[PANEL];
    EVERY(i, count) scores[i].side[s] *= scale;
    if (bias->start)
        pack(scores, bias->start, steps(down, other, count, bias->column, count), steps(across, first, lanes, bias->row, PANEL), count, PANEL, false);
    if (later && other < first + PANEL && first < other + count) EVERY(i, count) {
        vec ahead = ((vec)(real)(other + i - first - s * WIDTH) - LANE_NUMBERS) * (vec)(real)later;
        scores[i].side[s] = ahead > 0 ? -INFINITY : scores[i].side[s];
    }
}

// Softmax is kept running: when a larger score turns up, what was summed so far is scaled down.
// `logs` gets log(sum(exp(scores))) for each query, from which backward finds the weights again.
kernel void attention(global real *out, global real *logs, global const real *q, global const real *k,
                      global const real *v, global const real *bias, real scale, Attention p,
                      real gain, ulong seed, uint threshold) {
    Strip mine[MAX_FEATURES], sums[MAX_FEATURES], weights[KEYS];
    int panels = CEIL_DIV(p.queries, PANEL);
    FOR_MY_TASKS(task, p.heads * panels) {
        int head = task / panels, first = task % panels * PANEL, lanes = MIN(PANEL, p.queries - first);
        Head my_q = HEAD(q), my_k = HEAD(k), my_v = HEAD(v), my_bias = HEAD(bias);
        vec top[2] = {-MAXFLOAT, -MAXFLOAT}, total[2] = {0, 0};
        fetch(mine, &my_q, first, lanes, p.width);
        EVERY(f, p.width + TILE - 1) sums[f].side[s] = 0;
        for (int key = 0, stop = p.is_causal ? MIN(p.keys, first + lanes) : p.keys; key < stop; key += KEYS) {
            int count = MIN(KEYS, stop - key);
            match(weights, &my_k, key, count, mine, p.width);
            finish(weights, scale, &my_bias, key, count, first, lanes, p.is_causal);
            vec was[2] = {top[0], top[1]};
            EVERY(i, count) top[s] = maximum_value(top[s], weights[i].side[s]);
            UNROLLED(s, 2) was[s] = exp(was[s] - top[s]), total[s] *= was[s];
            EVERY(i, count) total[s] += weights[i].side[s] = exp(weights[i].side[s] - top[s]);
            if (threshold) EVERY(i, count) weights[i].side[s] *= KEEP_MASK(first + s * WIDTH, key + i, p.keys);
            EVERY(f, p.width) sums[f].side[s] *= was[s];
            mix(sums, &my_v, key, count, weights, p.width);
        }
        UNROLLED(s, 2) total[s] = total[s] == 0 ? 1 : total[s];  // every key was hidden
        EVERY(f, p.width) sums[f].side[s] /= total[s];
        store(out + locate(&p.g.batch, head), p.g.row, sums, first, lanes, p.width);
        UNROLLED(s, 2) STORE(top[s] + log(total[s]), logs + head * p.queries + first, s * WIDTH, lanes);
    }
}

// rows[i] += slopes[i] keys, where `keys` has a position in each Strip and its features in the lanes.
OUT_OF_LINE void spread(global real *rows, int step, const Strip *slopes, int count, const Strip *keys, int depth) {
    for (int left = 0; left < step; left += PANEL, keys += PANEL)
        for (int top = 0; top < count; top += TILE) {
            Strip out[TILE];
            MULTIPLY(TILE, step - left, slopes[top + i].each[k], keys[k].side[s], true)
            global real *to = rows + top * step + left;
            UNROLLED(i, TILE) UNROLLED(s, 2) if (top + i < count && left + s * WIDTH < step)
                WRITE(READ(to + i * step + s * WIDTH) + out[i].side[s], to + i * step + s * WIDTH);
        }
}

// With w the weights, and d = sum(g * out) for each query, the scores' gradient is w (c g v^T - d),
// where c is dropout's factor.
//
// Here the lanes are keys. Every key adds to every row of dq, so one task is a whole head, or if
// heads are few, one of its `parts`, each with a dq of its own. Those rows are of whole vectors.
kernel void attention_backward(global real *dq, global real *dk, global real *dv, global const real *logs,
                               global const real *d, global const real *g, int parts, global const real *q,
                               global const real *k, global const real *v, global const real *bias, real scale, Attention p,
                               real gain, ulong seed, uint threshold) {
    Strip mine[2][MAX_FEATURES], sums[2][MAX_FEATURES], keys[MAX_FEATURES + PANEL], weights[KEYS], slopes[KEYS];
    int step = CEIL_DIV(p.width, WIDTH) * WIDTH, down[PANEL], across[PANEL];
    FOR_MY_TASKS(task, parts * p.heads) {
        int head = task % p.heads;
        Head my_q = HEAD(q), my_k = HEAD(k), my_v = HEAD(v), my_g = HEAD(g), my_bias = HEAD(bias);
        my_bias.row = p.bias.column, my_bias.column = p.bias.row;
        global real *my_dq = dq + task * p.queries * step;
        for (int j = 0; j < p.queries * step; j += WIDTH) WRITE(ZERO, my_dq + j);
        for (int first = task / p.heads * PANEL; first < p.keys; first += parts * PANEL) {
            int lanes = MIN(PANEL, p.keys - first);
            fetch(mine[0], &my_k, first, lanes, p.width), fetch(mine[1], &my_v, first, lanes, p.width);
            for (int f = 0; f < p.width; f += PANEL)
                pack(keys + f, my_k.start, steps(down, first, lanes, my_k.row, lanes), steps(across, f, p.width - f, my_k.column, PANEL), lanes, p.width - f, true);
            EVERY(f, p.width + TILE - 1) sums[0][f].side[s] = sums[1][f].side[s] = 0;
            for (int query = p.is_causal ? first : 0; query < p.queries; query += KEYS) {
                int count = MIN(KEYS, p.queries - query), at = head * p.queries + query;
                match(weights, &my_q, query, count, mine[0], p.width), match(slopes, &my_g, query, count, mine[1], p.width);
                finish(weights, scale, &my_bias, query, count, first, lanes, -p.is_causal);
                EVERY(i, count) {
                    vec w = exp(weights[i].side[s] - logs[at + i]);
                    vec kept = threshold ? KEEP_MASK(query + i, first + s * WIDTH, 1) : ONE;
                    weights[i].side[s] = w * kept, slopes[i].side[s] = w * (kept * slopes[i].side[s] - d[at + i]) * scale;
                }
                mix(sums[0], &my_q, query, count, slopes, p.width), mix(sums[1], &my_g, query, count, weights, p.width);
                spread(my_dq + query * step, step, slopes, count, keys, lanes);
            }
            store(dk + head * p.keys * p.width, p.width, sums[0], first, lanes, p.width);
            store(dv + head * p.keys * p.width, p.width, sums[1], first, lanes, p.width);
        }
    }
}
