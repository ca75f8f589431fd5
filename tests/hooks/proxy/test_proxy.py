"""The register hook and the agent's wrapper, against stand-ins for Google on loopback."""

import dataclasses
import json
import random
import socket
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from hooks.common import service
from hooks.common.errors import HookError
from hooks.proxy import google, register, registration
from tests.hooks.namespace import MemoryNamespace
from tools.paths import CHARTS, ROOT
from tools.standins.metadata import ACCESS_TOKEN_PREFIX, Metadata
from tools.standins.proxy import Proxy
from tools.standins.web import Reply, serving

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
USABLE = {"https://a.example/": "https://a.example", **{url: url for url in ("https://a.example", "http://b:80/tun/m")}}
PROXIES = st.sampled_from([*USABLE, "", "a.example", "ftp://a.example", "https://a.example/$(id)", "https://a b"])
SAVED = {
    "proxy_url": r"https://[a-z0-9]{1,9}\.example(/[a-z0-9]{1,9}){0,2}",
    "backend_id": r"[a-f0-9]{1,40}",
    "hostname": r"[a-f0-9]{1,16}-dot-us\.example",
}


def use_metadata_server(monkeypatch, address):
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, address)
    monkeypatch.setattr("google.auth.compute_engine._metadata._GCE_METADATA_HOST", address)  # read at import


@pytest.fixture(autouse=True)
def world(monkeypatch, tmp_path):
    world = SimpleNamespace(proxy=Proxy(), metadata=Metadata(), cluster=MemoryNamespace(), viewer_status=200)
    with ExitStack() as stack:
        use_metadata_server(monkeypatch, stack.enter_context(serving(lambda request: world.metadata(request))))
        monkeypatch.setattr(google, "RETRIES", google.RETRIES.new(backoff_factor=0))
        world.address = stack.enter_context(serving(lambda request: world.proxy(request)))
        world.viewer = stack.enter_context(serving(lambda r: Reply(world.viewer_status, r.headers["Host"].encode())))

        def pod(release="one", region="us-central1", endpoint="request-endpoint"):
            """The registrar of a release's new pod."""
            if not world.cluster.get("services", release):
                world.cluster.add("services", release)
                world.cluster.add("configmaps", f"{release}-proxy", {registration.SAVED_BY_ANY_RELEASE: "true"})
            (tmp_path / release).mkdir(exist_ok=True)
            arguments = f"""--namespace=ml --service={release} --config-map={release}-proxy --region={region}
                --config-url=http://{world.address}/proxy-agent-config.json --endpoint={endpoint}
                --health-url=http://{world.viewer}/healthz"""
            options = register.parser().parse_args([*arguments.split(), f"--folder={tmp_path / release}"])
            return register.Registrar(world.cluster, options)

        def started(*arguments, **options):
            registrar = pod(*arguments, **options)
            registrar.reconcile()
            return registrar

        world.pod, world.started = pod, started
        world.url = lambda release="one": service.read_url(world.cluster, release)
        yield world


def failure(registrar):
    with pytest.raises(HookError) as error:
        registrar.reconcile()
    assert not registrar.agent_file.exists()
    assert not registrar.ready_file.exists()
    return str(error.value)


def test_the_url_is_published_only_when_the_viewer_answers(world):
    world.viewer_status = 502
    registrar = world.started()
    assert (world.url(), registrar.ready_file.exists()) == (None, False)
    world.viewer_status = 200
    registrar.reconcile()
    ((backend_id, backend),) = world.proxy.backends.items()
    assert (world.url(), registrar.ready_file.exists()) == (f"https://{backend.hostname}", True)
    assert registrar.agent_file.read_text() == f"http://{world.address}/us-central1/ {backend_id}\n"


