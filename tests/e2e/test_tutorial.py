"""docs/tutorial.md works as it is written, and shows what it says."""

import os
import re
import subprocess

from tools.kube import wait_for
from tools.paths import BIN, KUBECONFIG, ROOT, VALUES

# Each block of commands, and the output that the page shows for it, if any.
STEPS = re.findall(
    r"```console\n(.*?)```\n(?:\n```text\n(.*?)```)?", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL
)
VARIES = r"\.\.\.|\d{4}-\S+ \S+|(?<=Step )\d+, at \S+|(?<=paused )[^,]+|[1-9]\d* steps(?= lost)|\d+%"
PREAMBLE = """
kubectl config set-context --current --namespace="$1"
helm() { if [ "$1" = install ]; then command helm "$@" --values="$IMAGES"; else command helm "$@"; fi; }
"""
NEXT = "(next block)"


def test_a_folder_is_trained_crashed_profiled_mended_copied_and_removed(namespace, tmp_path):
    (tmp_path / "charts").symlink_to(ROOT / "charts")
    (config := tmp_path / "kubeconfig").write_bytes(KUBECONFIG.read_bytes())
    env = os.environ | {"KUBECONFIG": str(config), "PATH": f"{BIN}:{os.environ['PATH']}"}
    env["IMAGES"] = str(VALUES / "local/tf-distributed.yaml")
    script = PREAMBLE + f"echo '{NEXT}'\n".join(commands for commands, _ in STEPS)
    command = ["timeout", "900", "bash", "-ec", script, "tutorial", namespace.name]
    result = subprocess.run(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=False)
    print(result.stdout)
    assert result.returncode == 0

    assert sum(bool(shown) for _, shown in STEPS) == 5
    for (_, shown), output in zip(STEPS, result.stdout.split(NEXT), strict=True):
        parts = re.split(VARIES, " ".join(shown.split()))
        assert re.search(".*".join(re.escape(part.strip()) for part in parts), " ".join(output.split())), shown
    wait_for("all to go", lambda: not namespace.kubectl("get", "all,pvc", "--output=name"))
