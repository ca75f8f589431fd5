"""The xprofiler chart against stock TensorBoard, on a real profile of over 50 MB."""

import shutil
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from tools.bench.viewer_sides import Chart, Side, Stock
from tools.browser import host_step_time, new_page
from tools.kube import Namespace, scratch_namespace
from tools.paths import LOCAL
from tools.profiles import new_claim, profile

STEPS = 2900  # of viewer_capture.py, at about 18 kB each
PAGES = {"overview": "data?tag=overview_page&host=host", "trace": "data?tag=trace_viewer@&host=host&resolution=8000"}
COLD = ["cold0", "cold1", "cold2"]
BURST = [f"burst{index}" for index in range(8)]
IDLE_SECONDS = 30

Row = tuple[str, str, str, str, str]


def page(name: str, session: str) -> str:
    return f"{PAGES[name]}&run={session}"


def large_profile(namespace: Namespace) -> Path:
    """Captured on the first run, and kept for the next."""
    kept = LOCAL / "cache" / f"viewer-bench-{STEPS}.xplane.pb"
    if not kept.exists():
        folder, program = new_claim(namespace, "capture"), Path(__file__).with_name("viewer_capture.py").read_text()
        container = {
            "name": "capture",
            "image": "localhost/trainer:dev",
            "command": ["python", "-c", program, "/logs", str(STEPS)],
            "volumeMounts": [{"name": "logs", "mountPath": "/logs"}],
        }
        volume = {"name": "logs", "persistentVolumeClaim": {"claimName": "capture"}}
        pod = {"restartPolicy": "Never", "containers": [container], "volumes": [volume]}
        job = {"backoffLimit": 0, "template": {"spec": pod}}
        namespace.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "capture"}, "spec": job})
        if namespace.job_outcome("capture", 900) != "Complete":
            sys.exit(namespace.logs("job/capture"))
        shutil.move(next(folder.rglob("*.xplane.pb")), kept)
    if kept.stat().st_size < 50e6:
        sys.exit(f"{kept} is under 50 MB: raise STEPS")
    return kept


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def faster(measure: str, stock: float, chart: float, target: str = "") -> Row:
    return (
        measure,
        duration(stock),
        duration(chart),
        f"{stock / chart:,.{0 if stock > 10 * chart else 1}f} x faster",
        target,
    )


def viewing(stock: Stock, chart: Chart) -> Iterator[Row]:
    """Both sides serve the same 20 views, turn and turn about: 6 cold pages, then 14 repeats of them."""
    sides = stock, chart
    cold: dict[tuple[Side, str], list[float]] = {(side, name): [] for side in sides for name in PAGES}
    repeat: dict[tuple[Side, str], list[float]] = {key: [] for key in cold}
    first_mib = {}
    views = [(name, session) for session in COLD for name in PAGES]
    for index, (name, session) in enumerate(islice(cycle(views), 20)):
        for side in sides:
            (cold if index < len(views) else repeat)[side, name].append(side.seconds(page(name, session)))
            if not index:
                first_mib[side] = side.usage(component="viewer").mib
    last_mib = {side: side.usage(component="viewer").mib for side in sides}

    for name in PAGES:
        warmed = chart.seconds(page(name, "warm"))
        yield faster(f"First click on a pre-warmed profile, {name}", median(cold[stock, name]), warmed, "50 x")
    for name in PAGES:
        yield faster(f"Repeat view, {name}", median(repeat[stock, name]), median(repeat[chart, name]), "100 x")
    for name in PAGES:
        theirs, ours = median(cold[stock, name]), median(cold[chart, name])
        yield f"Cold page, {name}", duration(theirs), duration(ours), f"{ours / theirs - 1:+.0%}", "at most +5%"
    memory = [f"{first_mib[side]:,.0f} to {last_mib[side]:,.0f} MiB" for side in sides]
    growth = f"{last_mib[chart] / first_mib[chart]:.2f} x"
    yield "Viewer memory, from 1 view to 20", memory[0], memory[1], growth, "at most 1.5 x"


def rendering(stock: Stock, chart: Chart) -> Row:
    def seconds(side: Side) -> float:
        with side.namespace.port_forward(f"service/{side.name}") as url, new_page() as tab:
            start = time.perf_counter()
            host_step_time(tab, f"{url}/?run=warm&tag=overview_page#profile")
            return time.perf_counter() - start

    return faster("First overview rendered in Chromium", seconds(stock), seconds(chart))


