"""Pass each connection on to the Service, for a proxy agent that no NetworkPolicy could admit there."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import functools

CHUNK_BYTES = 2**18


async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    while chunk := await source.read(CHUNK_BYTES):
        target.write(chunk)
        await target.drain()
    target.write_eof()


async def relay(host: str, port: int, requests: asyncio.StreamReader, caller: asyncio.StreamWriter) -> None:
    with contextlib.closing(caller), contextlib.suppress(OSError):
        answers, service = await asyncio.open_connection(host, port)
        with contextlib.closing(service):
            await asyncio.gather(copy(requests, service), copy(answers, caller))


async def serve(options: argparse.Namespace) -> None:
    host, _, port = options.service.rpartition(":")
    server = await asyncio.start_server(functools.partial(relay, host, int(port)), options.host, options.port)
    await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", help="the address to listen on; by default, every one")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("service", help="HOST:PORT")
    asyncio.run(serve(parser.parse_args()))
