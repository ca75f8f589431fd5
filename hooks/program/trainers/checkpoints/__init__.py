"""Which checkpoint a trainer resumes from, and what must outlast it for a restart or a rollback.

calls.py             names one call of `train` or `fit`
saves.py             records what that call has saved
earlier.py           keeps checkpoints in `_earlier-N/`, where no trainer writes
output_folder.py     chooses those for Hugging Face's Trainer
lightning_folder.py  chooses those for Lightning
results.py           keeps the checkpoint of a finished call from the next call in its folder
inputs.py            has a restart read the checkpoint that the first start read
"""

import os

from ... import SAVES, STATE

INPUTS = "inputs"  # a folder in SAVES


def before_the_first_line() -> None:
    """Only a pod's first Python of the round acts, since a later one may start while the Trainer saves."""
    try:
        with open(f"{os.environ[STATE]}/round.inputs", "ab", buffering=0) as done:
            os.lockf(done.fileno(), os.F_LOCK, 0)
            if not os.path.getsize(done.name) and os.path.isdir(folder := f"{os.environ[SAVES]}/{INPUTS}"):
                from .inputs import show_all

                show_all(folder)
            done.truncate(1)
    except (KeyError, OSError):  # it runs outside a round
        pass
