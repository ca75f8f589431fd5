"""Unpack the value `code`, and then become the given command.

This starts the task's own container, so it costs no container of its own, and what it says is in the program's log.
"""

from __future__ import annotations

import argparse
import base64
import codecs
import gzip
import io
import json
import os
import re
import shlex
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from hooks.common.errors import HookError
from hooks.common.retry import without_secrets
from hooks.common.tar import Extractor, Tar
from hooks.pod import setup_steps
from hooks.pod.folder import Pod

MOST_BYTES = 32 * 2**20
TOO_LARGE = f"it unpacks to more than {MOST_BYTES >> 20} MiB. Use setup.repositories or setup.downloads"
RECIPE = "Make it with `tar cz -C FOLDER . | base64 > code.b64`"
READ_BY_A_SHELL = (".sh", ".bash", ".env")


def inflate(text: bytes) -> bytes:
    packed = base64.b64decode(text)
    if not packed.startswith(b"\x1f\x8b"):
        raise HookError(f"it is {'a zip file, ' if packed.startswith(b'PK') else ''}not a tar.gz. {RECIPE}")
    with gzip.open(io.BytesIO(packed)) as file:
        if len(plain := file.read(MOST_BYTES + 1)) > MOST_BYTES:
            raise HookError(TOO_LARGE)
    return plain


def is_from_macos(entry: tarfile.TarInfo) -> bool:
    path = PurePosixPath(entry.name)
    return path.name.startswith("._") or "__MACOSX" in path.parts


def with_unix_line_ends(name: str, content: bytes) -> bytes:
    """Linux and its shells take a script's byte-order mark and carriage returns for text. Data is left as it is."""
    text = content.removeprefix(codecs.BOM_UTF8)
    is_script = text.startswith(b"#!") or name.endswith(READ_BY_A_SHELL)
    has_payload = b"\0" in text  # as a zipapp or an installer has
    return text.replace(b"\r\n", b"\n") if is_script and not has_payload else content


class CodeExtractor(Extractor):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, self.count)
        self.size = 0

    def count(self, size: int) -> None:
        self.size += size
        if self.size > MOST_BYTES:  # a sparse file packs to nothing
            raise HookError(TOO_LARGE)

    def write(self, name: str, source: IO[bytes], mode: int) -> None:
        with source:
            super().write(name, io.BytesIO(with_unix_line_ends(name, source.read())), mode)


def extract(plain: bytes, folder: Path) -> None:
    extractor = CodeExtractor(folder)
    with Tar(fileobj=io.BytesIO(plain)) as tar:
        entries = [entry for entry in tar.entries() if not is_from_macos(entry)]
        extractor.count(sum(entry.size for entry in entries))
        if all(entry.isdir() for entry in entries):
            raise HookError(f"it holds no file. {RECIPE}")
        try:
            for entry in entries:
                extractor.extract(tar, entry)
        except HookError as error:
            raise HookError(f"{error}. {RECIPE}") from None
    for entry in entries:
        if entry.issym() and not Path(os.path.realpath(folder / entry.name)).is_relative_to(folder):
            raise HookError(f"the link {entry.name!r} leaves its folder, for {entry.linkname!r}. Leave it out")


def unpack(text: bytes, folder: Path) -> None:
    try:
        extract(inflate(text), folder.resolve())
    except (ValueError, EOFError, RecursionError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
        raise HookError(f"it is damaged or cut short ({error}). {RECIPE}") from None


def how_to_install(requirements: str) -> str:
    lines = (re.sub(r"(^|\s)#.*|\s--hash.*|\\$", "", line).strip() for line in requirements.splitlines())
    specs, options = [], []
    for line in filter(None, lines):
        if line.startswith("-"):
            options.append(re.split(r"[\s=]", line)[0])
        else:
            specs.append(without_secrets(line))
    flag = shlex.quote(f"setup.packages={json.dumps(specs)}")
    advice = f"requirements.txt is not installed by itself. To install it, add --set-json {flag}"
    if options:
        advice += f"\nThat leaves out its lines with {', '.join(options)}. An index goes in hooks.env.PIP_INDEX_URL."
    return advice


def set_up(pod: Pod, folder: Path, working_dir: Path) -> None:
    paths = pod.get("search_paths", {})
    if str(folder) not in paths.get("PYTHONPATH", []):  # a server's container restarts in its pod
        with setup_steps.step(pod, "code", str(folder)):
            unpack((pod.folder / "run" / "code.b64").read_bytes(), folder)
        pod.put("search_paths", {**paths, "PYTHONPATH": [str(folder), *paths.get("PYTHONPATH", [])]})
    if not working_dir.is_dir():
        names = sorted(path.name for path in folder.iterdir())
        raise HookError(f"workingDir: there is no folder {working_dir}. `code` holds {names[:20]}")
    os.chdir(working_dir)
    if (requirements := folder / "requirements.txt").is_file() and not (pod.setup() or {}).get("packages"):
        print(how_to_install(requirements.read_text("utf-8-sig", "replace")), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("--working-dir", type=Path, default=Path(), help="a folder that exists only once unpacked")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the hook that starts the program, or tells why not")
    options = parser.parse_args()
    if options.pod.needs_setup():
        with options.pod.deferring_failure():
            set_up(options.pod, (options.pod.folder / "code").absolute(), options.working_dir)
    os.execvp(options.command[0], options.command)
