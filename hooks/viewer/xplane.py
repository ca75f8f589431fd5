"""Tell a whole profile from a cut one, by reading a few bytes of it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import BinaryIO

PLANE = 1 << 3 | 2  # field 1 of the XSpace message
MOST_FIELDS = 100_000


def varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError


def is_whole(file: BinaryIO) -> bool:
    """An XSpace is a row of length-prefixed fields. They must end where the file ends, and one must be a plane."""
    size, position, tags = file.seek(0, os.SEEK_END), 0, set()
    for _ in range(MOST_FIELDS):
        if position >= size:
            break
        file.seek(position)
        try:
            tag, length = varint(file), varint(file)
        except ValueError:
            return False
        if tag & 7 != 2:
            return False
        tags.add(tag)
        position = file.tell() + length
    return position == size and PLANE in tags


def fault(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            if not file.read(1):
                return "empty"
            return None if path.suffix != ".pb" or is_whole(file) else "damaged or half-written"
    except OSError as error:
        return f"not readable by user {os.getuid()}: {error.strerror}"
