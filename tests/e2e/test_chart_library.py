"""The chart library of files/page/ by itself, for what the profiles at hand do not make XProf ask of it."""

import random

import pytest
from playwright.sync_api import expect

from hooks.viewer.web import routes
from hooks.viewer.web.messages import Reply
from hooks.viewer.xprof.frontend import Frontend
from tests.hooks.viewer.servers import HOSTILE
from tools.browser import new_page
from tools.kube import wait_for
from tools.paths import CHARTS

pytestmark = pytest.mark.xdist_group("chart-library")

ORIGIN, INDEX = "http://127.0.0.1", "/data/plugin/profile/index.html"
LOADER = "https://www.gstatic.com/charts/loader.js"
GOOGLES = "window.google = {charts: {whose: 'Google'}}"
# What XProf's own page does.
PAGE = """<!doctype html><meta charset="utf-8"><head></head><div id="box" style="width: 800px"></div><script>
const loadBundle = () => (window.started = true);
loadChart('www.gstatic.com');
</script>"""
DRAW = """([kind, rows, options]) => {
  window.chart = new google.visualization[kind](box);
  chart.draw(google.visualization.arrayToDataTable(rows), options);
}"""


@pytest.fixture(scope="module")
def tab():
    frontend = Frontend(CHARTS / "xprofiler/files/page", capture=False)
    text = frontend.amend(routes.parse(INDEX, "", False), Reply(200, PAGE.encode())).text()
    with new_page() as page:
        page.route(f"{ORIGIN}/**", lambda route: route.fulfill(body=text, content_type="text/html"))
        yield page


def start(page):
    page.goto(ORIGIN + INDEX, wait_until="commit")
    page.wait_for_function("window.started")


@pytest.fixture
def page(tab):
    start(tab)
    return tab


def test_googles_library_is_used_if_it_is_prompt_and_does_not_replace_ours_if_it_is_late(tab):
    with tab.route(LOADER, lambda route: route.fulfill(body=GOOGLES, content_type="text/javascript")):
        tab.clock.install()
        tab.clock.pause_at(2**40)  # however busy this machine is, the answer is prompt
        start(tab)
        tab.clock.resume()
        assert tab.evaluate("google.charts.whose") == "Google"
    held = []
    with tab.route(LOADER, lambda route: held.append(route)):
        start(tab)
        wait_for("the request for the loader", lambda: tab.wait_for_timeout(1) or held)
        with tab.expect_request_finished():
            held[0].fulfill(body=GOOGLES, content_type="text/javascript")
        assert tab.evaluate("typeof google.visualization.DataTable") == "function"


@pytest.mark.parametrize("seed", range(3))
def test_a_table_sorts_numbers_by_value_over_all_its_pages_with_empty_cells_lowest(page, seed):
    values = [None, *random.Random(seed).sample(range(-50, 5000), 24)]
    page.evaluate(
        DRAW, ["Table", [["op", "us"], *([str(value), value] for value in values)], {"page": "enable", "pageSize": 5}]
    )
    rising, names = ["None", *map(str, sorted(values[1:]))], page.locator("td:first-child")
    for order in rising, rising[::-1]:
        page.get_by_role("button", name="us", exact=False).first.click()
        expect(names).to_have_text(order[:5])
        page.get_by_role("button", name="Next").click()
        expect(names).to_have_text(order[5:10])


def test_text_from_a_profile_stays_text_in_cells_links_legends_and_tooltips(page):
    cells = [
        HOSTILE,
        f'<a href="{ORIGIN}/?a=1&amp;b=2" target="_blank">{HOSTILE.replace("&", "&amp;")}</a>',
        '<a href="javascript:alert(1)" target="_blank">x</a>',
        "<div class='source-info-cell' title='stack'>train.py:3<script></div>",
    ]
    page.evaluate(DRAW, ["Table", [[HOSTILE], *([cell] for cell in cells)], {"allowHtml": True}])
    expect(page.locator("th, td")).to_have_text([HOSTILE, HOSTILE, HOSTILE, "x", "train.py:3<script>"])
    assert [link.get_attribute("href") for link in page.locator("#box a").all()] == [f"{ORIGIN}/?a=1&b=2", None]
    for kind in "PieChart", "ColumnChart":
        page.evaluate(DRAW, [kind, [["op", HOSTILE], [HOSTILE, 1]], {"title": HOSTILE}])
        page.locator(".mark").hover()
        for part in ".plain-tip", ".plain-legend", "strong":
            expect(page.locator(part)).to_contain_text(HOSTILE)
        expect(page.locator("#box img")).to_have_count(0)


@pytest.mark.parametrize(("kind", "length"), [("ColumnChart", "height"), ("BarChart", "width")])
def test_bars_are_as_long_as_their_values_and_tell_which_one_is_pointed_at(page, kind, length):
    page.evaluate(DRAW, [kind, [["core", "a", "b"], ["0", 1, 2], ["1", 4, 3]], {"isStacked": True, "height": 300}])
    sizes = [mark.bounding_box()[length] for mark in page.locator(".mark").all()]
    assert [size / sizes[0] for size in sizes] == pytest.approx([1, 4, 2, 3], rel=0.01)
    page.evaluate("google.visualization.events.addListener(chart, 'onmouseover', (place) => (window.pointed = place))")
    page.locator(".mark").last.hover()
    assert page.evaluate("pointed") == {"row": 1, "column": 2}


def test_a_drag_zooms_a_timeline_and_a_right_click_shows_all_again(page):
    page.evaluate(DRAW, ["AreaChart", [["ms", "GiB"], [0, 1], [1000, 2]], {"explorer": {}, "height": 300}])
    area, last_tick = page.locator("rect[fill=transparent]"), page.get_by_text("1,000", exact=True)
    area.drag_to(area, source_position={"x": 10, "y": 50}, target_position={"x": 200, "y": 50})
    expect(page.get_by_text("300", exact=True)).to_be_visible()
    expect(last_tick).to_have_count(0)
    area.click(button="right")
    expect(last_tick).to_be_visible()


def test_numbers_are_formatted_as_xprof_asks(page):
    formats = [{"pattern": "##.#%"}, {"pattern": "###.###'%'"}, {"pattern": "###.####ms"}, {"fractionDigits": 0}, {}]
    script = "(formats) => formats.map((each) => new google.visualization.NumberFormat(each).formatValue(1234.56789))"
    assert page.evaluate(script, formats) == ["123,456.8%", "1,234.568%", "1,234.5679ms", "1,235", "1,234.57"]
