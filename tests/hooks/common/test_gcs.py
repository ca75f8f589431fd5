"""What the viewer's and the capture's tests do not reach of their Cloud Storage client."""

import io
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hooks.common import gcs


def test_an_object_that_breaks_off_is_not_taken_for_a_shorter_one(monkeypatch):
    def answer_in_part():
        with server.accept()[0] as connection:
            connection.recv(2**16)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(30)
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{server.getsockname()[1]}")
        pool.submit(answer_in_part)
        with pytest.raises(ConnectionError, match="5 more expected"):
            gcs.Client("profiles", lambda: "token").download("a", io.BytesIO())
