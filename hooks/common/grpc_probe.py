"""Tell a working gRPC server from a frozen one. A connection is no proof: the kernel accepts it for both."""

import socket

# HTTP/2's opening words and an empty SETTINGS frame. Every server must answer with a SETTINGS frame of its own.
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
SETTINGS = b"\x04"


def probe(host: str, port: int, timeout: float) -> str:
    """Return `answers`, `foreign` (it is not gRPC), `silent`, `absent` or `nameless` (DNS gives no address)."""
    try:
        with socket.create_connection((host, port), timeout) as connection:
            connection.sendall(GREETING)
            return "answers" if connection.recv(1024)[3:4] == SETTINGS else "foreign"
    except socket.timeout:
        return "silent"
    except socket.gaierror:
        return "nameless"
    except OSError:
        return "absent"
