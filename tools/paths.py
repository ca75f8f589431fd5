"""Where things are in a checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHARTS = ROOT / "charts"
VALUES = ROOT / "values"
RELEASED = ROOT / "tools/released"
LOCAL = (ROOT / ".local").resolve()
BIN = LOCAL / "bin"
KUBECONFIG = LOCAL / "kubeconfig"
