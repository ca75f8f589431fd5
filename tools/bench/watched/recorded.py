"""Steps of uneven length, saved at every 30th and on SIGTERM. Worker 0 notes how long each took."""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

asked: list[bool] = []
signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
folder, is_first = Path(os.environ["RUN_DIR"]), json.loads(os.environ["TF_CONFIG"])["task"]["index"] == 0
saved = folder / "saved"
step = int(saved.read_text()) if saved.exists() else 0
print(f"starting at step {step + 1}")
while not (folder / "finish").exists():
    start, step = time.time(), step + 1
    time.sleep(random.Random(step).uniform(0.05, 0.15))
    print(f"step {step} loss 0.5")
    if is_first:
        with (folder / "record").open("a") as record:
            print(step, time.time() - start, time.time(), file=record)
        if asked or step % 30 == 0:
            saved.with_suffix(".new").write_text(str(step))
            saved.with_suffix(".new").replace(saved)
    if asked:
        sys.exit(42)
