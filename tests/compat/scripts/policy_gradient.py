"""Learn to cross a small grid world with REINFORCE."""

import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from torch.distributions import Categorical


class GridWorld:
    size, max_steps = 4, 20
    moves = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])

    def reset(self):
        self.position, self.steps = np.zeros(2, dtype=int), 0
        return self.position / (self.size - 1)

    def step(self, action):
        self.position = np.clip(self.position + self.moves[action], 0, self.size - 1)
        self.steps += 1
        arrived = bool((self.position == self.size - 1).all())
        reward = 1.0 if arrived else -0.05
        return self.position / (self.size - 1), reward, arrived or self.steps == self.max_steps


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(2, 32)
        self.scores = nn.Linear(32, 4)

    def forward(self, x):
        return F.softmax(self.scores(torch.tanh(self.hidden(x))), dim=-1)


def run_episode(env, policy, gamma, device):
    state, done = env.reset(), False
    log_probs, entropies, rewards = [], [], []
    while not done:
        dist = Categorical(policy(torch.from_numpy(state).float().unsqueeze(0).to(device)))
        action = dist.sample()
        state, reward, done = env.step(action.item())
        log_probs.append(dist.log_prob(action))
        entropies.append(dist.entropy())
        rewards.append(reward)
    returns, running = [], 0.0
    for reward in reversed(rewards):
        running = reward + gamma * running
        returns.insert(0, running)
    return torch.cat(log_probs), torch.cat(entropies), torch.tensor(returns, device=device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=40)
    parser.add_argument("--episodes", type=int, default=8, help="episodes per update")
    parser.add_argument("--gamma", type=float, default=0.95)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    env, policy = GridWorld(), Policy().to(device)
    optimizer = optim.Adam(policy.parameters(), lr=1e-2)
    lengths = []
    for update in range(1, args.updates + 1):
        batch = [run_episode(env, policy, args.gamma, device) for _ in range(args.episodes)]
        log_probs, entropies, returns = (torch.cat(column) for column in zip(*batch))
        advantages = (returns - returns.mean()) / (returns.std() + 1e-8)
        loss = -(log_probs * advantages).mean() - 0.01 * entropies.mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        lengths.append(len(returns) / args.episodes)
        if update % 10 == 0:
            print(f"update {update}\taverage episode length {np.mean(lengths[-10:]):.2f}")

    assert np.mean(lengths[-10:]) < 12, "a random walk takes about 19 steps, the best path 6"


if __name__ == "__main__":
    main()
