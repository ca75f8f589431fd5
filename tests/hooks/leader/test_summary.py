"""The summary, through the leaders of a run and the charts that wrote it."""

import json
import socket
import time
import urllib.request

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.common.errors import HookError
from hooks.common.summary_file import read_summary
from hooks.leader.effects import RoundStarted, RunEnded
from hooks.leader.record import metrics
from hooks.leader.record.recorder import Recorder, now
from hooks.leader.record.store import Store
from hooks.run import endings
from hooks.run.brief import Stall
from tests.hooks.plans import plan
from tools.kube import wait_for

OLD = {"format_version": 1, "started_at": "2026-01-01T00:00:00+00:00", "cluster": {"worker": 2}, "restarts": 3}


@pytest.fixture
def lead(tmp_path):
    """Record the given effects as a new leader, and return the summary that it stores."""

    def lead(*effects, launch="first"):
        store = Store(tmp_path, tmp_path / "metrics.json")
        recorder = Recorder(plan(), launch, store.take_over(), time.time())
        for effect in effects:
            effect(recorder) if callable(effect) else recorder.record(effect)
        store.write(recorder.snapshot(), 0)
        return read_summary(tmp_path)

    return lead


def size(workers):
    return RoundStarted({"worker": workers})


def test_restarts_and_resizes_add_up_across_leaders(lead, tmp_path):
    lead(size(2), size(2), lambda recorder: setattr(recorder.counts, "used", 1))
    assert lead()["failures"] == 1
    saved = lead(size(3), RunEnded(endings.SUCCEEDED), launch="second")
    assert (saved["format_version"], saved["restarts"], saved["failures"]) == (1, 1, 0)
    assert [(resize["from"], resize["to"]) for resize in saved["resizes"]] == [({"worker": 2}, {"worker": 3})]
    assert json.loads((tmp_path / "summary.json").read_text()) == saved


def test_it_stays_small_however_often_the_run_is_resized(lead):
    saved = lead(*(size(2 + n % 2) for n in range(1001)))
    assert (len(saved["resizes"]), saved["earlier_resizes"]) == (100, 900)


@pytest.mark.parametrize("fields", [{"outcome": "succeeded"}, {"outcome": "running", "format_version": 2}])
def test_a_finished_or_unknown_summary_is_put_aside_whole_with_its_metrics(lead, tmp_path, fields):
    (tmp_path / "summary.json").write_text(json.dumps(OLD | fields))
    (tmp_path / "metrics.json").write_text('{"loss": 0}')
    assert (lead()["restarts"], lead()["metrics"]) == (0, {})
    assert [json.loads(path.read_text()) for path in tmp_path.glob("summary-*.json")] == [OLD | fields]
    assert [path.read_text() for path in tmp_path.glob("metrics-*.json")] == ['{"loss": 0}']


