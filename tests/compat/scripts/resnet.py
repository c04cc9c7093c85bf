"""Train a small residual network to tell four noisy shapes apart."""

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset, random_split

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def make_shapes(n, size=12):
    stamps = torch.zeros(4, 5, 5)
    stamps[0, 2, :] = 1
    stamps[1, :, 2] = 1
    stamps[2] = torch.eye(5)
    stamps[3, 1:4, 1:4] = 1
    images = 0.2 * torch.randn(n, 3, size, size)
    labels = torch.randint(0, 4, (n,))
    for image, label in zip(images, labels):
        top, left = torch.randint(0, size - 4, (2,)).tolist()
        image[:, top : top + 5, left : left + 5] += stamps[label]
    return TensorDataset(images, labels)


class BasicBlock(nn.Module):
    def __init__(self, in_planes, planes, stride=1):
        super().__init__()
        self.conv1 = nn.Conv2d(in_planes, planes, 3, stride=stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(planes)
        self.conv2 = nn.Conv2d(planes, planes, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(planes)
        self.shortcut = nn.Identity()
        if stride != 1 or in_planes != planes:
            self.shortcut = nn.Sequential(
                nn.Conv2d(in_planes, planes, 1, stride=stride, bias=False), nn.BatchNorm2d(planes)
            )

    def forward(self, x):
        out = F.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        out += self.shortcut(x)
        return F.relu(out)


class ResNet(nn.Module):
    def __init__(self, num_classes=4):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(inplace=True)
        )
        self.layers = nn.Sequential(BasicBlock(8, 8), BasicBlock(8, 16, stride=2))
        self.pool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(16, num_classes)
        for m in self.modules():
            if isinstance(m, nn.Conv2d):
                nn.init.kaiming_normal_(m.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x):
        x = self.pool(self.layers(self.stem(x)))
        return self.fc(x.view(x.size(0), -1))


train_set, val_set = random_split(make_shapes(640), [0.8, 0.2])
train_loader = DataLoader(train_set, batch_size=32, shuffle=True, drop_last=True)
val_loader = DataLoader(val_set, batch_size=64)

model = ResNet().to(device)
print(f"{sum(p.numel() for p in model.parameters() if p.requires_grad):,} parameters")
hook = model.layers.register_forward_hook(lambda module, x, out: print("features:", out.shape))
model(torch.randn(2, 3, 12, 12, device=device))
hook.remove()

criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=args.epochs)

for epoch in range(args.epochs):
    model.train()
    running_loss = 0.0
    for images, labels in train_loader:
        optimizer.zero_grad()
        loss = criterion(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        running_loss += loss.item()
    scheduler.step()

    model.eval()
    correct = 0
    with torch.no_grad():
        for images, labels in val_loader:
            _, predicted = torch.max(model(images.to(device)), 1)
            correct += (predicted.cpu() == labels).sum().item()
    accuracy = correct / len(val_set)
    print(f"epoch {epoch}: loss {running_loss / len(train_loader):.3f}, accuracy {accuracy:.1%}")

torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "resnet.pt")
assert accuracy > 0.7, "guessing would get 25%"
