"""Become a program that has no launcher, with `tf_distributed` and the modules of `code` in its PYTHONPATH.

A manifest cannot add to that variable: it could only replace what the image has set.
"""

import argparse
import os
import signal

from hooks.common.errors import HookError
from hooks.pod.folder import Pod
from hooks.task.environment import base_environment, may_enter_the_program, way_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    options = parser.parse_args()
    if failure := options.pod.get("failure"):
        raise HookError(failure)
    env = base_environment(options.pod)
    if may_enter_the_program():
        env |= way_in(options.pod, env)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which the program would inherit
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(options.command[0], options.command, env)
    except OSError as error:
        raise HookError(f"cannot start the command {options.command[0]!r}: {error.strerror}") from None
