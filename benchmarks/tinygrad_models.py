"""The steps of models.py in tinygrad's own API, on its OpenCL backend, under its JIT."""

import os

os.environ["DEV"] = "CL"

from tinygrad import Context, Tensor, TinyJit, nn  # noqa: E402


def random(*shape):
    return Tensor.randn(*shape).realize()


def symbols(count, *shape):
    return Tensor.randint(*shape, high=count).realize()


def chain():
    x = random(2**21)
    return [x], lambda: x.sequential([lambda v: (v * 1.1 + 0.1).tanh() * v.sigmoid()] * 8).mean()


def classifier(layers, *shape):
    x, y = random(*shape), symbols(10, shape[0])
    return layers, lambda: x.sequential(layers).sparse_categorical_crossentropy(y)


def mlp():
    layers = [
        nn.Linear(784, 256),
        Tensor.relu,
        nn.Linear(256, 128),
        Tensor.relu,
        nn.Linear(128, 10),
    ]
    return classifier(layers, 128, 784)


def cnn():
    layers = []
    for before, after in [(1, 16), (16, 32)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), Tensor.relu, Tensor.max_pool2d]
    return classifier([*layers, lambda x: x.flatten(1), nn.Linear(1568, 10)], 64, 1, 28, 28)


def gru():
    parts = [nn.Embedding(64, 64), nn.Linear(64, 384), nn.Linear(128, 384), nn.Linear(128, 64)]
    (table, from_x, from_h, readout), text = parts, symbols(64, 65, 32)

    def loss():
        inputs, states = table(text[:-1]), [Tensor.zeros(32, 128)]
        for t in range(64):
            (xr, xz, xn), (hr, hz, hn) = (
                from_x(inputs[t]).chunk(3, 1),
                from_h(states[-1]).chunk(3, 1),
            )
            fresh = (xn + (xr + hr).sigmoid() * hn).tanh()
            states.append(fresh + (xz + hz).sigmoid() * (states[-1] - fresh))
        return readout(Tensor.stack(*states[1:])).sparse_categorical_crossentropy(text[1:])

    return parts, loss


def gpt():
    def normed(width):
        return [nn.LayerNorm(64), nn.Linear(64, width)]

    blocks = [
        [normed(192), nn.Linear(64, 64), [*normed(256), Tensor.gelu, nn.Linear(256, 64)]]
        for _ in range(4)
    ]
    table, places, readout = nn.Embedding(64, 64), nn.Embedding(32, 64), normed(64)
    text, wanted = symbols(64, 32, 32), symbols(64, 32, 32)

    def loss():
        x = table(text) + places(Tensor.arange(32))
        for project, merge, feed_forward in blocks:
            heads = x.sequential(project).reshape(32, 32, 3, 4, 16).permute(2, 0, 3, 1, 4)
            mixed = heads[0].scaled_dot_product_attention(heads[1], heads[2], is_causal=True)
            x = x + merge(mixed.transpose(1, 2).flatten(2))
            x = x + x.sequential(feed_forward)
        return x.sequential(readout).sparse_categorical_crossentropy(wanted)

    return [table, places, readout, blocks], loss


def trainer(name):
    parts, loss = globals()[name]()
    optimizer = (nn.optim.SGD if name == "chain" else nn.optim.Adam)(
        nn.state.get_parameters(parts), 1e-3
    )

    @TinyJit
    def step():
        with Context(TRAINING=1):
            optimizer.zero_grad()
            value = loss().backward()
            return value.realize(*optimizer.schedule_step())

    return lambda: step().item()
