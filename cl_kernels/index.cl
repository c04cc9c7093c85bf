// Reading and writing rows that are chosen by index. `down` runs over the rows of x, and `across`
// along one. The host has refused indices out of range; the guards only prevent a stray access.

// One work-item copies one element of a chosen row.
kernel void take(global stored *out, global const stored *x, global const long *rows, int chosen,
                 Grid down, Grid across) {
    int i = get_global_id(0);
    if (i >= chosen * across.count) return;

    long row = rows[i / across.count];
    int column = i % across.count;
    if (0 <= row && row < down.count)
        out[i] = x[place(&down, 0, row) + place(&across, 0, column)];
}

// One work-item writes one column, going through the indices in order. So a repeated index needs
// no atomics, and its sum has the same bits every time.
kernel void put(global stored *x, global const stored *values, global const long *rows, int chosen,
                Grid down, Grid across, int add) {
    int column = get_global_id(0);
    if (column >= across.count) return;

    for (int i = 0; i < chosen; i++) {
        if (rows[i] < 0 || rows[i] >= down.count) continue;
        int at = place(&down, 0, rows[i]) + place(&across, 0, column);
        stored value = values[i * across.count + column];
        x[at] = add ? x[at] + value : value;
    }
}

// One work-item writes one number of first, first + step, ...
kernel void count(global stored *out, int n, long first, long step) {
    int i = get_global_id(0);
    if (i < n) out[i] = first + i * step;
}
