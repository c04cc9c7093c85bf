// One work-item combines a run of terms along the middle dimension of an (outer, n, inner) array.
//
// `combine` is a sum, a maximum or a minimum. The result has the shape (outer, runs, inner), and
// the host reduces that again until one run is left.

kernel void reduce(global stored *out, global const stored *x, real identity, int over,
                   int outer, int n, int inner, int run, int adds) {
    int i = get_global_id(0);
    int runs = (n + run - 1) / run;
    if (i >= outer * runs * inner) return;

    int column = i % inner;
    int first = i / inner % runs * run;
    int slab = i / inner / runs;

    real total = identity;
    for (int k = first; k < min(first + run, n); k++)
        total = combine(total, x[(slab * n + k) * inner + column]);
    out[i] = adds ? out[i] + total : total / over;
}
