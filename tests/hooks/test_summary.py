import json

import pytest

from hooks.training import summary as module
from hooks.training import verdicts
from hooks.training.summary import Summary
from tests.hooks.plans import plan
from tools.kube import wait_for


@pytest.fixture
def summary(tmp_path):
    return lambda launch="first", **changes: Summary(plan(**changes), launch, tmp_path, tmp_path / "metrics.json")


def test_restarts_and_resizes_add_up_across_leaders(summary, tmp_path):
    first = summary()
    first.start({"worker": 2})
    first.ledger.used = 1
    first.start({"worker": 2})
    assert summary().ledger.used == 1
    resized = summary("second", replicas={"worker": 3})
    resized.start({"worker": 3})
    resized.end(verdicts.SUCCEEDED)
    saved = json.loads((tmp_path / "summary.json").read_text())
    assert (saved["format_version"], saved["restarts"], saved["failures"]) == (1, 1, 0)
    assert [(resize["from"], resize["to"]) for resize in saved["resizes"]] == [({"worker": 2}, {"worker": 3})]


@pytest.mark.parametrize("text", ['{"format_version": 1, "outcome": "succeeded"}', '{"format_version": 2}', "{torn"])
def test_a_finished_or_unknown_summary_is_put_aside_whole_with_its_metrics(summary, tmp_path, text):
    (tmp_path / "summary.json").write_text(text)
    (tmp_path / "metrics.json").write_text('{"loss": 0}')
    assert "loss is not a number" in summary(bounds={"loss": {"max": 1}}).missed_bounds()
    assert [path.read_text() for path in tmp_path.glob("summary-*.json")] == [text]
    assert [path.read_text() for path in tmp_path.glob("metrics-*.json")] == ['{"loss": 0}']


@pytest.mark.parametrize(
    ("text", "passes"),
    [('{"loss": 0}', True), ('\ufeff{"loss": 1.0}\r\n', True)]
    + [(f'{{"loss": {value}}}', False) for value in ("1.01", "-1", "NaN", "-Infinity", "true", '"0.5"')]
    + [("[]", False), ("{", False)],
)
def test_only_a_number_within_its_bounds_passes(summary, tmp_path, text, passes):
    run = summary(bounds={"loss": {"min": 0, "max": 1}})
    (tmp_path / "metrics.json").write_text(text)
    assert (run.missed_bounds() == "") == passes


def test_the_programs_output_stays_out_of_the_summary(summary, tmp_path):
    summary().end(verdicts.failed("worker-1 exited with code 1.", "token=hush"))
    assert "hush" not in (tmp_path / "summary.json").read_text()
    assert json.loads((tmp_path / "summary.json").read_text())["reason"] == "worker-1 exited with code 1."


def test_a_living_leader_keeps_moving_the_time_after_which_its_summary_is_stale(summary, tmp_path, monkeypatch):
    def stale_after():
        return json.loads((tmp_path / "summary.json").read_text())["stale_after"]

    run = summary()
    run.start({"worker": 2})
    first = stale_after()
    assert module.now() < first <= module.now(120)
    monkeypatch.setattr(module, "REFRESH_SECONDS", 0)
    wait_for("a later time", lambda: run.refresh() or stale_after() > first, 60)
    run.end(verdicts.SUCCEEDED)
    assert stale_after() is None


def test_a_summary_of_charts_1_0_1_is_carried_on(summary, tmp_path):
    resizes = [{"at": "2026-01-02T00:00:00+00:00", "from": {"worker": 1}, "to": {"worker": 2}}]
    kept = {"format_version": 1, "started_at": "2026-01-01T00:00:00+00:00", "resizes": resizes}
    kept |= {"cluster": {"worker": 2}, "peak_memory_bytes": 7}
    old = {"outcome": "stopped", "restarts": 3, "failures": 2, "launch": "old", "tasks": {"worker-0": {"setup": []}}}
    (tmp_path / "summary.json").write_text(json.dumps(kept | old))
    summary().start({"worker": 2})
    carried = json.loads((tmp_path / "summary.json").read_text())
    assert kept.items() <= carried.items()
    assert (carried["restarts"], carried["failures"]) == (4, 0)
