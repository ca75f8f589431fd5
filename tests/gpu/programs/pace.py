"""How a program and its test tell each other where they are, by files."""

import os
import sys
import time
from pathlib import Path

ROUND = 10  # steps, after which a program reads its loss


def wait_for_the_test():
    Path("ready").touch()
    while not Path("go").exists():
        time.sleep(0.02)


def is_fixed():
    return os.access("fixed", os.F_OK)


def step(number, loss):
    if number % ROUND == 0:
        print(f"step {number} loss {loss.item():.4f}", flush=True)
    with Path("steps").open("a") as file:
        print(number, time.monotonic(), file=file)
    if number == ROUND:
        wait_for_the_test()
    if os.access("end", os.F_OK):
        sys.exit()


def work(seconds):
    """Python that keeps a core busy."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass
