import http.server
import os
import threading

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


class NotGoogleCloud(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


def pytest_configure():
    """No test may reach the machine's own cluster, credentials or metadata server.

    This is no fixture, because google-auth reads its variables when it is imported.
    """
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), NotGoogleCloud)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in list(os.environ):
        if name.startswith(("KUBERNETES_", "HELM_", "GOOGLE_", "AWS_")):
            del os.environ[name]
    address = f"127.0.0.1:{server.server_port}"
    os.environ.update(GCE_METADATA_HOST=address, GCE_METADATA_IP=address, GCE_METADATA_ROOT=address)
    os.environ.update(AWS_METADATA_ENDPOINT=f"http://{address}")
    os.environ.update(KUBECONFIG=os.devnull, CLOUDSDK_CONFIG=os.devnull, TERMINATION_LOG=os.devnull)
