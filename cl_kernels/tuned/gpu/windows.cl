// The gradient of an image over which a window slid. Windows may overlap, so if each sent its
// gradient to its pixels they would collide. Here one work-item has one pixel, and gathers from the
// windows that cover it.

// Down or across. Window w starts at pixel w * stride - padding.
typedef struct { int size, taps, stride, padding, dilation, windows; } Direction;
typedef struct { int planes; Direction down, across; } Sliding;

// How far pixel i lies from the start of window w, and the windows that reach it.
#define INTO(way, w, i) ((i) + way.padding - (w) * way.stride)
#define REACH(way) ((way.taps - 1) * way.dilation)
#define FIRST_WINDOW(way, i) (INTO(way, 0, i) > REACH(way) ? CEIL_DIV(INTO(way, 0, i) - REACH(way), way.stride) : 0)
#define FOR_WINDOWS_OVER(w, way, i) \
    for (int w = FIRST_WINDOW(way, i); w < way.windows && w <= INTO(way, 0, i) / way.stride; w++)

// A pixel gets the gradient of each window that it won. `winners` counts from a window's corner.
kernel void max_pool_backward(global real *dx, global const real *g, global const int *winners, Sliding s) {
    int i = get_global_id(0);
    if (i >= s.planes * s.down.size * s.across.size) return;
    int x = i % s.across.size;
    int y = i / s.across.size % s.down.size;
    int plane = i / s.across.size / s.down.size;

    real total = 0;
    FOR_WINDOWS_OVER(row, s.down, y) FOR_WINDOWS_OVER(column, s.across, x) {
        int window = (plane * s.down.windows + row) * s.across.windows + column;
        int from_corner = INTO(s.down, row, y) * s.across.size + INTO(s.across, column, x);
        real upstream = g[window];
        if (winners[window] == from_corner) total += upstream;
    }
    dx[i] = total;
}

// A convolution in which each of the `channels` has its own few `filters`. A pixel gets the
// gradient of each window, times the weight that lay on it.
kernel void depthwise_backward(global real *dx, global const real *g, global const real *weight,
                               int channels, int filters, Sliding s) {
    int i = get_global_id(0);
    if (i >= s.planes * s.down.size * s.across.size) return;
    int x = i % s.across.size;
    int y = i / s.across.size % s.down.size;
    int plane = i / s.across.size / s.down.size;

    real total = 0;
    FOR_WINDOWS_OVER(row, s.down, y) FOR_WINDOWS_OVER(column, s.across, x) {
        int below = INTO(s.down, row, y);
        int beside = INTO(s.across, column, x);
        if (below % s.down.dilation || beside % s.across.dilation) continue;  // between two weights
        for (int f = 0; f < filters; f++) {
            int filter = plane % channels * filters + f;
            int tap = (filter * s.down.taps + below / s.down.dilation) * s.across.taps + beside / s.across.dilation;
            int window = ((plane * filters + f) * s.down.windows + row) * s.across.windows + column;
            total += g[window] * weight[tap];
        }
    }
    dx[i] = total;
}
