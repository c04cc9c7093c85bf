"""Subtly wrong answers for chapter 5, which the checks must catch."""

import minigrad as mg


def row_max():
    return mg.Kernel("""
    // One work-group of 16 finds the largest number in one row.
    kernel void row_max(global float *out, global const float *x, int columns) {
        local float best[16];
        int row = get_group_id(0), me = get_local_id(0);
        best[me] = 0;  // Wrong: this beats every number in a row of negative ones.
        for (int j = me; j < columns; j += 16) best[me] = fmax(best[me], x[row * columns + j]);
        for (int active = 8; active > 0; active /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (me < active) best[me] = fmax(best[me], best[me + active]);
        }
        if (me == 0) out[row] = best[0];
    }
    """)


def tiled_matmul():
    return mg.Kernel("""
    // One work-item computes up to 4 x 4 elements of c.
    kernel void tiled_matmul(global float *c, global const float *a, global const float *b,
                             int rows, int depth, int columns) {
        int left = 4 * get_global_id(0), top = 4 * get_global_id(1);
        float sums[4][4] = {{0}};
        for (int k = 0; k < depth; k++)
            for (int i = 0; i < 4; i++) {
                float factor = a[min(top + i, rows - 1) * depth + k];
                for (int j = 0; j < 4; j++)
                    sums[i][j] += factor * b[k * columns + min(left + j, columns - 1)];
            }
        // Wrong: a tile that hangs over the bottom edge is stored past the end of c.
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4 && left + j < columns; j++)
                c[(top + i) * columns + left + j] = sums[i][j];
    }
    """)
