"""Make the pages for all hosts work on profile plugins 2.21 and 2.22. TensorBoard loads this as a plugin with no page.

Those releases hand each host's part of such a page to a worker service, which only their stand-alone server starts.
Under TensorBoard they answer "No Data".
"""

import importlib.metadata

from tensorboard.plugins.base_plugin import TBLoader

PORT = 50051


class Loader(TBLoader):
    def load(self, context: object) -> None:
        if any(
            xprof.version.startswith(("2.21.", "2.22.")) for xprof in importlib.metadata.distributions(name="xprof")
        ):
            from xprof.convert import _pywrap_profiler_plugin as native

            native.initialize_stubs(f"127.0.0.1:{PORT}")
            native.start_grpc_server(PORT)
