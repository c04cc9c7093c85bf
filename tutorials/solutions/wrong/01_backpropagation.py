"""Subtly wrong answers for chapter 1, which the checks must fail."""


def divide(a, b):
    return a / b, 1 / b, -a / b  # the slope by b is -a / b^2; they agree only if b is 1 or a is 0


def backpropagate(tape):
    grads = [0.0] * (len(tape) - 1) + [1.0]
    for k in reversed(range(len(tape))):
        for i, slope in tape[k]:
            grads[i] = grads[k] * slope  # overwrites, so a number used twice loses one use
    return grads
