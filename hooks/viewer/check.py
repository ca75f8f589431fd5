"""Check that the viewer offers its tools for the newest profile.

A status code proves little: XProf answers 200, with next to no tools, for a profile that it cannot convert.
"""

from __future__ import annotations

import argparse
import gzip
import json
import urllib.parse
import urllib.request
from typing import Any

from hooks.errors import HookError

ESSENTIAL_TOOLS = ("overview_page", "trace_viewer@")


def get(url: str) -> Any:
    try:
        with urllib.request.urlopen(url, timeout=300) as response:
            body = response.read()  # XProf compresses its answers, asked or not
            return json.loads(gzip.decompress(body) if response.headers["Content-Encoding"] == "gzip" else body)
    except (OSError, ValueError) as error:
        raise HookError(f"{url} did not answer as the profile plugin does: {error}") from None


def check(base_url: str) -> str:
    plugin = f"{base_url.rstrip('/')}/data/plugin/profile"
    runs = get(f"{plugin}/runs")
    if not runs:
        return "The profile plugin answers. There is no profile yet at <logdir>/**/plugins/profile/<session>/."
    newest = max(runs, key=lambda run: str(run).rpartition("/")[2])
    tools = get(f"{plugin}/run_tools?{urllib.parse.urlencode({'run': newest})}")
    if missing := [tool for tool in ESSENTIAL_TOOLS if tool not in tools]:
        raise HookError(f"{newest} lacks {', '.join(missing)}: its files are damaged, or its folder is not writable")
    return f"{newest} offers {', '.join(tools)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the viewer's address, with its path prefix")
    print(check(parser.parse_args().url))
