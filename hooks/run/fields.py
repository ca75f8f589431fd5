"""Read a dataclass from JSON that a newer chart may have written."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any


def known(kind: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: fields[field.name] for field in dataclasses.fields(kind) if field.name in fields}
