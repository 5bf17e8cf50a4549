"""Real training on gloo: `ddp.py HOW SECONDS`. A comment marks each line that a test expects to be named."""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

HOW, SECONDS = sys.argv[1], int(sys.argv[2])
RANK, SIZE = int(os.environ.get("RANK") or os.environ["JOB_COMPLETION_INDEX"]), int(os.environ["WORLD_SIZE"])
IS_ODD = (0 if HOW in ("saves", "evaluates") else SIZE - 2) == RANK


class Samples(Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        if index == 3 and (HOW == "alike" or (IS_ODD and HOW in ("loader", "workers", "torchrun"))):
            os.read(os.pipe()[0], 1)  # read
        return torch.ones(4)


def for_a_while():
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        yield


def at_the_third_step(model):
    if HOW == "stopped":
        signal.raise_signal(signal.SIGSTOP)  # stop
    if HOW == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    for part, _ in enumerate(for_a_while() if HOW == "saves" else ()):
        torch.save(torch.rand(1 << 17), Path(tempfile.gettempdir(), f"part-{part}"))
        time.sleep(0.5)
    for _ in for_a_while() if HOW == "evaluates" else ():
        model.module(torch.rand(100_000, 4)).sum().item()
        time.sleep(0.05)


def train():
    model = DistributedDataParallel(torch.nn.Linear(4, 1))
    for step, batch in enumerate(DataLoader(Samples(), num_workers=2 * (HOW == "workers"))):  # batch
        if step == 3 and IS_ODD:
            at_the_third_step(model)
        if step < 5 or not (IS_ODD and HOW == "skips"):
            model(batch).sum().backward()  # backward
        if RANK == 0:
            print(f"step {step}", flush=True)
    distributed.barrier()  # barrier


if HOW == "dead-peer" and IS_ODD:
    sys.exit(9)
for _ in for_a_while() if HOW == "starts-slowly" and IS_ODD else ():
    sum(range(200_000))
    time.sleep(0.05)
distributed.init_process_group("gloo", rank=RANK, world_size=SIZE)  # init
train()
