"""What runs inside the user's process, from sitecustomize.py on. It can never fail a run.

    recipe.py    in a cold start, notes how the program imports its framework
    standby.py   does that import ahead of a restart, waits, and then lets the program run
    sigterm.py   tells the launcher whether anything would answer SIGTERM

What a cold start loads uses only modules that Python has loaded anyway, so that the user's own files, which may have
any name, are found as they would be without it. Imports are relative, because the package has another name there.
"""

import os

STATE = "TF_DISTRIBUTED_STATE"  # a folder for what the program and the launcher tell each other
STANDBY = "TF_DISTRIBUTED_STANDBY"  # the descriptor on which a standby talks to the launcher
FRAMEWORKS = ("tensorflow", "keras", "tf_keras")


def enter() -> None:
    from .recipe import Observer

    if STANDBY in os.environ:
        from .standby import stand_by

        stand_by()
    else:
        Observer().install()
