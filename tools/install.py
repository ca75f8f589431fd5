"""Install groups of pinned programs from tools/programs.toml under .local/, with no conda and no root."""

import argparse
import asyncio
import os
import shutil
import sys
import tomllib

import rattler

from tools.paths import BIN, LOCAL, ROOT


async def install(group: str, packages: list[str], commands: list[str]) -> None:
    prefix = LOCAL / "conda" / group
    stamp = prefix / "installed"
    if not stamp.exists() or stamp.read_text() != repr(packages):
        print(f"Installing {', '.join(packages)}", flush=True)
        cache = LOCAL / "cache" / "conda"
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        shutil.rmtree(prefix, ignore_errors=True)
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
        stamp.write_text(repr(packages))
    BIN.mkdir(exist_ok=True)
    for command in commands:
        link, _, target = command.partition("=")
        (BIN / link).unlink(missing_ok=True)
        (BIN / link).symlink_to(os.path.relpath(prefix / "bin" / (target or link), BIN))


def main() -> None:
    groups = tomllib.loads((ROOT / "tools" / "programs.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=list(groups))
    for group in parser.parse_args().groups:
        asyncio.run(install(group, **groups[group]))


if __name__ == "__main__":
    main()
    # rattler's worker threads can crash the interpreter while it shuts down.
    sys.stdout.flush()
    os._exit(0)
