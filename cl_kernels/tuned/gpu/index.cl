// Reading and writing `count` rows chosen by index. x is seen as `height` rows of `width` elements.
// The host has refused indices out of range; the guards here only make sure of no stray access.
//
// The chosen rows are a dense (count, width) array, with a work-item for each element. If x lies
// down its columns, that array `is_turned` to (width, count), so that neighbours stay near in x.

typedef struct { int count, height, width, is_turned; Axis down, across; } Rows;

#define INDEX_OF(e) (r.is_turned ? (e) % r.count : (e) / r.width)
#define COLUMN_OF(e) (r.is_turned ? (e) / r.count : (e) % r.width)
#define ELEMENT(i, column, count) (r.is_turned ? (column) * (count) + (i) : (i) * r.width + (column))
#define IS_INSIDE(row) (0 <= (row) && (row) < r.height)
#define X(row, column) x[locate(&r.down, row) + locate(&r.across, column)]

// The halves of a key of sort.cl.
#define ROW(key) ((key) >> 32)
#define POSITION(key) ((int)(key))

// One work-item copies one element.
kernel void take(global stored *out, global const stored *x, global const long *rows, Rows r) {
    int e = get_global_id(0);
    if (e >= r.count * r.width) return;
    long row = rows[INDEX_OF(e)];
    if (IS_INSIDE(row)) out[e] = X(row, COLUMN_OF(e));
}

// One work-item writes one element, if its key is the last of those for its row.
kernel void put(global stored *x, global const stored *values, global const long *keys, Rows r) {
    int e = get_global_id(0);
    if (e >= r.count * r.width) return;
    int i = INDEX_OF(e);
    int column = COLUMN_OF(e);
    long key = keys[i];
    bool is_last = i == r.count - 1 || ROW(keys[i + 1]) != ROW(key);
    if (is_last && IS_INSIDE(ROW(key))) X(ROW(key), column) = values[ELEMENT(POSITION(key), column, r.count)];
}

// A segmented sum. The sorted keys are cut into blocks of RUN, and a segment is those of a block that
// name one row. The work-item at the start of a segment adds up one column of its values.
//
// A block's first segment may continue the block before. So that no two work-items add to one place,
// its sum is carried over to the next launch, which has RUN times fewer keys. The last carries nothing.
kernel void add_segments(global stored *x, global stored *carried, global long *carried_keys,
                         global const stored *values, global const long *keys, Rows r) {
    int e = get_global_id(0);
    if (e >= r.count * r.width) return;
    int first = INDEX_OF(e);
    int column = COLUMN_OF(e);
    long row = ROW(keys[first]);
    bool starts_block = first % RUN == 0;
    if (!starts_block && ROW(keys[first - 1]) == row) return;

    int block = first / RUN;
    stored sum = 0;
    for (int i = first; i < MIN((block + 1) * RUN, r.count); i++) {
        long key = keys[i];
        if (ROW(key) != row) break;
        sum = sum PLUS values[ELEMENT(POSITION(key), column, r.count)];
    }

    if (starts_block && carried) {
        carried[ELEMENT(block, column, CEIL_DIV(r.count, RUN))] = sum;
        if (column == 0) carried_keys[block] = row * (1L << 32) + block;
    } else if (IS_INSIDE(row)) {
        X(row, column) = X(row, column) PLUS sum;
    }
}
