"""Fit a variational autoencoder to pictures of discs and draw new ones."""

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.distributions import Normal, kl_divergence
from torch.utils.data import DataLoader, TensorDataset, random_split
from torchvision.utils import save_image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=12)
parser.add_argument("--latent", type=int, default=4)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SIZE = 12


def make_discs(n):
    ys, xs = torch.meshgrid(torch.arange(SIZE), torch.arange(SIZE), indexing="ij")
    cy, cx = torch.empty(2, n, 1, 1).uniform_(2, SIZE - 3)
    return ((ys - cy) ** 2 + (xs - cx) ** 2 < 9).float().unsqueeze(1)


class VAE(nn.Module):
    def __init__(self, latent):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(SIZE * SIZE, 96), nn.ReLU(), nn.Linear(96, 2 * latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, 96),
            nn.ReLU(),
            nn.Linear(96, SIZE * SIZE),
            nn.Sigmoid(),
            nn.Unflatten(1, (1, SIZE, SIZE)),
        )

    def forward(self, x):
        mu, logvar = self.encoder(x).chunk(2, dim=1)
        posterior = Normal(mu, torch.exp(0.5 * logvar))
        return self.decoder(posterior.rsample()), posterior


def loss_function(recon, x, posterior):
    prior = Normal(torch.zeros_like(posterior.loc), torch.ones_like(posterior.scale))
    bce = F.binary_cross_entropy(recon, x, reduction="sum")
    return (bce + kl_divergence(posterior, prior).sum()) / x.size(0)


images = make_discs(1200)
generator = torch.Generator().manual_seed(args.seed)
train_set, test_set = random_split(TensorDataset(images), [1000, 200], generator=generator)
train_loader = DataLoader(train_set, batch_size=50, shuffle=True)
model = VAE(args.latent).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)

for epoch in range(1, args.epochs + 1):
    model.train()
    losses = []
    for (x,) in train_loader:
        x = x.to(device)
        recon, posterior = model(x)
        loss = loss_function(recon, x, posterior)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    print(f"epoch {epoch:2d}: negative ELBO {torch.stack(losses).mean():.2f}")

model.eval()
with torch.no_grad():
    x = images[test_set.indices].to(device)
    recon, _ = model(x)
    save_image(torch.cat([x[:8], recon[:8]]).cpu(), "vae_reconstructions.png", nrow=8)
    save_image(model.decoder(torch.randn(32, args.latent).to(device)).cpu(), "vae_samples.png")

error = F.mse_loss(recon, x).item()
baseline = (x - x.mean(dim=0)).pow(2).mean().item()
print(f"reconstruction error {error:.4f}; the average picture gives {baseline:.4f}")
assert error < 0.5 * baseline
