"""What runs inside the user's process. A program imports it as `tf_distributed`, for `step` and `KerasCallback`.

The rest comes in by itself, from sitecustomize.py on, and can never fail a run:

    frameworks/    all that differs by framework
    trainers/      has trainers and launchers form one group, save at a stop and resume
    ranks.py       has the launcher start a process for each of the pod's GPUs
    imports.py     acts when the program imports a module
    warm/          notes what the program imports, and imports that ahead of a restart
    sigterm.py     tells the launcher whether anything would answer SIGTERM
    gpus.py        tells the launcher if the framework has found no GPU
    scalars.py     writes the loss where the viewer finds it
    losses.py      tells a loss that stays NaN from an overflow that passes
    groups.py      tells the launcher whether the program trains alone
    stacks.py      tells the launcher where each thread stands
    profiling/     writes the same into a profile, and takes PyTorch's
    sampler.py     looks at all times, and sees when TensorFlow or JAX is taking one
    pipelines.py   tells the launcher of an exit code that a shell's pipeline drops
    crashes.py     ends a process whose main thread has failed beside a thread that goes on
    failure_note.py  tells the launcher with which exception a process has failed

What a cold start loads uses only modules that Python has loaded anyway, so that the user's own files, which may have
any name, are found as they would be without it. Imports are relative, because the package has another name there.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .keras_fit.fit import KerasCallback as KerasCallback
    from .steps import step as step

STATE = "TF_DISTRIBUTED_STATE"  # a folder for what the program and the launcher tell each other
SHARED_MEMORY = "TF_DISTRIBUTED_SHARED_MEMORY"  # where `step` finds its launcher's orders
SAVES = "TF_DISTRIBUTED_SAVES"  # a folder on the run's storage, for records of what its trainers have saved
TRACKERS = "TF_DISTRIBUTED_TRACKERS"  # a folder that lasts as long as the run, for the ids of its runs in other tools
FIXED_SIZE = "fixed-size"  # a file in STATE, which names what keeps this program's checkpoints from loading at another
STANDBY = "TF_DISTRIBUTED_STANDBY"  # the descriptor on which a standby talks to the launcher


def __getattr__(name: str) -> object:
    """Each loads when it is first used, so that `import tf_distributed` costs nothing and imports no framework."""
    module = {"step": "steps", "KerasCallback": "keras_fit.fit"}.get(name)
    if not module:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(__import__(module, globals(), fromlist=[name], level=1), name))


def at_the_socket(state: str, name: str, act: object) -> None:
    """Call `act` with a short path to a socket in STATE, since it may have only 107 bytes."""
    folder = os.open(state, os.O_PATH)
    try:
        act(f"/proc/self/fd/{folder}/{name}")  # type: ignore[operator]
    finally:
        os.close(folder)


def enter() -> None:
    from . import crashes, failure_note, stacks, trainers
    from .profiling import saves
    from .warm import proxy
    from .warm.recipe import Observer

    failure_note.forget_the_last()
    if may_be_warm := STANDBY not in os.environ and proxy.has_only_the_usual_streams():
        proxy.ask_for_a_standby()
    stacks.answer_questions()
    crashes.watch()
    trainers.adapt_on_import()
    saves.watch_on_import()
    if STANDBY in os.environ:
        from .warm.standby import stand_by

        stand_by()
    else:
        on_start()
        Observer().install(may_be_warm)


def on_start() -> None:
    """The round's variables are in place, and the program's first line is next."""
    from . import sampler
    from .ranks import pending
    from .trainers import checkpoints

    checkpoints.before_the_first_line()
    pending.watch()
    sampler.start()


def on_framework(name: str) -> None:
    """The program is importing its framework."""
    from . import gpus, sigterm
    from .frameworks import FRAMEWORKS
    from .profiling import server

    sigterm.answer_questions()
    if name == "torch" or FRAMEWORKS["pytorch"].sign in os.environ:
        server.listen()
    gpus.watch()