def test_only_a_200_from_the_viewer_itself_counts_as_an_answer(world, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{world.viewer}")  # it would say 200 to anything
    monkeypatch.setenv("no_proxy", "")
    replies = {"/up?a=b": Reply(200), "/moved": Reply(302, headers={"Location": "/up?a=b"}), "/empty": Reply(204)}
    with serving(lambda request: replies[request.target]) as address, socket.socket() as closed:
        assert [service.answers(f"http://{address}{target}") for target in replies] == [True, False, False]
        closed.bind(("127.0.0.1", 0))
        assert not service.answers(f"http://127.0.0.1:{closed.getsockname()[1]}/up")


def test_a_new_pod_keeps_the_url(world):
    hostname = world.started().serving.hostname
    world.started()
    assert (world.url(), world.proxy.registrations) == (f"https://{hostname}", 1)


def test_a_saved_registration_of_format_1_stays_readable():
    saved = """{"version": 1, "owner": "ml/one-proxy", "config_url": "https://c.example/c.json", "region": "us",
        "endpoint": "request-endpoint", "proxy_url": "https://p.example/tun/m/1", "backend_id": "4f2a",
        "hostname": "4f2a-dot-us.example", "registered_at": "2025-01-01T00:00:00Z", "added_later": true}"""
    assert registration.loads(saved).hostname == "4f2a-dot-us.example"


def test_a_newer_format_is_refused_and_left_as_it_is(world):
    registrar, data = world.pod(), {registration.KEY: '{"version": 2}'}
    world.cluster.patch("configmaps", "one-proxy", {"data": data})
    assert "has format 2" in failure(registrar)
    assert world.cluster.get("configmaps", "one-proxy")["data"] == data


@pytest.mark.parametrize("when", ["while running", "at start"])
def test_a_revoked_id_is_replaced_and_the_annotation_follows(world, when):
    registrar = world.started()
    old = registrar.serving
    world.proxy.revoked = [old.backend_id]
    registrar = registrar if when == "while running" else world.pod()
    registrar.reconcile()
    assert registrar.store.load() == registrar.serving
    assert world.url() == f"https://{registrar.serving.hostname}" != f"https://{old.hostname}"
    assert registrar.agent_file.read_text().split()[1] == registrar.serving.backend_id


@pytest.mark.parametrize(("endpoint", "ids"), [("request-endpoint", 2), ("request-service-account-endpoint", 1)])
def test_on_another_node_only_an_id_that_is_tied_to_the_node_changes(world, endpoint, ids):
    world.started(endpoint=endpoint)
    world.metadata.machine = "node2"
    world.started(endpoint=endpoint)
    assert len(world.proxy.backends) == ids


def test_a_new_region_means_a_new_registration(world):
    world.started()
    world.started(region="europe-west4")
    assert "-dot-europe-west4." in world.url()


def test_an_outage_of_the_proxy_or_the_viewer_does_not_cost_the_url(world):
    registrar = world.started()
    url, world.proxy.down, world.viewer_status = world.url(), ["us-central1"], 502
    registrar.reconcile()
    world.proxy = lambda request: Reply(307, headers={"Location": "/"})
    registrar.reconcile()
    world.metadata = lambda request: Reply(404)
    registrar.google.identities.clear()
    registrar.reconcile()
    assert (world.url(), registrar.agent_file.exists(), registrar.ready_file.exists()) == (url, True, True)


def test_one_refusal_that_the_agents_own_call_does_not_share_keeps_the_id(world, monkeypatch):
    def refuse_the_first_call(request):
        if not request.path.endswith("agent/request"):
            return proxy(request)
        if not proxy.revoked:  # it will hold the next call
            monkeypatch.setattr(google, "TIMEOUT_SECONDS", 0.2)
        return Reply(401)

    registrar, proxy = world.started(), world.proxy
    saved = registrar.serving
    world.proxy = refuse_the_first_call
    assert not registrar.google.rejects(saved.proxy_url, saved.backend_id)
    proxy.revoked = [saved.backend_id]
    monkeypatch.setattr(google, "TIMEOUT_SECONDS", 15)
    assert registrar.google.rejects(saved.proxy_url, saved.backend_id)


def test_a_wiped_annotation_and_config_map_are_put_back(world):
    registrar = world.started()
    url = world.url()
    world.cluster.add("services", "one")
    world.cluster.add("configmaps", "one-proxy")
    registrar.reconcile()
    assert (world.url(), registrar.store.load()) == (url, registrar.serving)


def test_a_500_is_retried(world):
    world.proxy.next_replies = [(500, "oops")] * 2
    assert world.started().ready_file.exists()


def test_retries_end_and_the_message_holds_no_token(world, capsys):
    world.proxy.next_replies = [(500, "{headers}")] * 100
    registrar = world.pod()
    registrar.google.session.headers.clear()  # so that the tokens come early enough in the echo to be quoted
    message = failure(registrar)
    assert world.proxy.registrations == 4
    assert "failed to register this pod: 500" in message
    assert message.count("<token>") == 2
    said = message + "".join(capsys.readouterr())
    assert not any(start in said for start in (ACCESS_TOKEN_PREFIX, "eyJ"))


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "<html>Sign in</html>",
        "[]",
        '{"backendID": "a"}',
        '{"backendID": 7, "hostname": "a.example"}',
        '{"backendID": "a b; $(id)", "hostname": "a.example"}',
        '{"backendID": "a\\n", "hostname": "a.example"}',
        '{"backendID": "a", "hostname": "https://a.example/"}',
    ],
)
def test_a_malformed_reply_is_neither_saved_nor_published(world, reply):
    world.proxy.next_replies = [(200, reply)]
    registrar = world.pod()
    assert "sent no usable backendID and hostname" in failure(registrar)
    assert (registrar.store.load(), world.url()) == (None, None)


