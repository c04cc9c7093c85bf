// Tiled transposition. One work-group computes a tile of SQUARE x SQUARE elements.
//
// The results lie along the rows, and some inputs down the columns. So the group first copies those
// inputs to local memory, with neighbouring work-items going down a column. Then they go along a
// row, and compute. Both times neighbours touch neighbouring addresses.
//
// Dimension 0 of the grid is across, dimension 1 is down, and the others count the planes.

kernel void $name(Grid grid, $parameters) {
    local real tiles[TURNED][SQUARE][SQUARE + 1];  // + 1 puts a column's elements in different banks

    int columns = grid.size[0];
    int rows = grid.size[1];
    int tiles_across = (columns + SQUARE - 1) / SQUARE;
    int tiles_down = (rows + SQUARE - 1) / SQUARE;
    int tile = get_group_id(0);
    int left = tile % tiles_across * SQUARE;
    int top = tile / tiles_across % tiles_down * SQUARE;
    int plane = tile / tiles_across / tiles_down;
    int width = min(SQUARE, columns - left);
    int height = min(SQUARE, rows - top);

    int corner[ARRAYS], at[ARRAYS];
    find_places(corner, &grid, (plane * rows + top) * columns + left);

    for (int e = get_local_id(0); e < height * width; e += TEAM) {
        int row = e % height;
        int column = e / height;
        EACH_ARRAY(a) at[a] = corner[a] + row * grid.stride[a][1] + column * grid.stride[a][0];
        $fetch
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int e = get_local_id(0); e < height * width; e += TEAM) {
        int row = e / width;
        int column = e % width;
        EACH_ARRAY(a) at[a] = corner[a] + row * grid.stride[a][1] + column * grid.stride[a][0];
        $body
    }
}
