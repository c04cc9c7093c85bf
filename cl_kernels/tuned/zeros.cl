// Where a ReLU's result is zero, in one bit for each element.
//
// One task is 32 rows, each as wide as the lanes of a team. A lane goes down its column, and has a
// word whose bit k is for row k. So no bit has to move from one lane to another.

typedef VECTOR(int) __attribute__((aligned(4))) words;
#define ROW (TEAM * WIDTH)
#define MY_WORDS (zeros + task * ROW + ME)
#define DOWN_THE_COLUMN for (int k = 0, at = task * 32 * ROW + ME; k < 32 && at < n; k++, at += ROW)

kernel void note_zeros(global int *zeros, global const real *x, int n) {
    FOR_MY_TASKS(task, CEIL_DIV(n, 32 * ROW)) {
        words word = 0;
        DOWN_THE_COLUMN word |= CONVERT(TRUTH(LOAD(x, at, n) <= 0), int) << k;
        *(global words *)MY_WORDS = word;
    }
}

kernel void note_zeros_backward(global real *dx, global const real *g, global const int *zeros, int n) {
    FOR_MY_TASKS(task, CEIL_DIV(n, 32 * ROW)) {
        words word = *(global const words *)MY_WORDS;
        DOWN_THE_COLUMN STORE(CONVERT(word >> k & 1, real) > 0 ? ZERO : LOAD(g, at, n), dx, at, n);
    }
}
