"""Subtly wrong answers for chapter 7, which the checks must catch."""


def backward(tape, seed, wanted):
    useful = {wanted}  # the names that depend on the wanted leaf
    for name, inputs in [step[:2] for step in tape]:
        if useful.intersection(inputs):
            useful.add(name)

    grads = {tape[-1][0]: seed}

    def run(name, inputs, rule):  # a function, so that its variables go when it returns
        if name in grads:
            # Wrong: a gradient stays in the dictionary after its last use.
            for input, part in zip(inputs, rule(grads[name])):
                if input in useful:
                    grads[input] = grads[input] + part if input in grads else part

    while tape:
        run(*tape.pop())
    return grads[wanted]


class Monitor:
    def __init__(self):
        self.rows, self.total = [], 0.0

    def record(self, h):
        h = h.detach()  # lets the graph go
        self.rows.append(h[0])  # Wrong: a view keeps the whole of h alive.
        self.total += h.mean().item()

    def first_rows(self):
        return list(self.rows)

    def mean(self):
        return self.total / len(self.rows)
