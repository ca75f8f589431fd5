"""Replace a checkout's Git LFS pointers with their files, through the batch API and its basic transfer.

dulwich has a client, which holds each file in memory and takes no credentials.
"""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Optional
from urllib.parse import urljoin, urlsplit

import requests
from dulwich.attrs import compile_gitattributes_patterns, match_path, parse_git_attributes
from dulwich.lfs import LFSPointer
from dulwich.repo import Repo

from hooks.common.errors import HookError
from hooks.common.retry import Retrier, fault_of_status, without_secrets
from hooks.setup.download.sources import STALL_SECONDS
from hooks.setup.download.web import body_of, errors, get
from hooks.setup.git.repositories import config_in, setting
from hooks.setup.threads import in_parallel

Login = Callable[[str], Optional[tuple[str, str]]]  # the user name and password that a URL may be sent
HEADERS = dict.fromkeys(("Accept", "Content-Type"), "application/vnd.git-lfs+json")
MOST_POINTER_BYTES = 1024
BATCH_SIZE, PARALLEL_FILES, MOST_REDIRECTS = 100, 8, 5


class Pointer(NamedTuple):
    oid: str
    size: int


def pointers_in(folder: Path) -> dict[Pointer, list[Path]]:
    """Of the files that .gitattributes hands to LFS. Any other is only text that looks like a pointer."""
    with Repo(str(folder)) as repository:
        names = [name for name, _, mode in repository.open_index().iterobjects() if stat.S_ISREG(mode)]
    patterns, found = [], defaultdict(list)
    for name in sorted((name for name in names if name.rpartition(b"/")[2] == b".gitattributes"), key=len):
        with (folder / os.fsdecode(name)).open("rb") as file:
            patterns += compile_gitattributes_patterns(parse_git_attributes(file), name, name.rpartition(b"/")[0])
    for name in names if patterns else ():
        path = folder / os.fsdecode(name)
        pointer = LFSPointer.from_bytes(path.read_bytes()) if path.stat().st_size < MOST_POINTER_BYTES else None
        if pointer and pointer.is_valid_oid() and match_path(patterns, name).get(b"filter") == b"lfs":
            found[Pointer(pointer.oid, pointer.size)].append(path)
    return found


def endpoint_of(url: str, folder: Path) -> str:
    """As git-lfs finds it."""
    config = config_in(folder / ".lfsconfig")
    if given := setting(config, (b"lfs",), b"url") or setting(config, (b"remote", b"origin"), b"lfsurl"):
        return given.rstrip("/")
    parts = urlsplit(url)
    server = f"https://{parts.hostname}" if parts.scheme == "git" else f"{parts.scheme}://{parts.netloc}"
    return f"{server}{parts.path.rstrip('/').removesuffix('.git')}.git/info/lfs"


def ask(endpoint: str, pointers: list[Pointer], login: Login) -> dict[str, Any]:
    """The server's word on each object, by its id."""
    url = f"{endpoint}/objects/batch"
    if not url.startswith(("http://", "https://")):
        raise HookError(f"its server {without_secrets(endpoint)} is not an HTTP server")
    body = {"operation": "download", "transfers": ["basic"], "objects": [pointer._asdict() for pointer in pointers]}
    options: dict[str, Any] = {"json": body, "headers": HEADERS, "timeout": (10, STALL_SECONDS)}
    with errors():
        for _ in range(MOST_REDIRECTS):  # requests would turn the POST into a GET
            if not (response := requests.post(url, auth=login(url), allow_redirects=False, **options)).is_redirect:
                break
            url = urljoin(url, response.headers["Location"])
    if (status := response.status_code) != 200:
        raise fault_of_status(status)(f"{without_secrets(url)} answers {status} {response.reason}")
    try:
        return {item["oid"]: item for item in response.json()["objects"]}
    except (ValueError, KeyError, TypeError):
        raise HookError(f"{without_secrets(url)} does not answer as an LFS server") from None


def receive(pointer: Pointer, answer: dict[str, Any], login: Login, path: Path) -> None:
    if error := answer.get("error"):
        raise fault_of_status(error.get("code", 0))(f"the server says {error.get('code')} {error.get('message')}")
    if "href" not in (action := (answer.get("actions") or {}).get("download") or {}):
        raise HookError("the server offers no download")
    headers, checksum = action.get("header") or {}, hashlib.sha256()
    is_signed = answer.get("authenticated") or "authorization" in map(str.lower, headers)
    auth = None if is_signed else login(action["href"])
    with get(action["href"], {**headers, "Accept-Encoding": "identity"}, auth) as response, path.open("wb") as file:
        for chunk in body_of(response):
            checksum.update(chunk)
            file.write(chunk)
            if file.tell() > pointer.size:
                break
    if checksum.hexdigest() != pointer.oid:
        raise HookError("what the server sent does not have the pointer's sha256")


def fetch_files(url: str, folder: Path, login: Login, retrier: Retrier) -> dict[str, list[Path]]:
    """Return the files that could not be fetched, by the cause."""
    pointers, missing = pointers_in(folder), defaultdict(list)

    def fetch(pointer: Pointer) -> None:
        first, *others = pointers[pointer]

        def attempt() -> None:
            # A link is good for a limited time, so one that has waited or failed is asked for anew.
            if answer := answers.pop(pointer.oid, None):
                try:
                    return receive(pointer, answer, login, first)
                except HookError:
                    if "error" in answer:
                        raise
            receive(pointer, ask(endpoint, [pointer], login).get(pointer.oid, {}), login, first)

        try:
            retrier.retrying("checkout", str(first), attempt)
        except HookError as error:
            missing[str(error)].extend(pointers[pointer])
            return
        for other in others:
            shutil.copyfile(first, other)

    waiting = list(pointers)
    while waiting:
        try:
            endpoint = endpoint_of(url, folder)
            question = functools.partial(ask, endpoint, waiting[:BATCH_SIZE], login)
            answers = retrier.retrying("checkout", endpoint, question)
        except HookError as error:
            missing[str(error)].extend(path for pointer in waiting for path in pointers[pointer])
            break
        in_parallel(fetch, waiting[:BATCH_SIZE], PARALLEL_FILES, retrier.cancelled)
        del waiting[:BATCH_SIZE]
    return {cause: sorted(paths) for cause, paths in missing.items()}
