// One work-item computes one element, of arrays that are broadcast or have gaps.

kernel void $name(Grid grid, $parameters) {
    int i = get_global_id(0);
    if (i >= grid.count) return;
    int at[ARRAYS];
    find_places(at, &grid, i);
    $body
}
