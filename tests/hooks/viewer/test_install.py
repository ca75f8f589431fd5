"""The viewer's start on an image that has only Python, with the real pip and a package that stands for TensorBoard."""

import hashlib
import os
import subprocess
import sys
import zipfile

from tools.paths import ROOT

MAIN = "import os, sys; print(sys.argv[1:], os.environ['PYTHONPATH'].split(':')[0])"


def test_it_installs_only_the_locked_files_and_only_once_and_says_what_to_set(tmp_path):
    wheel = tmp_path / "tensorboard-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tensorboard/__init__.py", "")
        archive.writestr("tensorboard/main.py", MAIN)
        archive.writestr("tensorboard-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tensorboard\nVersion: 1\n")
        archive.writestr("tensorboard-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tensorboard-1.dist-info/RECORD", "")
    env = {**os.environ, "TMPDIR": str(tmp_path), "PYTHONPATH": "/plugin"}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}

    def start(content):
        (tmp_path / "lock").write_text(f"tensorboard==1 --hash=sha256:{hashlib.sha256(content).hexdigest()}")
        command = [sys.executable, ROOT / "hooks", "viewer.install", f"--lock={tmp_path}/lock", "--", "--lock=a b"]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        return result.returncode, result.stdout + result.stderr

    code, output = start(b"another file")
    assert (code, "`env` takes PIP_INDEX_URL" in output, "HASHES" in output) == (3, True, True), output
    code, output = start(wheel.read_bytes())
    assert (code, output.splitlines()[-1]) == (0, "['--lock=a b'] /plugin"), output
    wheel.unlink()
    assert start(b"") == (0, "['--lock=a b'] /plugin\n")
