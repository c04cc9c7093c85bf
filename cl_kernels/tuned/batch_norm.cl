// Batch normalisation of a dense (batch, channels, n) array. One task is one channel.
// `measured` keeps each channel's Moments for backward.

typedef struct { int batch, channels, n; } Sizes;
#define EVERYWHERE for (int at = c * size.n, b = 0; b < size.batch; b++, at += size.channels * size.n) FOR_MY_VECTORS(j, size.n)
#define GET(array) LOAD(array + at, j, size.n)

kernel void batch_norm(global real *out, global real *moments, global real *measured, global const real *x,
                       global const real *weight, global const real *bias, real eps, Sizes size) {
    local real shared[TEAM];
    FOR_MY_TASKS(c, size.channels) {
        Moments m;
        measure(&m, x + c * size.n, size.batch, size.channels * size.n, size.n, shared);
        real gain = (weight ? weight[c] : 1) / sqrt(m.variance + eps), shift = bias ? bias[c] : 0;
        EVERYWHERE STORE(CENTRED(GET(x)) * gain + shift, out + at, j, size.n);
        if (ME == 0) moments[c] = m.centre + m.mean, moments[size.channels + c] = m.variance;
        if (ME == 0) ((global Moments *)measured)[c] = m;
    }
}

// With z the normalised x, dx = gain (g - mean(g) - z mean(g z)).
kernel void batch_norm_backward(global real *dx, global real *dweight, global real *dbias, global const real *g,
                                global const real *measured, global const real *x, global const real *weight,
                                real eps, Sizes size) {
    local real shared[TEAM];
    FOR_MY_TASKS(c, size.channels) {
        Moments m = ((global const Moments *)measured)[c];
        real scale = 1 / sqrt(m.variance + eps), gain = weight ? weight[c] * scale : scale;
        Total gs = {0}, gzs = {0};
        EVERYWHERE include(&gs, PAD(GET(g), j, size.n, 0)), include(&gzs, PAD(GET(g) * (CENTRED(GET(x)) * scale), j, size.n, 0));
        real g_sum = team_sum(value_of(gs), shared), gz_sum = team_sum(value_of(gzs), shared), count = (real)size.batch * size.n;
        EVERYWHERE STORE(gain * (GET(g) - g_sum / count - CENTRED(GET(x)) * (scale * gz_sum / count)), dx + at, j, size.n);
        if (ME == 0) dweight[c] = gz_sum, dbias[c] = g_sum;
    }
}