def crowd(stock: Stock, chart: Chart) -> Row:
    def cpu(side: Side, session: str, people: int) -> float:
        before = side.usage().cpu_seconds
        if not all(side.fetch(*[page("overview", session)] * people)):
            print(f"{side.name} failed some of {people} requests", file=sys.stderr)
        return side.usage().cpu_seconds - before

    for side in stock, chart:
        side.start(replicas=3)
    one, theirs, ours = cpu(chart, "alone", 1), cpu(stock, "crowd", 8), cpu(chart, "crowd", 8)
    result = f"{ours / one:.2f} x one conversion"
    return "8 people on one cold page, 3 replicas", f"{theirs:.0f} CPU-s", f"{ours:.0f} CPU-s", result, "at most 1.3 x"


def burst(stock: Stock, chart: Chart) -> Row:
    def outcome(side: Side) -> str:
        side.start(memory="4Gi")
        answered = sum(map(bool, side.fetch(*(page("overview", session) for session in BURST))))
        time.sleep(3)  # for the kubelet to report a death
        restarts = side.restarts()
        side.stop()
        return f"{answered} answered, {restarts} restarts"

    return "8 cold pages at once, in memory for two", outcome(stock), outcome(chart), "", "8 answered, 0 restarts"


def many_sessions(namespace: Namespace) -> Iterator[Row]:
    stocks = [Stock(namespace, f"stock-{count}") for count in (200, 2000)]
    charts = [Chart(namespace, f"chart-{count}") for count in (200, 2000)]
    sides, content = [*stocks, *charts], profile()
    for side in sides:
        count = int(side.name.partition("-")[2])
        (side.logdir / "profile").write_bytes(content)
        for index in range(count):
            folder = side.logdir / f"run{index // 10}/plugins/profile/{index:04}"
            folder.mkdir(parents=True)
            (folder / "host.xplane.pb").hardlink_to(side.logdir / "profile")
        side.start()
    for chart in charts:
        chart.wait_until_warm()

    def listing(side: Side) -> float:
        times = []
        for _ in range(3):
            time.sleep(2)  # so that the chart scans again, and does not repeat its last list
            times.append(side.seconds("runs"))
        return median(times)

    def idle() -> list[float]:
        before = [(side.usage().cpu_seconds, time.monotonic()) for side in sides]
        time.sleep(IDLE_SECONDS)
        pairs = zip(sides, before, strict=True)
        return [(side.usage().cpu_seconds - cpu) / (time.monotonic() - start) for side, (cpu, start) in pairs]

    for measure, unit, figures in ("Listing", "ms", list(map(listing, sides))), ("Idle CPU", "millicores", idle()):
        theirs, ours = (f"{few * 1000:,.0f} to {many * 1000:,.0f} {unit}" for few, many in (figures[:2], figures[2:]))
        yield f"{measure}, from 200 sessions to 2,000", theirs, ours, f"{figures[3] / figures[2]:.1f} x", "at most 10 x"


def rows(namespace: Namespace, large: Path) -> Iterator[Row]:
    stock, chart = Stock(namespace, "stock"), Chart(namespace, "chart")
    try:
        for side in stock, chart:
            for session in [*COLD, *BURST, "alone", "crowd", "warm"]:  # the last is the newest
                side.add(session, large)
            side.start()
        chart.wait_until_warm()
        yield from viewing(stock, chart)
        yield rendering(stock, chart)
        yield crowd(stock, chart)
        yield burst(stock, chart)
    finally:
        for side in stock, chart:
            shutil.rmtree(side.logdir / "plugins", ignore_errors=True)
    yield from many_sessions(namespace)


def main() -> None:
    with scratch_namespace("bench") as namespace:
        namespace.enforce("baseline")
        large = large_profile(namespace)
        print(f"The viewer, on a profile of {large.stat().st_size / 1e6:.0f} MB\n")
        print("| Measure | Stock | This chart | Result | Target |\n|---|---|---|---|---|")
        for row in rows(namespace, large):
            print(f"| {' | '.join(row)} |", flush=True)
