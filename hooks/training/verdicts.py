"""The earlier names of hooks.run.endings."""

from hooks.run.endings import SUCCEEDED, failed
from hooks.run.endings import Ending as Verdict

__all__ = ["SUCCEEDED", "Verdict", "failed"]
