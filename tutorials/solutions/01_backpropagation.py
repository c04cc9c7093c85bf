"""Solutions for chapter 1."""


def divide(a, b):
    return a / b, 1 / b, -a / (b * b)


def backpropagate(tape):
    grads = [0.0] * (len(tape) - 1) + [1.0]
    for k in reversed(range(len(tape))):  # every user of number k comes after it, so has reported
        for i, slope in tape[k]:
            grads[i] += grads[k] * slope
    return grads
