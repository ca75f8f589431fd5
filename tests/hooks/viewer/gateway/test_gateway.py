"""The chart's own nginx configuration and sidecar, before a scripted TensorBoard that a test can hold still.

tests/e2e/test_gateway.py does the same before the real one.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import requests
import yaml

from hooks.viewer.dispatch import Dispatcher
from hooks.viewer.gateway.metrics import Metrics
from hooks.viewer.gateway.prewarm import Prewarmer
from hooks.viewer.report_page.verdict_client import VerdictClient
from hooks.viewer.scheduling.memory import IDLE_BYTES, conversion_bytes
from hooks.viewer.storage.sessions import folder_of
from hooks.viewer.xprof.converter import KEPT_SESSIONS
from tests.hooks.viewer.servers import serving_sidecar, verdict_server, write_note
from tools.helm import Helm
from tools.kube import wait_for
from tools.made_runs import write, write_run
from tools.paths import BIN
from tools.profiles import profile, write_session
from tools.standins.web import Reply, serving

PROFILE = profile()
PLUGIN = "/team/data/plugin/profile"
LOGIN = ("ada", "correct horse")


@dataclass
class TensorBoard:
    """Answers with the files that it finds in the tree."""

    tree: Path
    asked: list = field(default_factory=list)
    running: set = field(default_factory=set)
    script: list = field(default_factory=list)  # what to do with the next conversions
    go: threading.Event = field(default_factory=threading.Event)

    def __call__(self, request):
        self.asked.append(request)
        endpoint, run = request.path.rpartition("/")[2], request.query.get("run")
        if not run or "profile" not in request.path:
            return Reply.json({"request": len(self.asked), "body": request.body.decode()})
        files = {path.name.split(".")[0]: path.stat().st_size for path in (self.tree / folder_of(run)).glob("*.pb")}
        if endpoint == "hosts":
            return Reply.json([{"hostname": host} for host in sorted(files)])
        if endpoint == "run_tools":
            return Reply.json([] if "garbled" in files else ["overview_page", "trace_viewer@"])
        self.running.add(run)
        self.go.wait()
        self.running.discard(run)
        return self.script.pop(0)() if self.script else Reply.json(files)

    def conversions(self):
        return [request.query["run"] for request in self.asked if request.path.endswith("/data")]


@contextlib.contextmanager
def viewer_pod(logdir, tree, verdict_flag):
    tensorboard = TensorBoard(tree)
    tensorboard.go.set()
    with serving(tensorboard) as address:
        memory = IDLE_BYTES + 2 * conversion_bytes(len(PROFILE))
        flags = [f"--logdir={logdir}", f"--tree={tree}", f"--memory-limit={memory}", verdict_flag]
        with serving_sidecar(*flags, f"--viewer-port={address.split(':')[1]}") as server:
            server.tensorboard = tensorboard
            try:
                yield server
            finally:
                tensorboard.go.set()


@pytest.fixture(scope="module")
def verdict_flag():
    with verdict_server() as flag:
        yield flag


@pytest.fixture(scope="module")
def configuration():
    values = {"logdir": "pvc://logs", "pathPrefix": "team/", "auth": {"secretName": "people"}}
    text = Helm().template("xprofiler", "xprofiler", values, flags=["--show-only=templates/gateway/configmap.yaml"])
    return yaml.safe_load(text)["data"]["nginx.conf"]


class Gateway:
    def __init__(self, logdir, pods, port, warm_port, reports, restart):
        self.restart = restart
        self.logdir, self.pods, self.warm_port, self.reports = logdir, pods, warm_port, reports
        self.url = f"http://127.0.0.1:{port}"
        self.viewers, self.warmer = [pod.tensorboard for pod in pods[:2]], pods[2].tensorboard

    def get(self, target, auth=LOGIN, **options):
        return requests.get(self.url + target, auth=auth, timeout=60, allow_redirects=False, **options)

    def page(self, run, tag="overview_page", host="ALL_HOSTS", **options):
        return self.get(f"{PLUGIN}/data", params={"run": run, "tag": tag, "host": host}, **options)

    def runs(self):
        return self.get(f"{PLUGIN}/runs").json()

    def conversions(self):
        return [run for viewer in self.viewers for run in viewer.conversions()]

    def running(self):
        return [run for viewer in self.viewers for run in list(viewer.running)]

    @contextlib.contextmanager
    def held(self):
        """Conversions do not end within the block. Yields a pool to make requests in."""
        with ThreadPoolExecutor(8) as pool:
            for viewer in self.viewers:
                viewer.go.clear()
            try:
                yield pool
            finally:
                for viewer in self.viewers:
                    viewer.go.set()

    def script(self, *steps):
        self.viewers[0].script = self.viewers[1].script = list(steps)


@pytest.fixture
def gateway(configuration, verdict_flag, tmp_path, monkeypatch):
    monkeypatch.setattr("hooks.viewer.storage.catalog.SCAN_SHARE", float("inf"))  # no rest between scans
    logdir = tmp_path / "logs"
    write_session(logdir, "a/1", w0=PROFILE)
    (tmp_path / "auth").write_text("{}:{{PLAIN}}{}\n".format(*LOGIN))
    with contextlib.ExitStack() as stack:
        pods = [stack.enter_context(viewer_pod(logdir, tmp_path / f"tree{index}", verdict_flag)) for index in range(3)]
        reports = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        reports.bind(("127.0.0.1", 0))
        # nginx inherits its listening sockets, so no other test can take their ports.
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        port, warm_port = (listener.getsockname()[1] for listener in listeners)
        first, second, warmer = (f"server 127.0.0.1:{pod.server_port};" for pod in pods)
        text = configuration
        for pattern, replacement in {
            "/tmp/": f"{tmp_path}/",
            "/etc/auth/": f"{tmp_path}/",
            "/dev/stdout": f"{tmp_path}/access.log",
            "@RESOLVER@": "127.0.0.1",
            "worker_processes 2;": "master_process off; user root;",
            r"server xprofiler-viewers\..*": first + second,
            r"server xprofiler-viewer\..*": first,
            r"server xprofiler-warmer\..*": warmer,
            r"listen 8080;\s+listen .*": f"listen 127.0.0.1:{port};",
            ":8081": f":{warm_port}",
            ":9090": f":{reports.getsockname()[1]}",
        }.items():
            text, count = re.subn(pattern, replacement, text)
            assert count, pattern
        (tmp_path / "nginx.conf").write_text(text)
        for listener in listeners:
            listener.setblocking(False)
        descriptors = [listener.fileno() for listener in listeners]
        command = [BIN / "nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"]
        environment = {"NGINX": "".join(f"{descriptor};" for descriptor in descriptors)}
        started = []

        def restart():
            for nginx in started:
                nginx.kill()
                nginx.wait()
            started[:] = [stack.enter_context(subprocess.Popen(command, env=environment, pass_fds=descriptors))]
            stack.callback(started[0].kill)

        restart()
        yield Gateway(logdir, pods, port, warm_port, reports, restart)


def age(folder, seconds):
    for path in folder.iterdir():
        os.utime(path, (path.stat().st_mtime - seconds,) * 2)


def test_a_repeat_comes_from_the_cache_and_a_browser_keeps_its_own_copy(gateway):
    first, second = gateway.page("a/1"), gateway.page("a/1")
    assert (first.headers["X-Cache"], second.headers["X-Cache"]) == ("MISS", "HIT")
    assert first.content == second.content
    assert second.headers["Cache-Control"] == "private, no-cache"
    assert gateway.page("a/1", headers={"If-None-Match": second.headers["ETag"]}).status_code == 304
    assert gateway.conversions() == ["a/1"]


def test_static_files_are_cached_and_scalars_are_not(gateway):
    bundles = [gateway.get(f"{PLUGIN}/bundle.js") for _ in range(2)]
    assert [bundle.headers["X-Cache"] for bundle in bundles] == ["MISS", "HIT"]
    assert bundles[0].json() == bundles[1].json()
    assert bundles[1].headers["Cache-Control"] == "private, max-age=600"
    for _ in range(2):
        assert "X-Cache" not in gateway.get("/team/data/plugin/scalars/scalars?run=a&tag=loss").headers
    posted = requests.post(f"{gateway.url}/team/data/plugin/timeseries/timeSeries", "x=1", auth=LOGIN, timeout=60)
    assert posted.json()["body"] == "x=1"


def test_eight_people_on_one_cold_page_cost_one_conversion(gateway, monkeypatch):
    arrivals, key_and_session = [], Dispatcher.key_and_session
    monkeypatch.setattr(Dispatcher, "key_and_session", lambda *given: arrivals.append(1) or key_and_session(*given))
    with gateway.held() as pool:
        pages = [pool.submit(gateway.page, "a/1") for _ in range(8)]
        wait_for("all to wait", lambda: len(arrivals) == 8 and gateway.running())
    assert [page.result().json() for page in pages] == [{"w0": len(PROFILE)}] * 8
    assert gateway.conversions() == ["a/1"]


def test_each_session_stays_on_one_viewer_and_moves_only_when_that_is_gone(gateway):
    runs = [f"b/{index}" for index in range(24)]
    for run in runs:
        write_session(gateway.logdir, run, w0=PROFILE)
        gateway.page(run)
        gateway.get(f"{PLUGIN}/data?tag=op_profile&run={run}")  # another spelling of the run
    first, second = (set(viewer.conversions()) for viewer in gateway.viewers)
    assert first and second and not first & second
    stop(gateway.pods[1:2])
    assert {gateway.page(run, "kernel_stats").status_code for run in runs} == {200}


def test_a_late_host_a_rewrite_and_a_new_session_show_at_the_next_click(gateway):
    etag = gateway.page("a/1").headers["ETag"]
    write_session(gateway.logdir, "a/1", w1=PROFILE)
    assert gateway.page("a/1", headers={"If-None-Match": etag}).json().keys() == {"w0", "w1"}
    write_session(gateway.logdir, "a/1", w1=profile(1))
    assert gateway.page("a/1").json()["w1"] == len(profile(1))
    write_session(gateway.logdir, "a/2")
    assert gateway.runs() == ["a/2", "a/1"]
    shutil.rmtree(gateway.logdir / folder_of("a/1"))
    assert gateway.page("a/1").status_code == 404


@pytest.mark.parametrize("query", ["run=a/1", "run=a/2&against=a/1"])
def test_a_report_is_cached_until_a_late_host_or_its_label_arrives(gateway, query):
    def report():
        reply = gateway.get(f"/team/report/?{query}")
        return reply.headers["X-Cache"], ">late<" in reply.text, "its label" in reply.text

    write_session(gateway.logdir, "a/2", w0=PROFILE)
    assert [report(), report()] == [("MISS", False, False), ("HIT", False, False)]
    folder = write_session(gateway.logdir, "a/1", late=PROFILE)
    assert report() == ("MISS", True, False)
    write_note(folder, "its label")
    assert [report(), report()] == [("MISS", True, True), ("HIT", True, True)]
    assert "X-Cache" not in gateway.get("/team/report/").headers


def test_the_runs_pages_are_never_cached_and_one_viewer_reads_for_them(gateway):
    targets = "runs", "runs?run=a", "runs?compare=a", "log.txt?run=a&task=worker-0"
    for step in 111, 222:
        write(write_run(gateway.logdir / "a", step=step) / "task-logs/worker-0.log", f"{step} of 1,000")
        for pod in gateway.pods:
            pod.dispatcher.catalog.scan()
        for target in targets:
            reply = gateway.get(f"/team/report/{target}")
            assert f"{step} of 1,000" in reply.text and reply.headers["Cache-Control"] == "no-store", target
    assert len([pod for pod in gateway.pods if pod.dispatcher.runs.index.all]) == 1
    assert [gateway.get(f"/team/report/{target}", auth=None).status_code for target in targets] == [401] * 4


def test_a_cached_report_goes_into_the_past_tense_once_its_capture_is_old(gateway, monkeypatch):
    new = [gateway.get("/team/report/?run=a/1") for _ in range(2)][-1]
    monkeypatch.setattr("hooks.viewer.storage.sessions.OLD_SECONDS", -60)
    assert new.headers["X-Cache"] == "HIT" and gateway.get("/team/report/?run=a/1").text != new.text


def test_the_report_without_its_slash_is_redirected_also_once_the_page_is_cached(gateway):
    assert [gateway.get("/team/report/?run=a/1").headers["X-Cache"] for _ in range(2)] == ["MISS", "HIT"]
    assert gateway.get("/team/report?run=a/1").headers.get("Location") == "/team/report/?run=a/1"


def test_a_report_that_met_a_read_error_is_not_cached(gateway, monkeypatch):
    ask, fault = (
        VerdictClient.ask,
        {"unreadable": [{"file": "w9.xplane.pb", "fault": "not readable: Input/output error"}]},
    )
    monkeypatch.setattr(VerdictClient, "ask", lambda *verdicts, **question: ask(*verdicts, **question) | fault)
    assert "Input/output error" in gateway.get("/team/report/?run=a/1").text
    monkeypatch.setattr(VerdictClient, "ask", ask)
    assert "Input/output error" not in gateway.get("/team/report/?run=a/1").text


def test_an_answer_is_not_kept_if_the_files_changed_while_it_was_made(gateway):
    with gateway.held() as pool:
        page = pool.submit(gateway.page, "a/1")
        wait_for("the conversion", gateway.running)
        late = write_session(gateway.logdir, "a/1", w1=PROFILE) / "w1.xplane.pb"
    assert "ETag" not in page.result().headers
    late.unlink()
    assert gateway.page("a/1").headers["X-Cache"] == "MISS"


def test_errors_are_not_cached(gateway):
    gateway.script(lambda: Reply(500, b"out of disk"))
    assert [gateway.page("a/1").status_code for _ in range(2)] == [500, 200]


@pytest.mark.parametrize("auth", [None, ("ada", "wrong"), ("eve", LOGIN[1])])
def test_a_cached_page_still_needs_the_password(gateway, auth):
    etag = gateway.page("a/1").headers["ETag"]
    gateway.get(f"{PLUGIN}/bundle.js")
    assert gateway.page("a/1", auth=auth).status_code == 401
    assert gateway.page("a/1", auth=auth, headers={"If-None-Match": etag}).status_code == 401
    assert gateway.get(f"{PLUGIN}/bundle.js", auth=auth).status_code == 401
    for target in ("", "?run=a/1", "verdict.json?run=a/1"):
        assert [gateway.get(f"/team/report/{target}", auth=who).status_code for who in (LOGIN, auth)] == [200, 401]
    assert not any("Authorization" in request.headers for viewer in gateway.viewers for request in viewer.asked)


def test_only_the_health_check_is_open_and_it_needs_a_viewer(gateway):
    assert gateway.get("/team/healthz", auth=None).text == "ok\n"
    assert gateway.get(f"{PLUGIN}/%2e%2e%2f%2e%2e%2f%2e%2e%2fhealthz", auth=None).text == "ok\n"
    assert gateway.get("/_keeper/sessions").status_code == 404
    gateway.pods[0].dispatcher.viewer_port = 1
    assert gateway.get("/team/healthz", auth=None).status_code == 503


def test_the_root_leads_to_the_prefix(gateway):
    assert gateway.get("/?run=a").headers["Location"] == "/team/?run=a"
    assert gateway.get("/team/report?run=a").headers["Location"] == "/team/report/?run=a"


def test_a_refused_request_never_reaches_tensorboard(gateway):
    targets = "runs?session_path=/etc", "data?run=../a/1", "capture_profile?service_addr=127.0.0.1:1"
    assert [gateway.get(f"{PLUGIN}/{target}").status_code for target in targets] == [403, 400, 403]
    assert not any(viewer.asked for viewer in gateway.viewers)


@pytest.mark.parametrize(("content", "fault"), [(b"", "empty"), (PROFILE[:9999], "damaged or half-written")], ids=len)
def test_a_bad_file_is_named_and_kept_from_tensorboard_until_it_is_whole(gateway, content, fault):
    write_session(gateway.logdir, "a/2", w9=content)
    assert gateway.runs() == ["a/2", f"a/2 (!) w9.xplane.pb is {fault}", "a/1"]
    refused = gateway.page("a/2", "trace_viewer@", "w9")
    assert (refused.status_code, refused.text) == (422, f"a/2: w9.xplane.pb is {fault}.\n")
    assert not gateway.conversions()
    write_session(gateway.logdir, "a/2", w0=PROFILE)
    assert gateway.page("a/2").json().keys() == {"w0"}
    write_session(gateway.logdir, "a/2", w9=PROFILE)
    assert gateway.page("a/2").json().keys() == {"w0", "w9"}
    assert gateway.runs() == ["a/2", "a/1"]


def test_an_empty_list_of_tools_becomes_an_error_that_names_the_file(gateway):
    write_session(gateway.logdir, "a/2", garbled=PROFILE)
    response = gateway.get(f"{PLUGIN}/run_tools?run=a/2")
    assert response.status_code == 422
    assert "garbled.xplane.pb" in response.text


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_session_that_keeps_killing_the_viewer_is_set_aside(gateway):
    def die():
        raise SystemExit

    gateway.script(die, die, die)
    pages = [gateway.page("a/1") for _ in range(3)]
    assert [page.status_code for page in pages] == [500, 500, 422]
    assert "resources.limits.memory" in pages[2].text
    assert len(gateway.conversions()) == 2


def test_conversions_beyond_the_memory_wait_their_turn_and_probes_do_not(gateway):
    pod, runs = gateway.pods[0], [f"b/{index}" for index in range(8)]
    direct = f"http://127.0.0.1:{pod.server_port}"
    for run in runs:
        write_session(gateway.logdir, run, w0=PROFILE)
    with gateway.held() as pool:
        pages = [pool.submit(requests.get, f"{direct}{PLUGIN}/data?tag=overview_page&run={run}") for run in runs]
        wait_for("a queue", lambda: len(pod.dispatcher.converter.budget.queue) == 6 and len(gateway.running()) == 2)
        assert gateway.get("/team/healthz").ok
    assert all(page.result().ok for page in pages)


def test_the_working_files_of_old_sessions_are_dropped(gateway):
    pod = gateway.pods[0]
    for index in range(KEPT_SESSIONS + 5):
        write_session(gateway.logdir, f"b/{index}", w0=PROFILE)
        requests.get(f"http://127.0.0.1:{pod.server_port}{PLUGIN}/hosts?run=b/{index}", timeout=60)
    assert len(list(pod.tensorboard.tree.rglob("*.pb"))) == KEPT_SESSIONS


def test_prewarming_goes_newest_first_spares_the_viewers_and_fills_the_urls_of_both_pages(gateway):
    age(gateway.logdir / folder_of("a/1"), 400)
    for run, seconds, content in [("z/old", 300, PROFILE), ("a/new", 100, PROFILE), ("a/cut", 200, PROFILE[:999])]:
        age(write_session(gateway.logdir, run, w0=content), seconds)
    prewarmer = Prewarmer(gateway.warm_port, "/team", count=3)
    prewarmer.run(poll_seconds=0)
    assert gateway.warmer.conversions() == ["a/new", "a/new", "z/old", "z/old"]

    trace = "data?run=a%2Fnew&tag=trace_viewer%40&{}&replace_model=true&new_backend=false&resolution={}"
    for target in (
        "run_tools?run=a/new",
        "hosts?run=a/new&tag=overview_page",
        "data?run=a/new&tag=overview_page&host=w0",
        "hosts?run=a/new&tag=trace_viewer@",
        trace.format("hosts=w0", 4360),
        trace.format("host=w0&hosts=w0", 2900),
    ):
        assert gateway.get(f"{PLUGIN}/{target}").headers["X-Cache"] == "HIT", target
    for target in ("?run=a/new", "?run=a%2Fnew&from=chat", "verdict.json?run=a/new"):
        assert gateway.get(f"/team/report/{target}").headers["X-Cache"] == "HIT", target
    assert not any(viewer.asked for viewer in gateway.viewers)

    age(write_session(gateway.logdir, "a/new", w1=PROFILE), 50)
    assert prewarmer.warm_next()
    assert not prewarmer.warm_next()


def test_prewarming_gives_up_on_a_damaged_session_and_goes_on(gateway, caplog):
    caplog.set_level("WARNING", "hooks")
    age(gateway.logdir / folder_of("a/1"), 200)
    age(write_session(gateway.logdir, "a/2", garbled=PROFILE), 100)
    Prewarmer(gateway.warm_port, "/team", count=5).run(poll_seconds=0)
    assert gateway.warmer.conversions() == ["a/1", "a/1"]
    assert re.search("Cannot warm a/2.*garbled.xplane.pb", caplog.text)


def test_metrics_count_hits_misses_and_conversions(gateway):
    metrics = Metrics()
    gateway.reports.settimeout(60)
    for _ in range(3):
        gateway.page("a/1")
        metrics.count(gateway.reports.recv(1024))
    lines = metrics.text({}).splitlines()
    assert 'xprofiler_requests_total{source="people",cache="hit",status="2xx"} 2' in lines
    assert 'xprofiler_requests_total{source="people",cache="miss",status="2xx"} 1' in lines
    assert "xprofiler_conversion_seconds_count 1" in lines


def stop(pods):
    for pod in pods:
        pod.shutdown()
        pod.server_close()


def test_what_people_have_opened_is_served_while_no_viewer_answers_and_after_a_restart_of_nginx(gateway):
    start = ["/team/?run=a/1", "/team/data/plugins_listing", f"{PLUGIN}/runs", f"{PLUGIN}/bundle.js"]
    targets = [*start, f"{PLUGIN}/data?run=a/1&tag=overview_page", "/team/report/?run=a/1"]
    for target in targets:
        gateway.get(target)
    write_session(gateway.logdir, "a/1", w1=PROFILE)
    write_session(gateway.logdir, "a/2")
    newest = [(200, gateway.get(target).text) for target in targets]
    assert "a/2" in newest[2][1] and "w1" in newest[4][1]
    stop(gateway.pods)
    for _ in ("before", "after"):
        assert [(reply.status_code, reply.text) for reply in map(gateway.get, targets)] == newest
        assert {gateway.get(target, auth=None).status_code for target in targets} == {401}
        assert gateway.page("a/2").status_code == 502
        assert [gateway.get(f"/team/{probe}", auth=None).status_code for probe in ("healthz", "readyz")] == [502, 200]
        gateway.restart()


def test_a_restart_of_nginx_costs_no_conversion(gateway):
    gateway.page("a/1")
    assert gateway.get("/team/readyz").ok  # nginx keeps an answer after it has sent it, and before it gives the next
    gateway.restart()
    assert gateway.page("a/1").headers["X-Cache"] == "HIT"
    assert gateway.conversions() == ["a/1"]
