"""The relay passes bytes both ways as they are, and an end as an end."""

import asyncio
import contextlib
import functools
import random

from hooks.viewer.relay import relay


async def listening(handler):
    server = await asyncio.start_server(handler, "127.0.0.1", 0)
    return server, server.sockets[0].getsockname()


async def ask(address, request):
    reader, writer = await asyncio.open_connection(*address)
    with contextlib.closing(writer):
        if request:
            writer.write(request)
            writer.write_eof()
        return await asyncio.wait_for(reader.read(), 30)


def test_large_answers_arrive_whole_side_by_side_and_a_service_that_is_down_ends_the_call():
    async def reverse(reader, writer):
        with contextlib.closing(writer):
            writer.write((await reader.read())[::-1])

    async def scenario():
        service, behind = await listening(reverse)
        front, address = await listening(functools.partial(relay, *behind))
        with contextlib.closing(front):
            requests = [random.Random(seed).randbytes(3_000_000) for seed in range(3)]
            assert await asyncio.gather(*(ask(address, each) for each in requests)) == [each[::-1] for each in requests]
            service.close()
            assert await ask(address, b"") == b""

    asyncio.run(scenario())
