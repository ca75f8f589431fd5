"""The runs' pages in Chromium, from a sidecar on this machine. test_train_capture_view.py has a real run's."""

import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from hooks.leader.record.timeline import iso
from hooks.viewer.storage import run_files
from tests.hooks.viewer.servers import HOSTILE, serving_sidecar
from tools.browser import new_page
from tools.made_runs import event_file, write, write_run, write_sweep

pytestmark = pytest.mark.xdist_group("runs-pages")

SCRIPT = "<script>alert(1)</script>"
NAME = SCRIPT + HOSTILE


@pytest.fixture(scope="module")
def browser():
    with new_page() as page:
        yield page.context.browser


@pytest.fixture
def logdir(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def report(logdir, tmp_path, monkeypatch):
    monkeypatch.setattr(run_files, "VOLUME_SECONDS", 0)
    with serving_sidecar(f"--logdir={logdir}", f"--tree={tmp_path}/tree") as pod:
        yield pod.report


@pytest.fixture
def page(browser, report):
    """Fails if a page breaks its own policy, runs a stranger's script, or asks for anything outside the report."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: request.url.startswith(report) or faults.append(request.url))
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    yield page
    page.close()
    assert faults == []


def time_passes(page):
    """Until the page has updated itself."""
    page.evaluate("() => { window.next = new Promise((done) => document.addEventListener('drawn', () => done())) }")
    page.clock.run_for(30_000)
    page.evaluate("window.next")


def write_curve(folder, scale=1):
    points = ((time.time() - 100 + step, step, scale / step) for step in range(1, 50))
    write(folder / "logs/events.out.tfevents.1", event_file(points))


def write_hostile_run(logdir):
    events = [{"at": iso(time.time() - 80), "kind": kind, "cause": SCRIPT} for kind in ("failure", SCRIPT)]
    verdicts = [{"session": SCRIPT, "label": SCRIPT, "cause": SCRIPT, "sentence": SCRIPT}]
    texts = {"reason": SCRIPT, "events": events, "verdicts": verdicts, "metrics": {SCRIPT: SCRIPT}}
    folder = write_run(logdir / NAME, f"--note={SCRIPT}", "x" * 300, **texts)
    write(folder / "task-logs/worker-0.log", f"</pre>{SCRIPT}\n")
    write_curve(folder)
    write_curve(write_run(logdir / "plain"), 2)


def test_from_the_first_page_to_a_log_what_a_run_has_stored_stays_text(page, report, logdir):
    def assert_is_text(count):
        time_passes(page)
        assert page.locator("main").inner_text().count(SCRIPT) == count
        assert page.locator("main :is(script, img, b)").count() == 0

    write_hostile_run(logdir)
    page.goto(report)
    with page.expect_navigation():
        page.get_by_role("link", name="See the runs").click()
    for box in "plain", NAME:
        page.get_by_label(f"Choose {box}").check()
    assert_is_text(2)
    page.get_by_role("button", name="Compare 2 runs").click()
    expect(page.locator(".chart path")).to_have_count(2)
    page.wait_for_load_state()
    assert_is_text(2)
    page.get_by_role("link", name=NAME).click()
    expect(page.locator("h1")).to_have_text(NAME)
    page.wait_for_load_state()
    assert_is_text(12)
    expect(page.locator(".mark.restart title")).to_contain_text(SCRIPT)
    page.get_by_role("link", name="as plain text").click()
    expect(page.locator("body")).to_have_text(f"</pre>{SCRIPT}")


def test_the_list_updates_itself_and_keeps_the_sort_the_choice_the_search_and_the_place(page, report, logdir):
    write_sweep(logdir, 60)
    write_run(logdir / "other", loss=99)
    page.goto(f"{report}runs")
    names = page.locator("tbody th")
    page.get_by_label("Choose sweep/trial-3", exact=True).check()
    for order in "ascending", "descending":
        page.get_by_role("link", name="Loss").click()
        expect(page.locator("th.loss")).to_have_attribute("aria-sort", order)
    expect(names.first).to_have_text("other")
    page.get_by_label("Find runs").fill("trial")
    expect(page.locator("#pages")).to_contain_text("of 60 runs")
    page.evaluate("scrollTo(0, 700)")
    in_view = page.locator("tbody tr").nth(20)
    name, place = in_view.locator("th").inner_text(), in_view.bounding_box()["y"]

    write_run(logdir / "sweep/trial-3", "--batch=64", loss=50, stale_after=iso(0))
    write_run(logdir / "sweep/trial-new", "--batch=64", loss=9)
    time_passes(page)
    assert names.all_inner_texts()[:2] == ["sweep/trial-3", "sweep/trial-new"]
    assert page.locator(f'[id="run {name}"]').bounding_box()["y"] == pytest.approx(place, abs=1)
    expect(page.get_by_label("Find runs")).to_be_focused()
    for _ in "updated", "loaded again":
        expect(page.locator("tr:has(:checked)")).to_contain_text("stale")
        expect(page.get_by_label("Find runs")).to_have_value("trial")
        page.reload()
    page.get_by_role("link", name="Next").click()
    expect(names).to_have_count(11)
    page.get_by_role("checkbox").first.check()
    expect(page.get_by_role("button", name="Compare 2 runs")).to_be_enabled()


def test_a_runs_page_waits_for_it_follows_its_log_and_holds_still_for_a_reader(page, report, logdir):
    def run_has(lines, **fields):
        events = [{"kind": "stop", "cause": f"number {number}"} for number in range(lines // 10)]
        write_run(logdir / "a", step=lines, events=events, **fields)
        for task in "worker-0", "worker-1":
            write(logdir / f"a/task-logs/{task}.log", "".join(f"{task} line {it}\n" for it in range(lines + 1)))
        time_passes(page)

    assert page.goto(f"{report}runs?run=a").status == 404
    run_has(100)
    page.get_by_text("2 more").click()
    page.get_by_role("link", name="worker-1", exact=True).click()
    log, below = page.locator("pre"), "(it) => it.scrollHeight - it.scrollTop - it.clientHeight"
    expect(log).to_contain_text("worker-1 line 100")
    run_has(150)
    assert "worker-1 line 150" in log.inner_text() and log.evaluate(below) < 4

    log.evaluate("(it) => { it.scrollTop = 99 }")
    run_has(300, stale_after=iso(0))
    expect(page.locator("#lead")).to_contain_text("300 of 1,000")
    expect(page.locator("#lead")).to_contain_text("Nothing has written this summary since")
    expect(page.get_by_text("number 0")).to_be_visible()
    assert "line 300" not in log.inner_text() and log.evaluate("(it) => it.scrollTop") == 99


def test_a_page_that_loses_the_viewer_says_so_and_recovers(page, report, logdir):
    write_run(logdir / "a")
    page.goto(f"{report}runs")
    page.context.set_offline(True)
    page.clock.run_for(5000)
    expect(page.get_by_role("status")).to_contain_text("The viewer does not answer")
    expect(page.get_by_role("link", name="a", exact=True)).to_be_visible()
    page.context.set_offline(False)
    time_passes(page)
    expect(page.locator("#lost")).to_be_hidden()


@pytest.mark.parametrize("width", [360, 1280])
def test_no_page_is_wider_than_the_window(page, report, logdir, width):
    write_hostile_run(logdir)
    page.set_viewport_size({"width": width, "height": 800})
    for query in {}, {"run": NAME}, {"compare": [NAME, "plain", "gone"]}:
        assert page.goto(f"{report}runs?{urlencode(query, doseq=True)}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= width, query
