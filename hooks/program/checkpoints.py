"""A checkpoint is one .npz file, in a folder or a bucket, so that it is replaced whole or not at all."""

from __future__ import annotations

import io
import json
import os
import sys
from pathlib import Path
from typing import Any

VERSION = 1


def bucket(url: str) -> tuple[Any, Any]:
    """`exists` and `open`. A bucket shows an object only when all of it has arrived."""
    scheme, tensorflow = url.partition("://")[0], sys.modules.get("tensorflow")
    if tensorflow and scheme in tensorflow.io.gfile.get_registered_schemes():
        return tensorflow.io.gfile.exists, tensorflow.io.gfile.GFile
    try:
        import fsspec

        return None, fsspec.filesystem(scheme).open  # whose `exists` takes an outage for no file
    except ImportError as error:
        raise RuntimeError(f"For {url}, add gcsfs (gs://) or s3fs (s3://) to setup.packages: {error}") from error


def write(path: str, facts: dict[str, Any], parts: dict[str, list[Any]]) -> None:
    import numpy as np

    types = {part: [value.dtype.name for value in values] for part, values in parts.items()}  # .npz forgets bfloat16
    text = json.dumps({**facts, "version": VERSION, "types": types}, default=lambda value: np.asarray(value).tolist())
    arrays: Any = {f"{part}.{i}": value for part, values in parts.items() for i, value in enumerate(values)}
    np.savez(content := io.BytesIO(), facts=np.frombuffer(text.encode(), "uint8"), **arrays)
    if "://" in path:
        with bucket(path)[1](path, "wb") as remote:
            remote.write(content.getvalue())
        return
    partial = Path(f"{path}.{os.uname().nodename}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("wb") as file:
        file.write(content.getbuffer())
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read(path: str) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Both are empty if there is no such file."""
    import numpy as np

    exists, opened = bucket(path) if "://" in path else (None, open)
    if exists and not exists(path):
        return {}, {}
    try:
        with opened(path, "rb") as file:
            content = io.BytesIO(file.read())
    except FileNotFoundError:
        return {}, {}
    try:
        arrays = np.load(content)
        facts = json.loads(arrays["facts"].tobytes())
        if facts["version"] != VERSION:
            raise ValueError(f"its version is {facts['version']}")
        types = facts["types"].items()
        return facts, {part: [arrays[f"{part}.{i}"].view(n) for i, n in enumerate(names)] for part, names in types}
    except Exception as error:
        raise ValueError(f"KerasCallback cannot read {path} ({error}). To start afresh, set a new run.name.") from error
