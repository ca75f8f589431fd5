"""Words for how a process ended."""

import signal

from hooks.training import memory

OUT_OF_MEMORY = "having run out of memory"


def out_of_memory() -> str:
    if limit := memory.limit():
        return f"{OUT_OF_MEMORY} at resources.limits.memory ({limit // 2**20}Mi)"
    return f"{OUT_OF_MEMORY} on its node, where resources.requests.memory reserves too little"


def describe(code: int) -> str:
    """A shell and Kubernetes both report a signal as 128 more than its number."""
    names = {128 + number: number.name for number in signal.Signals}
    return f"exited with code {code}" + (f" ({names[code]})" if code in names else "")
