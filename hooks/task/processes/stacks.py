"""Take the stacks of a task's processes, through hooks/program/stacks.py, and find the user's lines in them."""

from __future__ import annotations

import codecs
import contextlib
import linecache
import os
import re
import socket
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hooks.program.frameworks import FRAMEWORKS
from hooks.program.stacks import FILE, SIGNAL, address
from hooks.run.messages import Position

ANSWER_SECONDS = 3
KEPT_THREADS, KEPT_FRAMES = 16, 12
FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
NOT_OWN = re.compile(r"^<(?!string)|/lib/python3[.\d]*/|-packages/|/(hooks/program|tf_distributed)/|/bin/[^/.]+$")
# What a thread that waits for its peers is inside of, or else has on its line.
IN_A_COLLECTIVE = re.compile("|".join(framework.waits_in for framework in FRAMEWORKS.values()))
FOR_PEERS = re.compile(r"reduce|gather|broadcast|barrier|recv|block_until_ready")
BY_ITSELF = re.compile(r"sleep|acquire|(?<![bc])lock")


def dump(pid: int) -> str:
    """Nothing for a process that is no Python, or that was forked from one."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as line:
        line.settimeout(ANSWER_SECONDS)
        line.connect(address(pid))
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if match := re.search(rf"/{FILE}(\d+) ", str(link.readlink())):
                    try:
                        line.recv(1)
                    except socket.timeout:
                        os.truncate(link, 0)
                        os.kill(int(match[1]), SIGNAL)  # Linux gives it to that thread
                        time.sleep(0.5)
                    return link.read_text(errors="replace")
    return ""


def place(thread: str, is_main: bool) -> Position:
    frames = [
        (codecs.decode(name, "unicode_escape", "replace"), codecs.decode(file, "unicode_escape", "replace"), int(line))
        for file, line, name in FRAME.findall(thread)
    ]
    if not (own := [frame for frame in frames if not NOT_OWN.search(frame[1])]):
        return Position([], None, is_main)
    source = linecache.getline(*own[0][1:]).lower()
    inside = " ".join(file for _, file, _ in frames[: frames.index(own[0])])
    waits = True if IN_A_COLLECTIVE.search(inside) or FOR_PEERS.search(source) else None
    return Position(own[:KEPT_FRAMES], waits or (False if BY_ITSELF.search(source) else None), is_main)


def take(pids: Iterable[int]) -> tuple[str, list[Position]]:
    """Return them as text, and the places of the threads that are in the user's code."""
    with ThreadPoolExecutor(16) as pool:
        dumps = {pid: text for pid, text in pool.map(lambda pid: (pid, dump(pid)), pids) if text}
    places = []
    for text in dumps.values():
        threads = text.strip().split("\n\n")[::-1]  # Python lists the main thread last
        places += [place(thread, not index) for index, thread in enumerate(threads)]
    places = sorted((each for each in places if each.frames), key=lambda each: not each.is_main)
    return "".join(f"Process {pid}\n\n{text}\n" for pid, text in dumps.items()), places[:KEPT_THREADS]
