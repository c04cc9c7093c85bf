# Install a wheel or a git URL with no extras, and train with it from outside the checkout.
set -eu
target=$1
[ -f "$target" ] && target=$PWD/$target
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH
"${PYTHON:-python3}" -m venv venv
venv/bin/python -m pip install --quiet "$target"
MINIGRAD_DEVICE=opencl venv/bin/python - <<'PYTHON'
import minigrad as mg
from minigrad import nn

mg.manual_seed(0)
x = mg.randn(256, 2)
y = (x[:, 0] * x[:, 1] > 0).long()
model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
optimizer = mg.optim.Adam(model.parameters(), lr=0.03)
for _ in range(200):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
accuracy = (model(x).argmax(1) == y).float().mean().item()
print(f"{mg.__file__} on {x.device}: {accuracy:.0%} right")
assert "site-packages" in mg.__file__ and accuracy > 0.95
PYTHON
