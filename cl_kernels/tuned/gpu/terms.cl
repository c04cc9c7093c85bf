// What the fast paths of minigrad/opencl/fast/gpu/ compute at each element. A function here is the
// body of a map, or the term of a reduction. The kernels around it are map_*.cl and reduce.cl.

// For argmax and max pooling: the least of these is where the extreme is first met. A NaN always wins.
static real place_if_extreme(real x, real extreme, real place, real last) {
    return x == extreme || x != x ? place : last;
}

#if FLOATING

// The normalisations. E[x^2] - E[x]^2 cancels badly if the mean is far from zero, so x is counted from
// a `centre`, which is the mean but for rounding. `mean` and `square` are the means of x - centre
// and of its square.

static real deviation(real x, real centre) { return x - centre; }
static real squared_deviation(real x, real centre) { return (x - centre) * (x - centre); }

static real variance_of(real mean, real square) { return square < mean * mean ? 0 : square - mean * mean; }
static real scale_of(real mean, real square, real eps) { return 1 / sqrt(variance_of(mean, square) + eps); }

// z, which has mean 0 and variance 1.
static real standardised(real x, real centre, real mean, real square, real eps) {
    return (x - centre - mean) * scale_of(mean, square, eps);
}

// With h = g * weight, dx = scale (h - mean(h) - z mean(h z)).
static real norm_dx(real h, real z, real scale, real h_mean, real hz_mean) {
    return scale * (h - h_mean - z * hz_mean);
}

// Softmax. `top` is a row's largest score, and `sum` that of exp(x - top).

static real probability(real x, real top, real sum) { return exp(x - top) / sum; }
static real log_probability(real x, real top, real sum) { return x - top - log(sum); }

#endif
