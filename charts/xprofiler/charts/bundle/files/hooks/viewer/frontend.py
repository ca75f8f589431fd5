"""Put the chart's own scripts, from files/page/, into XProf's pages. docs/tools.md says what they do."""

from __future__ import annotations

import re
from pathlib import Path

from hooks.viewer.routes import PLUGIN, Route
from hooks.viewer.web import Reply

# In the order in which they run.
FOR_THE_PAGE = ("page.css",)


class Frontend:
    def __init__(self, assets: Path, capture: bool) -> None:
        self.assets, self.capture = assets, capture

    def amends(self, route: Route) -> bool:
        """Only these answers need to be read whole."""
        is_graph = route.query.get("tag") == "graph_viewer" and route.query.get("format") == "html"
        return is_graph or route.endpoint in ("index.html", "config") or f"{route.path}/" == PLUGIN

    def amend(self, route: Route, reply: Reply) -> Reply:
        if reply.status != 200 or not reply.headers.get("content-type", "").startswith("text/html"):
            return reply
        text = re.sub("(?=</head>)", lambda _: self.inline(FOR_THE_PAGE), reply.text(), count=1)
        headers = {name: value for name, value in reply.headers.items() if name != "content-encoding"}
        return Reply(200, text.encode(), headers)

    def inline(self, names: tuple[str, ...]) -> str:
        return "".join(f"<style>{(self.assets / name).read_text('utf-8')}</style>" for name in names)
