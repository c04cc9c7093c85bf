"""Fit a line by hand-written gradient descent, then a curve with a small network."""

import argparse
import copy

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)
rng = np.random.default_rng(args.seed)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

# A linear model, with nothing but tensors and autograd.
true_w, true_b = torch.tensor([1.5, -2.0, 0.5]), 0.7
X = torch.randn(200, 3)
y = X @ true_w + true_b + 0.05 * torch.randn(200)
w = torch.zeros(3, requires_grad=True)
b = torch.zeros(1, requires_grad=True)
for _ in range(100):
    loss = ((X @ w + b - y) ** 2).mean()
    loss.backward()
    with torch.no_grad():
        w -= 0.1 * w.grad
        b -= 0.1 * b.grad
    w.grad.zero_()
    b.grad.zero_()
print("w =", w)
print(f"b = {b.item():.3f}, loss = {loss.item():.5f}")

# A curve, with modules, an optimiser and a validation set.
inputs = rng.uniform(-3, 3, size=(500, 1)).astype(np.float32)
targets = np.sin(2 * inputs) + 0.3 * inputs + rng.normal(0, 0.1, size=inputs.shape)
dataset = TensorDataset(torch.from_numpy(inputs), torch.tensor(targets, dtype=torch.float32))
train_set, val_set = random_split(dataset, [400, 100])
loader = DataLoader(train_set, batch_size=32, shuffle=True)
x_val, y_val = (t.to(device) for t in dataset[val_set.indices])

model = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
model.to(device)
loss_fn = nn.MSELoss()
optimizer = torch.optim.Adam(model.parameters())
scheduler = torch.optim.lr_scheduler.OneCycleLR(
    optimizer, max_lr=0.03, epochs=args.epochs, steps_per_epoch=len(loader)
)

best_loss, best_state = float("inf"), None
for epoch in range(args.epochs):
    model.train()
    for xb, yb in loader:
        loss = loss_fn(model(xb.to(device)), yb.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
    model.eval()
    with torch.no_grad():
        val_loss = loss_fn(model(x_val), y_val).item()
    if val_loss < best_loss:
        best_loss, best_state = val_loss, copy.deepcopy(model.state_dict())
    if (epoch + 1) % 10 == 0:
        print(f"epoch {epoch + 1}: validation loss {val_loss:.4f}")

torch.save({"model": best_state, "loss": best_loss}, "regression.pt")
model.load_state_dict(torch.load("regression.pt")["model"])
residuals = (model(x_val) - y_val).detach().cpu().numpy()
r2 = 1 - np.mean(residuals**2) / y_val.var().item()
print(f"R^2 = {r2:.3f}")

assert torch.allclose(w, true_w, atol=0.1)
assert r2 > 0.8
