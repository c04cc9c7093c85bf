// Loading and storing a vector of a narrow dtype, a lane at a time. It is computed in `real`.
//
// The host fills in the words that start with a dollar, from minigrad/narrow_dtypes.py. Each loop stands
// twice, because the compiler can turn the first, over whole neighbours, into a vector instruction.

INLINE real load_one_$name(global const $c *p, int at) { return $load; }
INLINE void store_one_$name(real value, global $c *p, int at) { $store; }

INLINE vec load_$name(global const $c *p, int step, int lanes) {
    Lanes v;
    if (step == 1 && lanes >= WIDTH) UNROLLED(l, WIDTH) v.each[l] = load_one_$name(p, l);
    else for (int l = 0; l < WIDTH; l++) v.each[l] = load_one_$name(p, MIN(l, lanes - 1) * step);
    return v.all;
}

INLINE void store_$name(vec all, global $c *p, int step, int lanes) {
    Lanes v = {all};
    if (step == 1 && lanes >= WIDTH) UNROLLED(l, WIDTH) store_one_$name(v.each[l], p, l);
    else for (int l = 0; l < MIN(lanes, WIDTH); l++) store_one_$name(v.each[l], p, l * step);
}

