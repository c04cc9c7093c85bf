// Random booleans for dropout. One task is a span of them.
//
// Each is a hash of the seed and its own position (the mixing constants are SplitMix64's), so
// work-items share no state and the result does not depend on how the work is divided.

kernel void coin_flips(global uchar *out, int n, ulong seed, long threshold) {
    FOR_MY_TASKS(task, CEIL_DIV(n, SPAN))
        FOR_MY_ELEMENTS(j, MIN(SPAN, n - task * SPAN)) {
            ulong i = task * SPAN + j, z = seed + i * 0x9E3779B97F4A7C15UL;
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9UL;
            z = (z ^ z >> 27) * 0x94D049BB133111EBUL;
            out[i] = (long)(z >> 32) >= threshold;
        }
}
