"""Start the server that makes the report's verdicts. TensorBoard loads this as a plugin with no page.

It runs in TensorBoard's container, which has protobuf, the storage's credentials and the memory for a profile.
"""

import subprocess
import sys

from tensorboard.plugins.base_plugin import TBLoader


class Loader(TBLoader):
    def load(self, context: object) -> None:
        subprocess.Popen([sys.executable, "/opt/chart/hooks", "viewer.verdict_server"])
