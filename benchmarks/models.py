"""The benchmark's training steps, for any library with PyTorch's names.

Each function returns (parameters, loss), where `loss()` runs forward. `scale` multiplies the
batch, or for the GRU the number of time steps.
"""


def chain(lib, scale=1, fuse=lambda f: f):
    """Elementwise only: eight rounds over two million numbers."""
    x = lib.randn(int(2**21 * scale), requires_grad=True)

    @fuse
    def squash(v):
        return (v * 1.1 + 0.1).tanh() * v.sigmoid()

    def loss():
        v = x
        for _ in range(8):
            v = squash(v)
        return v.mean()

    return [x], loss


def fused(lib, scale=1):
    """The same, with `minigrad.fuse` on each round. Other libraries run it unchanged."""
    return chain(lib, scale, getattr(lib, "fuse", lambda f: f))


def classifier(lib, layers, shape):
    net, x, y = lib.nn.Sequential(*layers), lib.randn(shape), lib.randint(10, shape[:1])
    return list(net.parameters()), lambda: lib.nn.functional.cross_entropy(net(x), y)


def mlp(lib, scale=1):
    """784-256-128-10, batch 128."""
    nn, layers = lib.nn, []
    for fan_in, fan_out in [(784, 256), (256, 128), (128, 10)]:
        layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
    return classifier(lib, layers[:-1], (int(128 * scale), 784))


def cnn(lib, scale=1):
    """3 x 3 convolutions to 16 and 32 channels, each pooled, on 64 images of 28 x 28."""
    nn, layers = lib.nn, []
    for before, after in [(1, 16), (16, 32)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return classifier(
        lib, [*layers, nn.Flatten(), nn.Linear(1568, 10)], (int(64 * scale), 1, 28, 28)
    )


def gru(lib, scale=1):
    """A cell of 128 units, unrolled over 64 steps of 64 symbols, batch 32."""
    nn, text = lib.nn, lib.randint(64, (int(64 * scale) + 1, 32))
    table, cell, readout = parts = nn.ModuleList(
        [nn.Embedding(64, 64), nn.GRUCell(64, 128), nn.Linear(128, 64)]
    )

    def loss():
        states = [lib.zeros(32, 128)]
        for symbols in table(text[:-1]):
            states.append(cell(symbols, states[-1]))
        scores = readout(lib.stack(states[1:]))
        return nn.functional.cross_entropy(scores.flatten(0, 1), text[1:].flatten())

    return list(parts.parameters()), loss


def gpt(lib, scale=1):
    """Four transformer blocks of width 64 with four heads, on 32 sequences of 32 symbols."""
    nn, F, batch = lib.nn, lib.nn.functional, int(32 * scale)
    text, wanted = lib.randint(64, (batch, 32)), lib.randint(64, (batch * 32,))
    hidden, positions = lib.ones(32, 32).tril() == 0, lib.arange(32)

    def normed(width):
        return nn.Sequential(nn.LayerNorm(64), nn.Linear(64, width))

    def block():
        feed_forward = nn.Sequential(normed(256), nn.GELU("tanh"), nn.Linear(256, 64))
        return nn.ModuleList([normed(192), nn.Linear(64, 64), feed_forward])

    parts = nn.ModuleList([nn.Embedding(64, 64), nn.Embedding(32, 64), normed(64)])
    symbols, places, readout, *blocks = parts.extend(block() for _ in range(4))

    def loss():
        x = symbols(text) + places(positions)
        for project, merge, feed_forward in blocks:
            query, key, value = project(x).view(batch, 32, 3, 4, 16).permute(2, 0, 3, 1, 4)
            attention = (query @ key.mT / 4).masked_fill(hidden, float("-inf")).softmax(-1)
            x = x + merge((attention @ value).transpose(1, 2).flatten(2))
            x = x + feed_forward(x)
        return F.cross_entropy(readout(x).flatten(0, 1), wanted)

    return list(parts.parameters()), loss


def tiny(lib, scale=1):
    """2-32-32-10, batch 64: nearly all of its time is Python's."""
    nn = lib.nn
    layers = [nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 10)]
    return classifier(lib, layers, (int(64 * scale), 2))


