// A copy from an array that is dense down its columns into one that is dense along its rows.
//
// map.cl would fetch a cache line for each element, and lines that lie a power of two apart evict
// one another. Here whole squares are turned in registers. One task is a band of WIDTH rows.

typedef struct { int planes, rows, columns, row_step, column_step; Axis out, x; } Turning;

kernel void turn(Turning t, global real *out, global const real *x) {
    int bands = CEIL_DIV(t.rows, WIDTH);
    FOR_MY_TASKS(task, t.planes * bands) {
        int first = task % bands * WIDTH, top = BACKED_UP(first, t.rows);
        global const real *from = x + locate(&t.x, task / bands) + top;
        global real *to = out + locate(&t.out, task / bands) + top * t.row_step;
        for (int next = 0; next < t.columns; next += WIDTH) {
            int left = BACKED_UP(next, t.columns);
            vec square[WIDTH];
            UNROLLED(j, WIDTH) square[j] = READ(from + (left + j) * t.column_step);
            transpose(square);
            UNROLLED(i, WIDTH) if (top + i >= first) WRITE(square[i], to + i * t.row_step + left);
        }
    }
}
