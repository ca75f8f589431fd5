"""Offer a Service on a loopback port, as `kubectl port-forward` does, and through a replacement of its pod."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator

from hooks.cli.cluster import Cluster, Object
from hooks.cli.output import TfdError, say
from hooks.common.kube import condition


def endpoint_of(cluster: Cluster, service: Object) -> tuple[str, int] | None:
    """A pod that is ready, and its port."""
    selector = ",".join(f"{key}={value}" for key, value in service["spec"]["selector"].items())
    target = service["spec"]["ports"][0]["targetPort"]
    for pod in cluster.find("pods", selector):
        ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", []))
        if condition(pod, "Ready"):
            return pod["metadata"]["name"], next((p["containerPort"] for p in ports if p.get("name") == target), target)
    return None


def relay(source: socket.socket, destination: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while block := source.recv(2**16):
            destination.sendall(block)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def tunnel(cluster: Cluster, pod: str, port: int) -> Iterator[socket.socket]:
    from kubernetes.stream.ws_client import PortForward

    ports = PortForward(cluster.websocket(f"pods/{pod}/portforward", [("ports", port)]), [port])
    with contextlib.closing(ports):
        yield ports.socket(port)


def forwarder(cluster: Cluster, service: Object, port: int) -> socketserver.ThreadingTCPServer:
    class Connection(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            try:
                if not (endpoint := endpoint_of(cluster, service)):
                    raise TfdError("the viewer has no pod that is ready")
                with tunnel(cluster, *endpoint) as inner:
                    threading.Thread(target=relay, args=(self.request, inner), daemon=True).start()
                    relay(inner, self.request)
            except TfdError as error:
                say(f"A request failed: {error}")

    server = socketserver.ThreadingTCPServer(("127.0.0.1", port), Connection)
    server.daemon_threads = True
    return server
