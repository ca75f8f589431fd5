"""What tfd says where no cluster is needed to know it."""

import io
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from hooks.cli.app import app
from hooks.cli.follow import Follower, Log
from hooks.cli.release import Tasks
from hooks.cli.standing import Standing
from hooks.cli.verbs.run import say_what_was_not_sent
from hooks.common.kube import now
from tools.paths import ROOT
from tools.ports import free_port

VERBS = ["run", "ls", "status", "logs", "why", "scale", "suspend", "resume", "get", "open", "delete"]


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_takes_a_name_a_namespace_and_a_context(verb):
    text = CliRunner().invoke(app, [verb, "--help"]).output
    assert all(option in text for option in ("--name ", "-n, --namespace", "--context"))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["suspend"], "Install Helm 3.18"),
        (["status"], "cannot reach the cluster of the context here"),
        (["ls", "--context=other"], "cannot use the kubeconfig"),
        (["run", "python3", "train.py", "-n", "team"], "-n comes after the command"),
        (["run", "--", "python3", "train.py", "-n", "4"], "Install Helm 3.18"),
    ],
)
def test_a_failure_is_one_plain_line(tmp_path, words, expected):
    config = {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "closed"}}],
        "clusters": [{"name": "closed", "cluster": {"server": f"http://127.0.0.1:{free_port()}"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    env = os.environ | {"KUBECONFIG": str(tmp_path / "config"), "PATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-m", "hooks.cli", *words], cwd=ROOT, env=env, capture_output=True)
    (line,) = result.stderr.decode().splitlines()
    assert (result.returncode, expected in line, line.isprintable()) == (1, True, True), line


def job(suspend=False, ending=None, **status):
    conditions = [{"type": ending, "status": "True"}] if ending else []
    return {
        "metadata": {"uid": "now", "labels": {}},
        "spec": {"suspend": suspend},
        "status": {"conditions": conditions, **status},
    }


@pytest.mark.parametrize(
    ("leading", "reported", "launch", "expected"),
    [
        (job(ready=1), "stalled", "now", "stalled"),
        (job(ready=1), "failed", "now", "failed"),
        (job(), "failed", "earlier", "pending"),
        (job(), "suspended", "now", "pending"),
        (job(ending="Complete"), "running", "now", "succeeded"),
        (job(ending="FailureTarget"), "unknown", "now", "failed"),
        (job(suspend=True, terminating=1), "running", "now", "running"),
        (job(suspend=True), "running", "now", "suspended"),
    ],
)
def test_a_status_that_stayed_behind_is_not_shown(leading, reported, launch, expected):
    data = {
        "key": "text",
        "text": reported,
        "status.json": json.dumps({"state": reported, "brief": {"launch": launch}, "written_at": now()}),
    }
    standing = Standing.of("train", Tasks({"worker": leading}), {"data": data})
    assert standing.state == standing.as_json()["state"] == expected
    assert expected in standing.text


def test_a_suspended_run_whose_reporter_died_with_its_node_is_not_running():
    status = {"state": "running", "written_at": "2026-01-01T00:00:00Z"}
    data = {"key": "text", "text": "running", "status.json": json.dumps(status)}
    assert (
        Standing.of("train", Tasks({"worker": job(suspend=True, terminating=1)}), {"data": data}).state == "suspended"
    )


@pytest.mark.parametrize(
    ("cause", "is_said"),
    [
        ("No such file: 'data/a.csv'", True),
        ("'/shared/x/data' is missing", True),
        ("the data is bad: 'dataset'", False),
    ],
)
def test_a_failure_over_a_file_that_was_not_sent_says_how_to_send_it(capsys, cause, is_said):
    say_what_was_not_sent(["data", "notes.txt"], cause)
    assert ("the line !data in .tfdignore" in capsys.readouterr().err) == is_said


def test_a_log_that_is_cut_goes_on_with_no_line_lost_or_repeated():
    lines = [b"2026-01-01T00:00:00.%09dZ %s\n" % pair for pair in [(1, b"a"), (2, b"b"), (2, b"b"), (3, b"c d")]]
    answers = iter([[lines[0], lines[1], lines[2][:33]], [b"".join(lines)[:-1]]])
    cluster = SimpleNamespace(open=lambda *_, **__: SimpleNamespace(stream=lambda _: next(answers)))
    log = Log(cluster, "pod", "tensorflow", output := io.BytesIO())
    log.copy(follow=True)
    log.copy()
    assert output.getvalue() == b"a\nb\nb\nc d\n"


def test_a_pod_that_an_edit_keeps_is_shown_without_the_old_programs_lines(capfdbinary):
    lines = [b"2026-01-01T00:00:00.%09dZ %s\n" % pair for pair in [(1, b"old"), (1, b"old"), (2, b"new")]]
    cluster = SimpleNamespace(open=lambda *_, **__: SimpleNamespace(data=lines[1], stream=lambda _: lines))
    statuses = [{"name": "packages", "state": {"terminated": {}}}, {"name": "tensorflow", "state": {"running": {}}}]
    follower, pod = Follower(cluster), {"metadata": {"name": "kept"}, "status": {"containerStatuses": statuses}}
    follower.pass_over(pod)
    follower.advance(pod)
    follower.pause()
    assert capfdbinary.readouterr() == (b"new\n", b"")
