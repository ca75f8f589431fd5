import json

import pytest

from hooks.training.summary import Summary
from tests.hooks.plans import plan


@pytest.fixture
def summary(tmp_path):
    return lambda launch="first", **changes: Summary(plan(**changes), launch, tmp_path, tmp_path / "metrics.json")


def test_restarts_and_resizes_add_up_across_leaders(summary, tmp_path):
    first = summary()
    first.start()
    first.count_failure()
    first.start()
    assert summary().count_failure() == 2
    resized = summary("second", replicas={"worker": 3})
    resized.start()
    resized.end("succeeded", "")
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
    summary().end("failed", "worker-1 exited with code 1. Its last output:\ntoken=hush")
    assert json.loads((tmp_path / "summary.json").read_text())["reason"] == "worker-1 exited with code 1."
