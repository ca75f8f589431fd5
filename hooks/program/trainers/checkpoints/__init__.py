"""Which checkpoint a trainer resumes from, and what must outlast it for a restart or a rollback.

A restart runs the script from its first line, so at each line the folder must hold what it held at the first start.

calls.py             names one call of `train` or `fit`
saves.py             records what that call has saved
earlier.py           keeps checkpoints where no trainer writes, and finds them again
views.py             shows a folder as it was, until training goes on
inputs.py            has it show the checkpoints that the script read before the call
results.py           has it show those that a finished call left
skips.py             notices a script that has missed what was away meanwhile
output_folder.py     chooses what to keep for Hugging Face's Trainer
lightning_folder.py  chooses that for Lightning
"""

import os

from ... import SAVES, STATE

INPUTS = "inputs"  # a folder in SAVES
SHOWN = "shown"  # a folder beside SAVES


def before_the_first_line() -> None:
    """Only a pod's first Python of the round acts, since a later one may start while the Trainer saves."""
    try:
        with open(f"{os.environ[STATE]}/round.inputs", "ab", buffering=0) as done:
            os.lockf(done.fileno(), os.F_LOCK, 0)
            folders = f"{os.environ[SAVES]}/{INPUTS}", f"{os.path.dirname(os.environ[SAVES])}/{SHOWN}"
            if not os.path.getsize(done.name) and any(map(os.path.isdir, folders)):
                from .inputs import show_all

                show_all()
            done.truncate(1)
    except (KeyError, OSError):  # it runs outside a round
        pass
