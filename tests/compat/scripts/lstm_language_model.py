"""Train a character-level LSTM language model and sample text from it."""

import argparse
import math
import random

import torch
import torch.nn as nn
import torch.nn.functional as F

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--bptt", type=int, default=20)
parser.add_argument("--clip", type=float, default=1.0)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
random.seed(args.seed)
torch.manual_seed(args.seed)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

subjects = ["the cat", "a small dog", "my neighbour", "the old fox"]
verbs = ["watches", "follows", "paints", "ignores"]
objects = ["the river", "a yellow bird", "the moon", "every train"]
text = "".join(
    f"{random.choice(subjects)} {random.choice(verbs)} {random.choice(objects)}. "
    for _ in range(250)
)
chars = sorted(set(text))
stoi = {ch: i for i, ch in enumerate(chars)}
data = torch.tensor([stoi[ch] for ch in text], dtype=torch.long)


def batchify(ids, batch_size):
    length = ids.size(0) // batch_size
    return ids[: length * batch_size].view(batch_size, -1).t().contiguous().to(device)


class CharLSTM(nn.Module):
    def __init__(self, vocab_size, embed_size=16, hidden_size=48, num_layers=2):
        super().__init__()
        self.embed = nn.Embedding(vocab_size, embed_size)
        self.lstm = nn.LSTM(embed_size, hidden_size, num_layers, dropout=0.1)
        self.decoder = nn.Linear(hidden_size, vocab_size)
        nn.init.xavier_uniform_(self.decoder.weight)
        nn.init.zeros_(self.decoder.bias)

    def forward(self, x, hidden=None):
        output, hidden = self.lstm(self.embed(x), hidden)
        return self.decoder(output), hidden


split = int(0.9 * len(data))
train_data, val_data = batchify(data[:split], 16), batchify(data[split:], 8)
model = CharLSTM(len(chars)).to(device)
print(model)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)

for epoch in range(1, args.epochs + 1):
    model.train()
    hidden = None
    for i in range(0, train_data.size(0) - args.bptt, args.bptt):
        inputs = train_data[i : i + args.bptt]
        targets = train_data[i + 1 : i + 1 + args.bptt]
        logits, hidden = model(inputs, hidden)
        hidden = tuple(h.detach() for h in hidden)
        loss = criterion(logits.view(-1, len(chars)), targets.reshape(-1))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), args.clip)
        optimizer.step()

    model.eval()
    with torch.no_grad():
        logits, _ = model(val_data[:-1])
        val_loss = criterion(logits.flatten(0, 1), val_data[1:].flatten())
    scheduler.step(val_loss)
    perplexity = math.exp(val_loss)
    print(f"epoch {epoch} | lr {optimizer.param_groups[0]['lr']:.3f} | perplexity {perplexity:.2f}")

with torch.no_grad():
    sample, hidden = "t", None
    for _ in range(80):
        logits, hidden = model(torch.tensor([[stoi[sample[-1]]]], device=device), hidden)
        probs = F.softmax(logits.squeeze() / 0.7, dim=-1)
        sample += chars[torch.multinomial(probs, num_samples=1).item()]
print(sample)

assert perplexity < 3, f"guessing would give {len(chars)}"
