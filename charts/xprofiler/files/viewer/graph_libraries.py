"""Serve the libraries that Graph Viewer draws with, if the image has them. TensorBoard loads this as a plugin.

It has no page. files/page/graph.js asks for them at <pathPrefix>/data/plugin/graph_libraries/.
"""

import os
from pathlib import Path

from tensorboard.plugins.base_plugin import TBPlugin
from werkzeug.wrappers import Response

FOLDER = Path(os.environ.get("GRAPH_LIBRARIES", "/opt/graph-libraries"))  # where images/viewer puts them


class Plugin(TBPlugin):
    plugin_name = "graph_libraries"

    def get_plugin_apps(self) -> dict[str, Response]:
        files = FOLDER.glob("*.js")
        return {f"/{file.name}": Response(file.read_bytes(), mimetype="text/javascript") for file in files}

    def is_active(self) -> bool:
        return False
