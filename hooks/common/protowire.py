"""Read and write the fields of a protocol buffer, for pods that have no protobuf, or any version of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

VARINT, MESSAGE, FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # wire types

Span = tuple[int, int]


def read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a number does not end")


def fields(file: BinaryIO, span: Span) -> Iterator[tuple[int, int, Span]]:
    """The number, wire type and place of each field of the message in `span`."""
    position, end = span
    while position < end:
        file.seek(position)
        field, kind = divmod(read_varint(file), 8)
        if not field or kind not in (VARINT, MESSAGE, *FIXED_BYTES):
            raise ValueError("not a field")
        length = FIXED_BYTES.get(kind) or read_varint(file)
        start = file.tell()
        position = start if kind == VARINT else start + length
        if position > end:
            raise ValueError("a field runs past the end")
        yield field, kind, (start, position)


def children(file: BinaryIO, span: Span, number: int) -> Iterator[Span]:
    """Where the message in `span` holds messages in the field of that number."""
    return (place for field, kind, place in fields(file, span) if (field, kind) == (number, MESSAGE))


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(fields: dict[int, int | str | bytes]) -> bytes:
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | MESSAGE) + varint(len(content)) + content
    return encoded
