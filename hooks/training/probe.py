"""Tell a working gRPC server from a frozen one. A connection is no proof: the kernel accepts it for both."""

import socket

# HTTP/2's opening words and an empty SETTINGS frame, which every server must answer.
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"


def probe(host: str, port: int, timeout: float) -> str:
    """Return `answers`, `silent` or `absent`."""
    try:
        with socket.create_connection((host, port), timeout) as connection:
            connection.sendall(GREETING)
            return "answers" if connection.recv(1024) else "absent"
    except socket.timeout:
        return "silent"
    except OSError:
        return "absent"
