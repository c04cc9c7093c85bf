"""Train a small network to read handwritten digits: what `make demo` runs.

The 8 x 8 images ship with scikit-learn. They are from the UCI collection, by E. Alpaydin and
C. Kaynak.
"""

from sklearn.datasets import load_digits
from tqdm import trange

import minigrad as mg
from minigrad import nn

mg.manual_seed(0)
pixels, digits = load_digits(return_X_y=True)
x, y = mg.tensor(pixels / 16, dtype=mg.float32), mg.tensor(digits)
held_out, training = mg.randperm(len(x)).split([360, len(x) - 360])

model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
optimizer = mg.optim.Adam(model.parameters(), lr=3e-3)


@mg.capture  # after a few calls, the step's kernels are replayed without its Python
def step(batch):
    loss = nn.functional.cross_entropy(model(x[batch]), y[batch])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


def epoch():
    for batch in training[mg.randperm(len(training))].split(64):
        loss = step(batch)
    return loss


with mg.trace() as first_epoch:
    epoch()
page = first_epoch.save("digits.html")

progress = trange(1, 60, initial=1, total=60, desc="Training", unit="epoch")
for _ in progress:
    progress.set_postfix(loss=f"{epoch():.4f}")

with mg.no_grad():
    accuracy = (model(x[held_out]).argmax(1) == y[held_out]).float().mean()

stats = mg.memory.stats()
cached = 1 - stats.driver_allocations / stats.allocations
print(f"Accuracy     {accuracy:.1%} on {len(held_out)} held-out digits")
print(f"Device       {x.device} ({x.device.description})")
print(f"Peak memory  {stats.peak_allocated / 2**20:.2f} MiB")
print(f"From cache   {cached:.2%} of {stats.allocations:,} allocations")
print(f"Inspector    {page.resolve().as_uri()}")
print(step)
