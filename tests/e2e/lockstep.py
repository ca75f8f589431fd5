"""Workers that step together over plain sockets, save slowly, and note all that they do. Worker 0 sets the pace."""

import json
import os
import signal
import socket
import sys
import time
import uuid
from pathlib import Path

asked = []
signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
config, folder = json.loads(os.environ["TF_CONFIG"]), Path(os.environ["RUN_DIR"])
workers, index = config["cluster"]["worker"], config["task"]["index"]
host, port = workers[0].split(":")
checkpoint = folder / "checkpoint"


def call_worker_0():
    while not asked:
        try:
            return socket.create_connection((host, int(port)))
        except OSError:
            time.sleep(0.02)
    sys.exit(42)


def accept(server):
    while not asked:
        try:
            return server.accept()[0]
        except TimeoutError:
            continue
    sys.exit(42)


if index == 0:
    with socket.create_server(("", int(port))) as server:
        server.settimeout(0.1)
        peers = [accept(server).makefile("rw") for _ in workers[1:]]
else:
    peers = [call_worker_0().makefile("rw")]


def agree(own):
    """Worker 0's word, or anyone's wish to stop."""
    if index:
        print(own, file=peers[0], flush=True)
        return peers[0].readline().split()[0]
    words = [peer.readline().split()[0] for peer in peers]
    word = "stop" if "stop" in words else own
    for peer in peers:
        print(word, file=peer, flush=True)
    return word


name = agree(uuid.uuid4().hex)
(folder / "notes").mkdir(exist_ok=True)
notes = (folder / "notes" / f"{name}-{index}").open("w")


def note(event, step):
    print(name, time.time(), index, event, step, file=notes, flush=True)


step = int(checkpoint.read_text()) if checkpoint.exists() else 0
note("resume", step)
while True:
    word = agree("stop" if asked else "finish" if (folder / "finish").exists() else "go")
    note("step", step := step + 1)
    if index == 0 and (word != "go" or step % 10 == 0):
        time.sleep(0.3)
        checkpoint.with_suffix(".new").write_text(str(step))
        checkpoint.with_suffix(".new").replace(checkpoint)
        note("save", step)
    if word != "go":
        sys.exit(42 if word == "stop" else 0)
    time.sleep(0.2)
