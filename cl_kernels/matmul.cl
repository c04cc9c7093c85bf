// One work-item computes one element of a matrix product: a row of a times a column of b.
//
// `result` runs over the elements of out, and `depth` along the row and the column. Since these
// are only strides, a transposed or broadcast operand needs no copy.

enum { OUT, A, B, PLUS };  // each array's place in the grids

kernel void matmul(Grid result, Grid depth, global real *out, global const real *a,
                   global const real *b, global const real *plus) {
    int i = get_global_id(0);
    if (i >= result.count) return;

    global const real *row = a + place(&result, A, i);
    global const real *column = b + place(&result, B, i);

    real total = 0;
    for (int k = 0; k < depth.count; k++)
        total += row[place(&depth, A, k)] * column[place(&depth, B, k)];
    if (plus) total += plus[place(&result, PLUS, i)];
    out[place(&result, OUT, i)] = total;
}
