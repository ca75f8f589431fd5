"""Drop from hash-locked lists the wheels that no pod can install. A release, of at most 1 MiB, stores each hash."""

import argparse
import re
import subprocess
import sys
import tomllib
from pathlib import Path

FOR_A_POD = re.compile(r"(-any|linux\w*_(x86_64|aarch64))\.whl$")  # any Python, with glibc or musl
HASH = re.compile(r" \\\n +--hash=sha256:(\w+)")


def foreign_hashes(lock: Path) -> set[str]:
    """Only uv's other format says which file a hash belongs to."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--no-deps", "--universal", "--python-version=3.11"]
    text = subprocess.check_output([*command, "--format=pylock.toml", str(lock)], text=True)
    wheels = [wheel for package in tomllib.loads(text)["packages"] for wheel in package.get("wheels", [])]
    return {wheel["hashes"]["sha256"] for wheel in wheels if not FOR_A_POD.search(wheel["url"])}


def trim(lock: Path) -> None:
    foreign = foreign_hashes(lock)
    lock.write_text(HASH.sub(lambda found: "" if found[1] in foreign else found[0], lock.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locks", type=Path, nargs="+")
    for lock in parser.parse_args().locks:
        trim(lock)


if __name__ == "__main__":
    main()
