"""Train a small DCGAN to draw bright blobs on a dark background."""

import argparse

import torch
import torch.nn as nn
import torch.optim as optim
import torchvision.utils as vutils
from torch.utils.data import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=8)
parser.add_argument("--nz", type=int, default=8, help="size of the latent vector")
parser.add_argument("--lr", type=float, default=2e-3)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)
device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


def make_blobs(n):
    axis = torch.linspace(-1, 1, 16)
    cx, cy = (torch.rand(2, n, 1, 1, 1) - 0.5) * 0.4
    distance = (axis[None, :] - cx) ** 2 + (axis[:, None] - cy) ** 2
    return 2 * torch.exp(-distance / 0.4) - 1


def weights_init(m):
    classname = m.__class__.__name__
    if "Conv" in classname:
        nn.init.normal_(m.weight.data, 0.0, 0.02)
    elif "BatchNorm" in classname:
        nn.init.normal_(m.weight.data, 1.0, 0.02)
        nn.init.constant_(m.bias.data, 0)


netG = nn.Sequential(
    nn.ConvTranspose2d(args.nz, 16, 4, 1, 0, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.ConvTranspose2d(16, 8, 4, 2, 1, bias=False),
    nn.BatchNorm2d(8),
    nn.ReLU(True),
    nn.ConvTranspose2d(8, 1, 4, 2, 1, bias=False),
    nn.Tanh(),
).to(device)
netD = nn.Sequential(
    nn.Conv2d(1, 8, 4, 2, 1, bias=False),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(8, 16, 4, 2, 1, bias=False),
    nn.BatchNorm2d(16),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(16, 1, 4, 1, 0, bias=False),
    nn.Sigmoid(),
).to(device)
netG.apply(weights_init)
netD.apply(weights_init)
print(netG)

images = make_blobs(320)
loader = DataLoader(images, batch_size=16, shuffle=True)
criterion = nn.BCELoss()
optimizerD = optim.Adam(netD.parameters(), lr=args.lr, betas=(0.5, 0.999))
optimizerG = optim.Adam(netG.parameters(), lr=args.lr, betas=(0.5, 0.999))
fixed_noise = torch.randn(64, args.nz, 1, 1, device=device)


@torch.no_grad()
def distance_to_data():
    return (netG(fixed_noise).cpu().mean(0) - images.mean(0)).abs().mean().item()


before = distance_to_data()
for epoch in range(args.epochs):
    for real in loader:
        real = real.to(device)
        label = torch.full((real.size(0),), 1.0, dtype=torch.float, device=device)
        netD.zero_grad()
        errD_real = criterion(netD(real).view(-1), label)
        errD_real.backward()
        fake = netG(torch.randn(real.size(0), args.nz, 1, 1, device=device))
        label.fill_(0.0)
        errD_fake = criterion(netD(fake.detach()).view(-1), label)
        errD_fake.backward()
        optimizerD.step()

        netG.zero_grad()
        label.fill_(1.0)
        errG = criterion(netD(fake).view(-1), label)
        errG.backward()
        optimizerG.step()
    errD = errD_real + errD_fake
    print(f"[{epoch + 1}/{args.epochs}] Loss_D: {errD.item():.3f} Loss_G: {errG.item():.3f}")

after = distance_to_data()
netG.eval()
vutils.save_image(netG(fixed_noise).detach(), "dcgan_samples.png", normalize=True)
torch.save(netG.state_dict(), "dcgan_generator.pth")
print(f"distance between the average fake and the average real: {before:.3f} -> {after:.3f}")
assert after < 0.6 * before