@pytest.mark.parametrize("own", ['{"accuracy": 1}', "[1]", "", "{torn", '{"format_version": 1}', "ours, added to"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_programs_own_summary_is_left_alone(lead, tmp_path, own, is_first):
    if own == "ours, added to":
        own = json.dumps(lead() | {"accuracy": 1})
    is_first or lead()
    (tmp_path / "summary.json").write_text(own)
    lead(size(2))
    assert lead(size(2), RunEnded(endings.SUCCEEDED))["restarts"] == 1
    assert lead(launch="second")["restarts"] == 0
    assert (tmp_path / "summary.json").read_text() == own


def test_a_summary_that_the_program_writes_as_it_ends_is_left_alone_too(cluster):
    cluster.start("wait_until('done'), pathlib.Path('summary.json').write_text('{}')")
    wait_for("the start in the summary", lambda: '"cluster": {' in cluster.text("summary.json"), 60)
    cluster.touch("done")
    assert cluster.codes() == [0, 0]
    assert (cluster.text("summary.json"), cluster.summary()["outcome"]) == ("{}", "succeeded")


def test_what_a_newer_chart_wrote_is_kept(lead, tmp_path):
    newer = lead(size(2))
    for part in (newer, newer["retries"], newer["timeline"]):
        part["novelty"] = [1]
    for name in ("summary.json", ".run/summary.json"):
        (tmp_path / name).write_text(json.dumps(newer))
    carried = lead(size(2))
    assert [part["novelty"] for part in (carried, carried["retries"], carried["timeline"])] == [[1]] * 3
    assert json.loads((tmp_path / "summary.json").read_text())["restarts"] == 1


@pytest.mark.parametrize(("ending", "stays"), [(endings.SUCCEEDED, False), (endings.failed("it has stalled"), True)])
def test_a_run_that_has_succeeded_shows_no_stall(lead, ending, stays):
    saved = lead(size(2), lambda recorder: setattr(recorder.summary, "stall", Stall("no step")), RunEnded(ending))
    assert bool(saved["stall"]) == stays


def test_the_programs_output_stays_out_of_the_summary(lead):
    saved = lead(RunEnded(endings.failed("worker-1 exited with code 1.", "token=hush")))
    assert "hush" not in json.dumps(saved)
    assert (saved["reason"], saved["stale_after"]) == ("worker-1 exited with code 1.", None)


def test_a_living_leader_says_when_its_summary_is_stale(lead):
    assert now() < lead(size(2))["stale_after"] <= now(120)


@pytest.mark.parametrize(
    ("text", "passes"),
    [('{"loss": 0}', True), ('\ufeff{"loss": 1.0}\r\n', True)]
    + [(f'{{"loss": {value}}}', False) for value in ("1.01", "-1", "NaN", "-Infinity", "1e999", "true", '"0.5"')]
    + [("[]", False), ("{", False)],
)
def test_only_a_number_within_its_bounds_passes(tmp_path, text, passes):
    (tmp_path / "metrics.json").write_text(text)
    assert (metrics.missed_bounds({"loss": {"min": 0, "max": 1}}, tmp_path / "metrics.json", 0) == "") == passes


@pytest.mark.parametrize(
    ("value", "limit"),
    [("[" * depth + "]" * depth, "20 levels") for depth in (20, 900, 100_000)] + [(f'"{"x" * 2**18}"', "256 KiB")],
    ids=["20", "900", "100000", "long"],
)
def test_metrics_past_a_limit_are_refused_by_its_name(tmp_path, value, limit):
    (tmp_path / "metrics.json").write_text(f'{{"a": {value}}}')
    with pytest.raises(HookError, match=limit):
        metrics.read_metrics(tmp_path / "metrics.json", 0)


@given(st.from_regex(r"\A(-?[1-9]\d{0,400}(\.\d)?(e-?\d{1,4})?|NaN|-?Infinity|.{0,9})\Z"))
def test_whatever_is_read_as_a_metric_is_strict_json(tmp_path_factory, number):
    (path := tmp_path_factory.getbasetemp() / "metrics.json").write_text(f'{{"a": {number}}}', errors="replace")
    try:
        json.dumps(metrics.read_metrics(path, 0), allow_nan=False)
    except HookError as error:
        assert str(path) in str(error)


def test_storage_that_hangs_stops_no_decision(cluster):
    cluster.configure(replicas={"worker": 1}, frozen_seconds=1)
    cluster.start("""
        if attempt == 1:
            os.mkdir("captures")
            os.mkfifo("captures/hangs.json")
        wait_until("never") if attempt == 4 else sys.exit(42)
    """)
    cluster.wait_for_start("worker-0", 4)
    pipe = cluster.folder / "captures/hangs.json"
    with pipe.open("w") as answer:  # which returns only once a write of the summary is waiting for it
        pipe.unlink()
        answer.write("{}")
    wait_for("the summary to catch up", lambda: cluster.summary().get("restarts") == 3, 60)


def test_a_scraper_gets_metrics_and_can_give_no_order(cluster):
    def scrape():
        with urllib.request.urlopen(f"http://127.0.0.1:{cluster.plan.metrics_port}/metrics") as reply:
            return reply.read()

    cluster.configure(replicas={"worker": 1})
    cluster.start("wait_until('done')")
    cluster.wait_for_start("worker-0")
    order = {"kind": "rules", "generation": "one", "rules": cluster.rules() | {"deadline_seconds": 0.001}}
    with socket.create_connection(("127.0.0.1", cluster.plan.metrics_port)) as connection:
        connection.sendall(json.dumps(order).encode() + b"\n\r\n\r\n")
        assert connection.makefile("rb").read().endswith(b"Content-Length: 0\r\n\r\n")
    wait_for("the run to show as running", lambda: b'tf_distributed_state{state="running"} 1' in scrape(), 60)
    cluster.touch("done")
    assert cluster.codes() == [0]


@pytest.mark.parametrize(
    ("notice", "cause"),
    [
        ({"suspend": True}, "the run was suspended"),
        ({"generation": "two"}, "an upgrade replaced the tasks"),
        ({"deadline_seconds": 0.001}, "worker-0's pod was deleted or evicted"),
    ],
)
def test_a_stop_is_told_by_its_cause_and_an_upgrade_that_fails_changes_nothing(cluster, notice, cause):
    cluster.configure(replicas={"worker": 1})
    cluster.start("wait_until('never')")
    cluster.wait_for_start("worker-0")
    cluster.announce(**notice)
    cluster.launchers["worker-0"].terminate()
    assert cluster.codes() == [143]
    summary = cluster.summary()
    assert (summary["outcome"], summary["reason"]) == ("stopped", cause)
    assert [event["cause"] for event in summary["events"]] == [cause]
