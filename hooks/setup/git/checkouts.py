"""A whole checkout: a commit with its LFS files, and its submodules with theirs."""

from __future__ import annotations

import functools
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from dulwich.config import parse_submodules
from dulwich.objects import S_ISGITLINK
from dulwich.repo import Repo

from hooks.common.errors import HookError
from hooks.common.limits import Folder
from hooks.common.retry import Retrier, without_secrets
from hooks.setup.download.web import origin_of
from hooks.setup.git import lfs, repositories

OVER_SSH = re.compile(r"(?:git\+)?ssh://(?:[^@/]*@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/]*@)?([^:/]+):(?!//)/?(.+)")


def submodule_url(parent: str, given: str) -> str:
    """Resolve a relative URL as git does. Set-up has no SSH, so it asks the same host over HTTPS."""
    base = urlsplit(parent)
    if given.startswith(("./", "../")):
        return f"{base.scheme}://{base.netloc}{posixpath.normpath(posixpath.join(base.path or '/', given))}"
    if re.match("(https?|git)://", given):
        return given
    if not (match := OVER_SSH.fullmatch(given)):
        raise HookError(f"{without_secrets(given)!r} is not the URL of a git server")
    host, path = filter(None, match.groups())
    return f"{base.scheme}://{base.netloc}/{path}" if host.lower() == base.hostname else f"https://{host}/{path}"


def submodules_in(folder: Path) -> Iterator[tuple[str, str, str | None]]:
    """Each one's path, commit and URL, but for those that .gitmodules tells git to leave out."""
    config, urls, left_out = repositories.config_in(folder / ".gitmodules"), {}, set()
    for path, url, name in parse_submodules(config):
        urls[path.rstrip(b"/")] = os.fsdecode(url)
        if repositories.setting(config, (b"submodule", name), b"update") == "none":
            left_out.add(path.rstrip(b"/"))
    with Repo(str(folder)) as repository:
        entries = list(repository.open_index().iterobjects())
    for path, commit, mode in entries:
        if S_ISGITLINK(mode) and path not in left_out:
            yield os.fsdecode(path), commit.decode(), urls.get(path)


@dataclass
class Checkout:
    """`secret` is a folder with the credentials for `url`. They go to its scheme, host and port, and to no other."""

    url: str
    secret: str = ""
    retrier: Retrier = field(default_factory=Retrier)
    submodules: bool = True
    lfs: bool = True
    taken: Collection[Path] = ()  # folders that get a checkout of their own, in the place of any submodule

    def secret_for(self, url: str) -> str:
        return self.secret if origin_of(url) == origin_of(self.url) else ""

    def login_for(self, url: str) -> tuple[str, str] | None:
        found = repositories.credentials(self.secret_for(url))
        return (found["username"], found["password"]) if found else None

    def fetch(self, url: str, ref: str, folder: Path) -> str:
        attempt = functools.partial(repositories.check_out, url, ref, folder, self.secret_for(url))
        return self.retrier.retrying("checkout", f"{without_secrets(url)} {ref}", attempt)

    def complete(self, url: str, folder: Path) -> Iterator[str]:
        """Fetch what a commit only points to. Yield a sentence for each part that is still missing."""
        if self.lfs:
            for cause, paths in lfs.fetch_files(url, folder, self.login_for, self.retrier).items():
                names = ", ".join(map(str, paths[:10])) + (f" and {len(paths) - 10:,} more" if paths[10:] else "")
                yield f"LFS did not give {names}: {cause} (`lfs: false` leaves the pointers)"
        for path, commit, given in submodules_in(folder) if self.submodules else ():
            if folder / path in self.taken:
                continue
            try:
                if not given:
                    raise HookError(".gitmodules has no URL for it")
                if not Folder(folder).holds(folder / path):
                    raise HookError("it leaves its repository through a link")
                self.fetch(inner := submodule_url(url, given), commit, folder / path)
                yield from self.complete(inner, folder / path)
            except (HookError, ValueError) as error:
                source = f" ({without_secrets(given)})" if given else ""
                yield f"the submodule {folder / path}{source} is missing: {error} (`submodules: false` leaves all out)"

    def run(self, ref: str, folder: Path) -> str:
        """Return the commit's hash."""
        commit = self.fetch(self.url, ref, folder)
        if missing := list(self.complete(self.url, folder)):
            raise HookError("; ".join(missing))
        return commit
