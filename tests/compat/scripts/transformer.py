"""Teach a Transformer encoder to reverse sequences of digits."""

import argparse
import math

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

VOCAB_SIZE, SEQ_LEN = 10, 6


class ReverseDataset(Dataset):
    def __init__(self, size):
        self.data = torch.randint(VOCAB_SIZE, (size, SEQ_LEN))

    def __len__(self):
        return len(self.data)

    def __getitem__(self, idx):
        return self.data[idx], torch.flip(self.data[idx], dims=(0,))


class PositionalEncoding(nn.Module):
    def __init__(self, d_model, max_len=50):
        super().__init__()
        position = torch.arange(max_len, dtype=torch.float).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2).float() * (-math.log(100.0) / d_model))
        pe = torch.zeros(max_len, d_model)
        pe[:, 0::2] = torch.sin(position * div_term)
        pe[:, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe.unsqueeze(0))

    def forward(self, x):
        return x + self.pe[:, : x.size(1)]


class Reverser(nn.Module):
    def __init__(self, d_model=32, nhead=4, num_layers=2):
        super().__init__()
        self.embedding = nn.Embedding(VOCAB_SIZE, d_model)
        self.positions = PositionalEncoding(d_model)
        layer = nn.TransformerEncoderLayer(
            d_model, nhead, dim_feedforward=64, dropout=0.05, batch_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, num_layers=num_layers)
        self.head = nn.Linear(d_model, VOCAB_SIZE)
        for p in self.parameters():
            if p.dim() > 1:
                nn.init.xavier_uniform_(p)

    def forward(self, tokens):
        return self.head(self.encoder(self.positions(self.embedding(tokens))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    loader = DataLoader(ReverseDataset(1024), batch_size=32, shuffle=True)
    model = Reverser().to(device)
    criterion = nn.CrossEntropyLoss(label_smoothing=0.05)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3, betas=(0.9, 0.98), weight_decay=0.01)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 20))

    for epoch in range(args.epochs):
        model.train()
        for source, target in loader:
            logits = model(source.to(device))
            loss = criterion(logits.transpose(1, 2), target.to(device))
            optimizer.zero_grad(set_to_none=True)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
            optimizer.step()
            scheduler.step()
        print(f"epoch {epoch + 1}: loss {loss:.4f}, lr {scheduler.get_last_lr()[0]:.1e}")

    model.eval()
    source, target = next(iter(DataLoader(ReverseDataset(200), batch_size=200)))
    with torch.inference_mode():
        prediction = model(source.to(device)).argmax(dim=-1).cpu()
    accuracy = (prediction == target).float().mean().item()
    print(source[0], "->", prediction[0])
    print(f"accuracy per digit: {accuracy:.1%}")
    assert accuracy > 0.7, "guessing would get 10%"


if __name__ == "__main__":
    main()
