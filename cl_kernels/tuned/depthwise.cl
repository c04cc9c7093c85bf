// Convolutions in which each plane has a window of its own, on a CPU. One task is a band of rows
// of WIDTH planes, and each lane has a plane to itself.
//
// The band is first turned, so that a vector holds one pixel of every plane. After that no row is
// too short for a vector, and strides, dilation and padding only change which vector is read.

#define AT_ONCE 5  // sums, so that none waits for its last multiply-add

// Down or across. Pixel i of x lies at i * spacing, with zeros in between and all around, and
// result j has tap t of its window at first + j * stride + t * dilation.
typedef struct { int size, spacing, first, count, stride, taps, dilation; } Way;
typedef struct { Axis plane, pixel; } Stack;

// A band has `height` rows of results. Laid out, a row of x is `pitch` vectors long.
typedef struct { int planes, height, pitch, is_flipped; Way down, across; Stack x, w, y; } Plan;

// A task has `count` results from the `first` on. Tap t of result i is pixel[corner[i] + tap[t]].
typedef struct { int plane, band, first, count, taps, corner[ROOM + AT_ONCE], tap[MOST_TAPS]; vec pixel[ROOM]; } Band;

// Some pixels of WIDTH planes, as a vector each; and the reverse.
OUT_OF_LINE void fetch(Strip *to, global const real *x, const Stack *stack, int plane, int planes, int first, int count) {
    int across[WIDTH], down[ROOM], lanes = MIN(WIDTH, planes - plane);
    tabulate(across, &stack->plane, plane, lanes, WIDTH), tabulate(down, &stack->pixel, first, count, count);
    pack(to, x, down, across, count, lanes, true);
}

OUT_OF_LINE void deliver(global real *x, const Strip *from, const Stack *stack, int plane, int planes, int first, int count) {
    int across[WIDTH], down[ROOM], lanes = MIN(WIDTH, planes - plane);
    tabulate(across, &stack->plane, plane, lanes, WIDTH), tabulate(down, &stack->pixel, first, count, count);
    unpack(x, from, down, across, count, lanes);
}

// Lays out all of x that this task's windows cover.
OUT_OF_LINE void lay_out(Band *b, Strip *scratch, global const real *x, const Plan *p, int task) {
    Way down = p->down, across = p->across;
    int bands = CEIL_DIV(down.count, p->height), left = across.first < 0 ? -across.first : 0;
    b->plane = task / bands * WIDTH, b->band = task % bands;
    int rows = MIN(p->height, down.count - b->band * p->height), top = down.first + b->band * p->height * down.stride;
    int reach = (rows - 1) * down.stride + (down.taps - 1) * down.dilation + 1;
    b->first = b->band * p->height * across.count, b->count = rows * across.count, b->taps = down.taps * across.taps;
    for (int i = 0; i < rows; i++) for (int j = 0; j < across.count; j++)
        b->corner[i * across.count + j] = i * down.stride * p->pitch + left + across.first + j * across.stride;
    UNROLLED(i, AT_ONCE) b->corner[b->count + i] = 0;
    for (int i = 0; i < down.taps; i++) for (int j = 0; j < across.taps; j++)
        b->tap[i * across.taps + j] = i * down.dilation * p->pitch + j * across.dilation;

    for (int i = 0; i < reach * p->pitch; i++) b->pixel[i] = 0;
    int first = top > 0 ? CEIL_DIV(top, down.spacing) : 0;
    int last = top + reach > 0 ? MIN(down.size, CEIL_DIV(top + reach, down.spacing)) : 0;
    if (first < last) fetch(scratch, x, &p->x, b->plane, p->planes, first * across.size, (last - first) * across.size);
    for (int i = first; i < last; i++) {
        vec *row = b->pixel + (i * down.spacing - top) * p->pitch + left;
        for (int j = 0; j < across.size; j++) row[j * across.spacing] = scratch++->side[0];
    }
}

// y = bias + the sum over the taps of w x.
kernel void depthwise(global real *y, global const real *x, global const real *w, global const real *bias, int filters, Plan p) {
    Band b;
    Strip results[ROOM + AT_ONCE], weights[MOST_TAPS];
    FOR_MY_TASKS(task, CEIL_DIV(p.planes, WIDTH) * CEIL_DIV(p.down.count, p.height)) {
        lay_out(&b, results, x, &p, task);
        fetch(weights, w, &p.w, b.plane, p.planes, 0, b.taps);
        #define BIAS(l) bias[(b.plane + l) % filters]
        vec start = bias ? LANES(BIAS) : ZERO;
        for (int i = 0; i < b.count; i += AT_ONCE) {
            vec sums[AT_ONCE];
            UNROLLED(n, AT_ONCE) sums[n] = start;
            for (int t = 0; t < b.taps; t++) {
                vec weight = weights[p.is_flipped ? b.taps - 1 - t : t].side[0];
                UNROLLED(n, AT_ONCE) sums[n] += weight * b.pixel[b.corner[i + n] + b.tap[t]];
            }
            UNROLLED(n, AT_ONCE) results[i + n].side[0] = sums[n];
        }
        deliver(y, results, &p.y, b.plane, p.planes, b.first, b.count);
    }
}

// The band's share of the weights' gradient: for each tap, the sum over the results of g x.
kernel void depthwise_weights(global real *shares, global const real *x, global const real *g, Plan p) {
    Band b;
    Strip upstream[ROOM], totals[MOST_TAPS + AT_ONCE];
    FOR_MY_TASKS(task, CEIL_DIV(p.planes, WIDTH) * CEIL_DIV(p.down.count, p.height)) {
        lay_out(&b, upstream, x, &p, task);
        fetch(upstream, g, &p.y, b.plane, p.planes, b.first, b.count);
        for (int t = 0; t < b.taps; t += AT_ONCE) {
            vec sums[AT_ONCE] = {0};
            for (int i = 0; i < b.count; i++)
                UNROLLED(n, AT_ONCE) sums[n] += upstream[i].side[0] * b.pixel[b.corner[i] + b.tap[MIN(t + n, b.taps - 1)]];
            UNROLLED(n, AT_ONCE) totals[t + n].side[0] = sums[n];
        }
        deliver(shares + b.band * p.planes * b.taps, totals, &p.w, b.plane, p.planes, 0, b.taps);
    }
}
