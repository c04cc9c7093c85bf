import shutil
import subprocess
import sys
from pathlib import Path

from helpers import close, environment

import minigrad as mg
from minigrad import nn

LOOPBACK = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1", "-iface", "lo"]


def train(seed, wrap=lambda model: model):
    mg.manual_seed(seed)
    model = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))
    model.unused = nn.Parameter(mg.ones(1))
    wrapped, optimizer = wrap(model), mg.optim.AdamW(model.parameters(), lr=0.01)
    share = slice(getattr(wrapped, "rank", 0), None, getattr(wrapped, "world_size", 1))
    x, y = mg.arange(24.0).view(8, 3).sin()[share], (mg.arange(8) % 3 % 2)[share]
    for _ in range(4):
        optimizer.zero_grad()
        for scale in (1, 2):  # gradients may be accumulated before a step
            nn.functional.cross_entropy(wrapped(x * scale), y).backward()
        optimizer.step()
    return model.state_dict()


def test_two_ranks_match_one_process_on_the_joined_batch(tmp_path):
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    command = [mpiexec, *LOOPBACK, "-n", "2", sys.executable, "-m", "mpi4py", __file__, tmp_path]
    settings = environment(UCX_TLS="self,sm", POCL_MAX_PTHREAD_COUNT=1)
    settings["PYTHONPATH"] += f":{Path(__file__).parent}"
    subprocess.run(command, env=settings, check=True, timeout=300)
    first, second = mg.load(tmp_path / "0"), mg.load(tmp_path / "1")
    for name, expected in train(seed=0).items():
        assert first[name].equal(second[name])
        close(first[name], expected, 1e-4, 1e-5)


if __name__ == "__main__":
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.Get_rank()  # each starts from other weights; rank 0's must win
    mg.save(train(rank, mg.distributed.DataParallel), Path(sys.argv[1], str(rank)))
