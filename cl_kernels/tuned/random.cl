// Dropout, here and in attention.cl.
//
// Each element's draw is a hash of the seed and its own position (the mixing constants are
// SplitMix64's), so work-items share no state and the result does not depend on how the work is
// divided.

// For the positions first, first + step, ...: `gain` where the element is kept, and else 0.
INLINE vec keep_mask(ulong first, ulong step, real gain, ulong seed, uint threshold) {
    const ulong golden = 0x9E3779B97F4A7C15UL;
    VECTOR(ulong) z = seed + first * golden + CONVERT(LANE_NUMBERS, ulong) * (step * golden);
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9UL;
    z = (z ^ z >> 27) * 0x94D049BB133111EBUL;
    return CONVERT((CONVERT(z >> 32, uint) >= threshold) & 1, real) * gain;
}

// One task is a span of elements.
kernel void dropout(global real *out, global const real *x, int size, real gain, ulong seed, uint threshold) {
    FOR_MY_TASKS(task, CEIL_DIV(size, SPAN)) {
        int first = task * SPAN, n = MIN(SPAN, size - first);
        FOR_MY_VECTORS(j, n) STORE(LOAD(x + first, j, n) * keep_mask(first + j, 1, gain, seed, threshold), out + first, j, n);
    }
}
