// What a matrix product needs to know: out[batch] = a[batch] b[batch] + plus[batch].
//
// Each direction of each matrix is an Axis, so it may have any strides and span many dimensions.
// Transposed operands, broadcast batches and the sliding windows of a convolution are all just
// strides: none of them is copied first.

typedef struct { Axis batch, row, column; } Matrix;

typedef struct {
    int batches, rows, columns, depth;  // a is rows x depth, and b is depth x columns
    Matrix a, b, out, plus;
} Product;
