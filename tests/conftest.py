import http.server
import os
import threading

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


class NotGoogleCloud(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session", autouse=True)
def nothing_ambient():
    """No test may reach the machine's own cluster, credentials or metadata server."""
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), NotGoogleCloud) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
            patch.setenv(name, f"127.0.0.1:{server.server_port}")
        for name in list(os.environ):
            if name.startswith(("KUBERNETES_", "HELM_", "GOOGLE_", "AWS_")):
                patch.delenv(name)
        patch.setenv("KUBECONFIG", os.devnull)
        patch.setenv("CLOUDSDK_CONFIG", os.devnull)
        patch.setenv("TERMINATION_LOG", os.devnull)
        yield
        server.shutdown()