def test_a_refusal_names_the_account_and_the_fix(world):
    world.proxy.next_replies = [(403, "Forbidden")]
    message = failure(world.pod())
    assert world.metadata.account in message
    assert "proxy.hostNetwork=true" in message


def test_an_id_that_is_dead_on_arrival_is_not_published(world):
    world.proxy.fixed_id, world.proxy.revoked = "abc", ["abc"]
    assert "that it has just issued" in failure(world.pod())


@pytest.mark.parametrize(
    ("region", "down", "chosen"),
    [
        ("us-east1", [], "us-east1"),
        ("us-east5", [], "us-east1"),
        ("us-west1", [], "us"),
        ("us-east1", ["us-east1"], "us"),
    ],
)
def test_the_nearest_live_proxy_is_chosen(world, region, down, chosen):
    world.proxy.down = down
    assert world.started(region=region).serving.proxy_url == f"http://{world.address}/{chosen}"


def test_an_unknown_region_lists_the_known_ones(world):
    message = failure(world.pod(region="mars-north1"))
    assert "proxy.region: there is no proxy in or near mars-north1" in message
    assert "europe-west4" in message


def test_proxies_that_are_all_down_are_named(world):
    world.proxy.down = ["europe-west4"]
    assert f"Tried: http://{world.address}/europe-west4" in failure(world.pod(region="europe-west4"))


@pytest.mark.parametrize("reply", [Reply(404), Reply(200, b"<html>"), Reply.json({"other": 1})])
def test_a_wrong_config_url_is_named(world, reply):
    world.proxy = lambda request: reply
    assert failure(world.pod()).startswith("proxy.configUrl: ")