def images(lib, stages, batch, side):
    """Stages of (channels, window, stride, groups), each with batch norm and ReLU."""
    nn, layers, before = lib.nn, [], 3
    for after, window, stride, groups in stages:
        convolve = nn.Conv2d(before, after, window, stride, window // 2, groups=groups, bias=False)
        layers, before = [*layers, convolve, nn.BatchNorm2d(after), nn.ReLU()], after
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, 10)]
    return classifier(lib, layers + head, (batch, 3, side, side))


def deep(lib, scale=1):
    """Five convolutions of 24 to 150 channels, two of them strided, on 13 images of 37 x 37."""
    stages = [(24, 5, 1, 1), (50, 3, 2, 1), (50, 3, 1, 1), (150, 3, 2, 1), (150, 3, 1, 1)]
    return images(lib, stages, int(13 * scale), 37)


def separable(lib, scale=1):
    """Depthwise and 1 x 1 convolutions of 40 and 88 channels, on 19 images of 45 x 45."""
    stages = [(40, 3, 2, 1), (40, 3, 1, 40), (88, 1, 1, 1), (88, 3, 2, 88), (120, 1, 1, 1)]
    return images(lib, stages, int(19 * scale), 45)


def lstm(lib, scale=1):
    """Two layers of 170 units, both ways, over 41 steps of 777 words, batch 11."""
    nn, text = lib.nn, lib.randint(777, (int(41 * scale) + 1, 11))
    table, recur, readout = parts = nn.ModuleList(
        [nn.Embedding(777, 90), nn.LSTM(90, 170, 2, bidirectional=True), nn.Linear(340, 777)]
    )

    def loss():
        scores = readout(recur(table(text[:-1]))[0])
        return nn.functional.cross_entropy(scores.flatten(0, 1), text[1:].flatten())

    return list(parts.parameters()), loss


def encoder(lib, scale=1):
    """Two Transformer layers of width 120 with five heads, on 3 sequences of 333."""
    layer = lib.nn.TransformerEncoderLayer(
        120, 5, 420, 0.0, "gelu", batch_first=True, norm_first=True
    )
    net = lib.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    x = lib.randn(int(3 * scale), 333, 120)
    return list(net.parameters()), lambda: net(x).square().mean()


def rnn(lib, scale=1):
    """A plain RNN of 150 units that reads 61 sequences of 29 rows, and classifies at the end."""
    recur, readout = parts = lib.nn.ModuleList([lib.nn.RNN(28, 150), lib.nn.Linear(150, 10)])
    x, y = lib.randn(29, int(61 * scale), 28), lib.randint(10, (int(61 * scale),))

    def loss():
        return lib.nn.functional.cross_entropy(readout(recur(x)[0][-1]), y)

    return list(parts.parameters()), loss


def unet(lib, scale=1):
    """A denoiser of two levels with group normalisation, on 23 images of 30 x 30."""
    nn, F, x = lib.nn, lib.nn.functional, lib.randn(int(23 * scale), 1, 30, 30)
    down, middle, up, last = parts = nn.ModuleList(
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.GroupNorm(4, b), nn.SiLU())
        for a, b in [(1, 24), (24, 44), (68, 24), (24, 4)]
    )

    def loss():
        fine = down(x + (noise := lib.randn_like(x)))
        coarse = F.interpolate(middle(F.avg_pool2d(fine, 2)), scale_factor=2)
        return F.mse_loss(last(up(lib.cat([fine, coarse], 1))).sum(1, keepdim=True), noise)

    return list(parts.parameters()), loss


EVERY = chain, fused, mlp, cnn, gru, gpt, tiny, deep, separable, lstm, encoder, rnn, unet
MODELS = {each.__name__: each for each in EVERY}


def trainer(lib, name, scale=1, wrap=lambda step: step):
    """A function that does one whole training step and reads its loss, and its optimizer."""
    lib.manual_seed(0)
    parameters, loss = MODELS[name](lib, scale)
    optimizer = (lib.optim.SGD if name in ("chain", "fused") else lib.optim.Adam)(parameters, 1e-3)

    @wrap
    def step():
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        return value

    return lambda: step().item(), optimizer
