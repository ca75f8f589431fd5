"""The one way into the user's process: the launcher puts this folder first in PYTHONPATH, and Python runs this file.

Every Python that the program starts comes through here, whatever its version, so the syntax is that of any.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)


def enter():  # type: () -> None
    from importlib.machinery import ModuleSpec, SourceFileLoader

    # Under a name of its own, since the folder leaves sys.path: its files must hide none of the user's.
    name, path = "_tf_distributed", os.path.join(FOLDER, "__init__.py")
    package = sys.modules[name] = type(sys)(name)
    package.__path__, package.__spec__ = [FOLDER], ModuleSpec(name, None, is_package=True)
    SourceFileLoader(name, path).exec_module(package)
    package.enter()


def run_the_users_own():  # type: () -> None
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
try:
    run_the_users_own()
finally:
    try:
        enter()
    except BaseException:
        if "TF_DISTRIBUTED_STANDBY" in os.environ:
            os._exit(1)  # nobody has asked for the program yet
