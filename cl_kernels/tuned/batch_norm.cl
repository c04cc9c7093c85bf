// Batch normalisation of a dense (batch, channels, n) array. One task is one channel.
// As in layer_norm.cl, sums count from the first element, and backward measures again.

ACROSS_TEAM(team_sum, add_value)

typedef struct { int batch, channels, n; } Sizes;
#define EVERYWHERE for (int at = c * size.n, b = 0; b < size.batch; b++, at += size.channels * size.n) FOR_MY_VECTORS(j, size.n)
#define GET(array) LOAD(array + at, j, size.n)
#define CENTRED (GET(x) - first - mean)
#define MEAN_OF(name, term)                                       \
    Total name##_sum = {0};                                       \
    EVERYWHERE include(&name##_sum, PAD(term, j, size.n, 0));     \
    real name = team_sum(value_of(name##_sum), shared) / size.batch / size.n;
#define MEASURE                                                   \
    real first = x[c * size.n];                                   \
    MEAN_OF(mean, GET(x) - first)                                 \
    MEAN_OF(variance, square_value(CENTRED))                      \
    real scale = 1 / sqrt(variance + eps), gain = weight ? weight[c] * scale : scale;

kernel void batch_norm(global real *out, global real *moments, global const real *x, global const real *weight,
                       global const real *bias, real eps, Sizes size) {
    local real shared[TEAM];
    FOR_MY_TASKS(c, size.channels) {
        MEASURE
        real shift = bias ? bias[c] : 0;
        EVERYWHERE STORE(CENTRED * gain + shift, out + at, j, size.n);
        if (ME == 0) moments[c] = first + mean, moments[size.channels + c] = variance;
    }
}

// With z the normalised x, dx = gain (g - mean(g) - z mean(g z)).
kernel void batch_norm_backward(global real *dx, global real *dweight, global real *dbias, global const real *g,
                                global const real *x, global const real *weight, real eps, Sizes size) {
    local real shared[TEAM];
    FOR_MY_TASKS(c, size.channels) {
        MEASURE
        MEAN_OF(g_mean, GET(g))
        MEAN_OF(gz_mean, GET(g) * CENTRED * scale)
        EVERYWHERE STORE(gain * (GET(g) - g_mean - CENTRED * (scale * gz_mean)), dx + at, j, size.n);
        if (ME == 0) dweight[c] = gz_mean * size.batch * size.n, dbias[c] = g_mean * size.batch * size.n;
    }
}
