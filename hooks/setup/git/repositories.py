"""Check out one commit of a git repository. dulwich speaks git, so the image needs no git program."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import socket
from pathlib import Path
from typing import Any

from dulwich.client import HTTPUnauthorized, default_urllib3_manager, get_transport_and_path
from dulwich.config import ConfigFile
from dulwich.errors import GitProtocolError, NotGitRepository
from dulwich.index import build_index_from_tree
from dulwich.objectspec import AmbiguousShortId, parse_commit
from dulwich.repo import Repo

from hooks.common.errors import HookError
from hooks.common.retry import PassingError, UnreachableError, fault_in
from hooks.setup.download.sources import STALL_SECONDS


class NoSuchRefError(HookError):
    """The server answers, and does not have what was asked for."""


def config_in(path: Path) -> ConfigFile:
    """A file of a checkout in git's config format, such as .gitmodules."""
    if path.is_symlink() or not path.is_file():
        return ConfigFile()
    try:
        return ConfigFile.from_path(path, expand_includes=False)
    except ValueError:
        raise HookError(f"{path} is not in git's config format") from None


def setting(config: ConfigFile, section: tuple[bytes, ...], name: bytes) -> str | None:
    with contextlib.suppress(KeyError):
        return os.fsdecode(config.get(section, name))
    return None


def credentials(secret: str) -> dict[str, Any]:
    """A Secret of type kubernetes.io/basic-auth. Editors and `echo` add a newline that is no part of the token."""
    if not secret:
        return {}
    found = {key: path.read_text().strip() for key in ("username", "password") if (path := Path(secret, key)).exists()}
    if "password" not in found:
        raise HookError("its Secret has no key `password`")
    return {"username": "git", **found}


def fetch(repository: Repo, url: str, ref: str, secret: str) -> bytes:
    """Return what `ref` names, having fetched as little as the server allows."""
    # dulwich applies `timeout` only to git://.
    pool: Any = default_urllib3_manager(None, base_url=url, timeout=STALL_SECONDS)
    client, path = get_transport_and_path(
        url, quiet=True, timeout=STALL_SECONDS, pool_manager=pool, **credentials(secret)
    )
    refs: dict[Any, Any] = client.get_refs(path.encode()).refs
    names = (ref, f"refs/tags/{ref}", f"refs/heads/{ref}")
    wanted: Any = next((refs[name.encode()] for name in names if refs.get(name.encode())), None)
    if not wanted and not re.fullmatch("[0-9a-f]{7,40}", ref):
        raise NoSuchRefError(f"it has no branch or tag {ref!r}")
    wanted = wanted or ref.encode()
    if len(wanted) == 40:
        # Not every server hands out a commit that no branch ends at.
        with contextlib.suppress(GitProtocolError, ConnectionError):
            client.fetch(path, repository, lambda refs, depth=None: [wanted], depth=1)
    if len(wanted) < 40 or wanted not in repository.object_store:
        client.fetch(path, repository)
    return bytes(wanted)


def check_out(url: str, ref: str, folder: Path, secret: str = "") -> str:
    """Return the commit's hash."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with Repo.init(str(folder)) as repository:
            try:
                commit = parse_commit(repository, fetch(repository, url, ref, secret))
            except Exception:
                shutil.rmtree(folder / ".git")  # the next try must not build on half a fetch
                raise
            (folder / ".git" / "HEAD").write_bytes(commit.id + b"\n")
            build_index_from_tree(repository.path, repository.index_path(), repository.object_store, commit.tree)
    except (KeyError, AmbiguousShortId):
        raise NoSuchRefError(f"it has no branch, tag or single commit {ref!r}") from None
    except HTTPUnauthorized:
        raise HookError("access is denied. Give a secretName with `username` and `password` (a token)") from None
    except NotGitRepository:
        raise HookError("there is no git repository at that URL, or it is private") from None
    except GitProtocolError as error:
        raise fault_in(str(error), HookError)(str(error)) from None
    except (socket.gaierror, ConnectionRefusedError) as error:  # git:// has no library in between
        raise UnreachableError(str(error)) from None
    except (ConnectionError, socket.timeout) as error:
        raise PassingError(str(error)) from None
    return commit.id.decode()
