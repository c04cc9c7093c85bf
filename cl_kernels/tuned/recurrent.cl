// The gates of the GRU and LSTM cells. One task is one example of the batch.
//
// The two matrix products are done first: from_x = x W_ih^T + b_ih and from_h = h W_hh^T + b_hh,
// each with one stretch of n numbers for every gate. Forward leaves four numbers for each hidden
// unit in a workspace. Backward only reads it, so it can run any number of times.

// The vector at j in stretch k of example i, in an array with `stretches` of them an example.
#define GET(array, stretches, k) LOAD(array + (i * stretches + k) * n, j, n)
#define SET(array, stretches, k, v) STORE(v, array + (i * stretches + k) * n, j, n)

kernel void gru(global real *new_h, global real *workspace, global const real *from_x,
                global const real *from_h, global const real *h, int batch, int n) {
    FOR_MY_TASKS(i, batch) FOR_MY_VECTORS(j, n) {
        vec reset = sigmoid_value(GET(from_x, 3, 0) + GET(from_h, 3, 0));
        vec keep = sigmoid_value(GET(from_x, 3, 1) + GET(from_h, 3, 1));
        vec recalled = GET(from_h, 3, 2);
        vec fresh = tanh_value(GET(from_x, 3, 2) + reset * recalled);
        SET(new_h, 1, 0, fresh + keep * (GET(h, 1, 0) - fresh));
        SET(workspace, 4, 0, reset), SET(workspace, 4, 1, keep);
        SET(workspace, 4, 2, recalled), SET(workspace, 4, 3, fresh);
    }
}

// dh is only the part of h's gradient that does not pass through W_hh.
kernel void gru_backward(global real *d_from_x, global real *d_from_h, global real *dh,
                         global const real *g, global const real *workspace,
                         global const real *h, int batch, int n) {
    FOR_MY_TASKS(i, batch) FOR_MY_VECTORS(j, n) {
        vec reset = GET(workspace, 4, 0), keep = GET(workspace, 4, 1);
        vec recalled = GET(workspace, 4, 2), fresh = GET(workspace, 4, 3);
        vec upstream = GET(g, 1, 0);
        vec d_fresh = tanh_dx(upstream * (1 - keep), fresh);
        vec d_keep = sigmoid_dx(upstream * (GET(h, 1, 0) - fresh), keep);
        vec d_reset = sigmoid_dx(d_fresh * recalled, reset);
        SET(d_from_x, 3, 0, d_reset), SET(d_from_x, 3, 1, d_keep), SET(d_from_x, 3, 2, d_fresh);
        SET(d_from_h, 3, 0, d_reset), SET(d_from_h, 3, 1, d_keep), SET(d_from_h, 3, 2, d_fresh * reset);
        SET(dh, 1, 0, upstream * keep);
    }
}

kernel void lstm(global real *new_h, global real *new_c, global real *workspace,
                 global const real *from_x, global const real *from_h, global const real *c,
                 int batch, int n) {
    FOR_MY_TASKS(i, batch) FOR_MY_VECTORS(j, n) {
        vec admit = sigmoid_value(GET(from_x, 4, 0) + GET(from_h, 4, 0));
        vec keep = sigmoid_value(GET(from_x, 4, 1) + GET(from_h, 4, 1));
        vec fresh = tanh_value(GET(from_x, 4, 2) + GET(from_h, 4, 2));
        vec show = sigmoid_value(GET(from_x, 4, 3) + GET(from_h, 4, 3));
        vec cell = keep * GET(c, 1, 0) + admit * fresh;
        SET(new_c, 1, 0, cell), SET(new_h, 1, 0, show * tanh_value(cell));
        SET(workspace, 4, 0, admit), SET(workspace, 4, 1, keep);
        SET(workspace, 4, 2, fresh), SET(workspace, 4, 3, show);
    }
}

// from_x and from_h are only ever added, so one gradient serves both. gh or gc may be missing.
kernel void lstm_backward(global real *d_gates, global real *dc, global const real *gh,
                          global const real *gc, global const real *workspace,
                          global const real *c, int batch, int n) {
    FOR_MY_TASKS(i, batch) FOR_MY_VECTORS(j, n) {
        vec admit = GET(workspace, 4, 0), keep = GET(workspace, 4, 1);
        vec fresh = GET(workspace, 4, 2), show = GET(workspace, 4, 3);
        vec old = GET(c, 1, 0), squashed = tanh_value(keep * old + admit * fresh);
        vec upstream = gh ? GET(gh, 1, 0) : ZERO;
        vec d_cell = tanh_dx(upstream * show, squashed) + (gc ? GET(gc, 1, 0) : ZERO);
        SET(d_gates, 4, 0, sigmoid_dx(d_cell * fresh, admit));
        SET(d_gates, 4, 1, sigmoid_dx(d_cell * old, keep));
        SET(d_gates, 4, 2, tanh_dx(d_cell * admit, fresh));
        SET(d_gates, 4, 3, sigmoid_dx(upstream * squashed, show));
        SET(dc, 1, 0, d_cell * keep);
    }
}
