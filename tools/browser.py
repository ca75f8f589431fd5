"""Headless Chromium, for the e2e tests, the benchmarks and README's screenshot."""

import argparse
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Error, Page, sync_playwright

from tools.kube import wait_for

# Only loopback resolves: XProf's pages ask Google's servers for charts and fonts.
FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-quic",
]


@contextmanager
def new_page() -> Iterator[Page]:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        raise RuntimeError("no browser: install chromium, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser.new_page(viewport={"width": 1680, "height": 900})
        browser.close()


def host_step_time(page: Page, url: str) -> float:
    """Open an overview page, and return the part of a step's time that the host computes, in milliseconds."""

    def figure() -> re.Match[str] | None:
        page.wait_for_timeout(1)  # lets Playwright take in new frames
        try:
            text = " ".join(frame.evaluate("document.body?.innerText ?? ''") for frame in page.frames)
        except Error:  # XProf's frame was loading, or being replaced
            return None
        return re.search(r"Host Compute Time\s+\(.*?\)\s+([\d.]+) ms", text, re.DOTALL)

    page.goto(url, timeout=240_000)
    return float(wait_for("the step time on the overview page", figure)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description="Take a screenshot of a report page, or of an overview page.")
    parser.add_argument("url")
    parser.add_argument("png")
    options = parser.parse_args()
    with new_page() as page:
        if "/report/" in options.url:
            page.set_viewport_size({"width": 1120, "height": 668})
            page.goto(options.url, timeout=240_000)
        else:
            print(f"Host compute time: {host_step_time(page, options.url)} ms")
        page.screenshot(path=options.png, animations="disabled")


if __name__ == "__main__":
    main()
