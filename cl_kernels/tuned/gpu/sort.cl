// Bitonic sort, of the keys that index.cl needs: a row in the upper half, and in the lower half the
// position of the index that named it. So equal indices come together, and keep their order.
//
// Sorted runs are merged into runs of twice the `length`. A merge first compares each key with its
// mirror image in the run, and then with the keys length / 4, length / 8, ... 1 `apart`. The lesser
// always goes first, so the keys that are missing from a power of two need not exist.

// The two keys of a step's comparison number `pair`.
static int lower_of(int pair, int apart) { return pair / apart * 2 * apart + pair % apart; }
static int upper_of(int lower, long length, int apart) {
    return apart == length / 2 ? lower ^ (length - 1) : lower + apart;
}

// One work-item makes one comparison, of keys that are too far apart to be in one chunk.
kernel void sort_step(global long *keys, int count, long length, int apart) {
    int lower = lower_of(get_global_id(0), apart);
    int upper = upper_of(lower, length, apart);
    if (upper >= count) return;
    long a = keys[lower];
    long b = keys[upper];
    keys[lower] = min(a, b);
    keys[upper] = max(a, b);
}

// One work-group takes a CHUNK of keys to local memory. For the merges into runs from `shortest`
// to `longest`, it does the steps that stay within the chunk. Given `rows`, it first makes the keys.
kernel void sort_chunks(global long *keys, global const long *rows, int count, int height,
                        long shortest, long longest) {
    local long chunk[CHUNK];
    int start = get_group_id(0) * CHUNK;
    int n = min(CHUNK, count - start);
    FOR_MY_ELEMENTS(j, n) {
        int i = start + j;
        chunk[j] = rows ? clamp(rows[i], -1L, (long)height) * (1L << 32) + i : keys[i];
    }
    for (long length = shortest; length <= longest; length *= 2)
        for (int apart = MIN(length, CHUNK) / 2; apart > 0; apart /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            FOR_MY_ELEMENTS(pair, MIN(n, CHUNK / 2)) {
                int lower = lower_of(pair, apart);
                int upper = upper_of(lower, length, apart);
                if (upper >= n) continue;
                long a = chunk[lower];
                long b = chunk[upper];
                chunk[lower] = min(a, b);
                chunk[upper] = max(a, b);
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_MY_ELEMENTS(j, n) keys[start + j] = chunk[j];
}