@pytest.mark.parametrize("neighbour", ["another cloud's server", "nothing"])
def test_off_google_cloud_the_error_says_so(world, monkeypatch, neighbour):
    google.Google().require_metadata_server()
    world.metadata = lambda request: Reply(200, b"latest")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if neighbour == "nothing":
            use_metadata_server(monkeypatch, f"127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(HookError, match="works only on Google Cloud"):
            google.Google().require_metadata_server()


def test_a_second_release_that_is_given_the_same_id_never_serves_under_it(world):
    world.proxy.fixed_id = "shared"
    first, second = world.started("one"), world.pod("two")
    assert "which ml/one-proxy already serves under" in failure(second)
    assert (second.store.load(), world.url("two")) == (None, None)
    first.reconcile()
    assert (first.serving.backend_id, world.proxy.registrations) == ("shared", 2)


def test_of_two_releases_that_saved_one_id_the_later_gives_way(world):
    first, second = world.started("one"), world.pod("two")
    clash = {**json.loads(first.serving.dumps()), "owner": "ml/two-proxy", "registered_at": "2999-01-01T00:00:00Z"}
    world.cluster.patch("configmaps", "two-proxy", {"data": {registration.KEY: json.dumps(clash)}})
    first.reconcile()
    second.reconcile()
    assert first.serving.backend_id == clash["backend_id"] != second.serving.backend_id


def test_a_copied_config_map_does_not_bring_its_id_along(world):
    first, second = world.started("one"), world.pod("two")
    world.cluster.patch("configmaps", "two-proxy", {"data": {registration.KEY: first.serving.dumps()}})
    second.reconcile()
    assert [world.url("one"), world.url("two")] == [f"https://{b.hostname}" for b in world.proxy.backends.values()]


def candidates(urls):
    return google.candidates({"agent-docker-containers": {"latest": {"proxy-urls": urls}}}, "us-east1")


@given(st.dictionaries(st.sampled_from(["us-east1", "us-east4", "us", "us-west1"]), st.lists(PROXIES, min_size=1)))
def test_a_list_of_proxies_gives_each_near_and_usable_one_once_and_the_nearest_first(urls):
    near = [url for region in ("us-east1", "us-east4", "us") for url in urls.get(region, [])]
    if near:
        assert candidates(urls) == list(dict.fromkeys(USABLE[url] for url in near if url in USABLE))
    else:
        with pytest.raises(HookError, match=r"^proxy\.region: there is no proxy in or near us-east1"):
            candidates(urls)


@given(JSON.filter(lambda value: not isinstance(value, str)), st.sampled_from(["us", "us-east1"]))
def test_a_list_of_proxies_that_holds_anything_but_text_is_named(value, region):
    with pytest.raises(HookError, match=r"^proxy\.configUrl: the file has no"):
        candidates({region: ["https://a.example", value]})


@given(
    JSON.filter(lambda value: not (isinstance(value, dict) and any(key.startswith("us") for key in value)))
    | st.fixed_dictionaries({"us": st.none() | st.integers()})
)
def test_any_other_json_in_place_of_the_list_gives_a_message(urls):
    with pytest.raises(HookError, match=r"^proxy\.(configUrl|region): "):
        candidates(urls)


@pytest.mark.parametrize("field", SAVED)
@given(data=st.data())
def test_a_saved_word_comes_back_as_it_was_and_anything_else_is_no_registration(field, data):
    def loaded(value):
        return registration.loads(json.dumps({**json.loads(good.dumps()), field: value}))

    good = registration.Registration("ml/a", "u", "us", "e", "https://p.example", "id", "h.example", "t")
    word = data.draw(st.from_regex(SAVED[field], fullmatch=True))
    assert loaded(word) == dataclasses.replace(good, **{field: word})
    cut = data.draw(st.integers(0, len(word)))
    spoilt = [word[:cut] + character + word[cut:] for character in " \t\n\0\"'`$;&|<>\\*é"]
    others = [*spoilt, "", f"-{word}", data.draw(JSON.filter(lambda value: not isinstance(value, str)))]
    assert [value for value in others if loaded(value) is not None] == []


def test_the_wrapper_restarts_the_agent_under_each_new_id_and_stops_with_it(world):
    registrar = world.pod()
    agent = [sys.executable, "-m", "tools.standins.agent", f"--host={world.viewer}"]
    command = ["bash", CHARTS / "xprofiler/files/agent.sh", registrar.agent_file, *agent]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as wrapper:
        try:
            for _ in range(2):
                registrar.reconcile()
                host = registrar.serving.hostname
                assert requests.get(f"http://{world.address}/", headers={"Host": host}, timeout=60).text == host
                world.proxy.revoked.append(registrar.serving.backend_id)
        finally:
            wrapper.terminate()
        wrapper.communicate(timeout=60)  # the pipe closes when the agent too has ended
    assert (wrapper.returncode, len(world.proxy.backends)) == (0, 2)


def test_a_reply_is_chunked_twice_as_by_googles_agent_and_arrives_whole(world):
    page, posts, proxy = random.Random(0).randbytes(100_000), [], world.proxy
    registrar = world.started()
    world.proxy = lambda request: (request.path.endswith("agent/response") and posts.append(request)) or proxy(request)
    url, backend = registrar.agent_file.read_text().split()
    with serving(lambda _: Reply(200, page)) as viewer:
        flags = f"--host={viewer}", f"--proxy={url}", f"--backend={backend}"
        with subprocess.Popen([sys.executable, "-m", "tools.standins.agent", *flags], cwd=ROOT) as agent:
            try:
                reply = requests.get(
                    f"http://{world.address}/", headers={"Host": registrar.serving.hostname}, timeout=60
                )
            finally:
                agent.kill()
    (post,) = posts
    assert (reply.content, post.headers["Transfer-Encoding"]) == (page, "chunked")
    assert b"Transfer-Encoding: chunked" in post.body.partition(b"\r\n\r\n")[0]


def test_the_wrapper_fails_when_the_agent_does(world):
    agent_file = world.started().agent_file
    command = ["bash", CHARTS / "xprofiler/files/agent.sh", agent_file, "false"]
    assert subprocess.run(command, timeout=60, check=False).returncode == 1
