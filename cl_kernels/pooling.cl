// Max pooling. One task is a few image planes, one for each member of the team.

typedef struct { int planes, height, width, out_height, out_width, tall, wide, down, across; } Pooling;

#define FOR_MY_PLANES(plane) \
    FOR_MY_TASKS(task, CEIL_DIV(p.planes, TEAM)) for (int plane = task * TEAM + ME, once = 1; once && plane < p.planes; once = 0)

// Also notes where in its plane each maximum was: the first of equals, or a NaN.
kernel void max_pool(global real *out, global int *winners, global const real *x, Pooling p) {
    FOR_MY_PLANES(plane) {
        global const real *image = x + plane * p.height * p.width;
        int o = plane * p.out_height * p.out_width;
        for (int row = 0; row < p.out_height; row++)
            for (int column = 0; column < p.out_width; column++, o++) {
                int corner = row * p.down * p.width + column * p.across, winner = corner;
                real best = image[corner];
                for (int i = 0; i < p.tall; i++)
                    for (int at = corner + i * p.width, j = 0; j < p.wide; j++, at++) {
                        int wins = -((image[at] > best) | (image[at] != image[at]));  // all bits, or none
                        winner ^= (winner ^ at) & wins;  // without a branch, which would be a coin toss
                        best = image[winner];
                    }
                out[o] = best, winners[o] = winner;
            }
    }
}

// Each gradient goes to its winner. Windows may overlap, but one work-item owns the whole plane.
kernel void max_pool_backward(global real *dx, global const real *g, global const int *winners, Pooling p) {
    int pixels = p.height * p.width, windows = p.out_height * p.out_width;
    FOR_MY_PLANES(plane) {
        global real *image = dx + plane * pixels;
        for (int at = 0; at < pixels; at++) image[at] = 0;
        for (int o = plane * windows; o < (plane + 1) * windows; o++) image[winners[o]] += g[o];
    }
}
