"""A run's figures for Prometheus and for TensorBoard."""

import errno
import resource
import struct
import subprocess
import sys

import pytest
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from hooks.leader.record import curves, prometheus
from hooks.run.brief import RunBrief
from hooks.run.fields import read
from tests.hooks.briefs import brief
from tools.paths import ROOT


def exported(**changes):
    return prometheus.text(read(RunBrief, brief(**changes)))


def samples(**changes):
    lines = [line.removeprefix("tf_distributed_") for line in exported(**changes).splitlines()]
    return {name: float(value) for name, value in (line.split() for line in lines if not line.startswith("#"))}


def test_prometheus_gets_the_figures_of_the_status():
    expected = {"step": 1200, "steps_per_second": 8.4, 'tasks{role="worker"}': 2, "goodput_ratio": 0.93}
    expected |= {'wall_seconds{spent_on="pauses"}': 10.5, "restarts_total": 3, "failures": 1, "stalled": 0}
    assert samples(restarts=3, failures=1).items() >= expected.items()
    assert "# TYPE tf_distributed_restarts_total counter\n" in exported()


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({}, "running"),
        ({"cluster": None}, "pending"),
        ({"waiting_for": ["worker-1"]}, "pending"),
        ({"stall": {"task": None}}, "stalled"),
        ({"stall": {"task": None}, "outcome": "failed"}, "failed"),
    ],
)
def test_a_run_is_in_one_state(changes, state):
    found = samples(**changes)
    assert [name for name in found if name.startswith("state") and found[name]] == [f'state{{state="{state}"}}']
    assert found["stalled"] == (state == "stalled")


def test_what_is_unknown_has_no_sample_and_no_point(tmp_path):
    unknown = {"progress": {"step": None, "steps_per_second": None}, "goodput": None}
    assert not [name for name in samples(**unknown) if name.startswith(("step", "goodput", "wall"))]
    curves.append(tmp_path / "run-status", brief(**unknown))
    assert not list(tmp_path.iterdir())


def fields(data):
    return [(field.field_number, field.data) for field in UnknownFieldSet(Empty.FromString(data))]


def points(folder):
    (file,) = folder.glob("events.out.tfevents.*")
    data = file.read_bytes()
    while data:
        (length,) = struct.unpack_from("<Q", data)
        event = data[12 : 12 + length]
        assert (data[8:12], data[12 + length : 16 + length]) == (curves.checksum(data[:8]), curves.checksum(event))
        parts, data = dict(fields(event)), data[16 + length :]
        values = (dict(fields(value)) for _, value in fields(parts[5]))
        yield parts[2], {v[1].decode(): struct.unpack("<f", struct.pack("<I", v[2]))[0] for v in values}


def test_the_checksum_is_a_masked_crc32c():
    check = 0xE3069283  # the standard's value for these nine bytes
    assert curves.checksum(b"123456789") == struct.pack("<I", ((check >> 15 | check << 17) + 0xA282EAD8) % 2**32)


def test_curves_are_scalars_against_the_step_even_when_it_goes_back(tmp_path):
    steps = [0, 127, 128, 2**40, 100]
    for step in steps:
        curves.append(tmp_path, brief(progress={"step": step, "steps_per_second": 8.5}))
    scalars = {"run/steps_per_second": 8.5, "run/goodput": pytest.approx(0.93), "run/workers": 2, "run/restarts": 0}
    assert list(points(tmp_path)) == [(step, scalars) for step in steps]


def test_a_full_disk_leaves_no_half_record(tmp_path):
    fill = f"from hooks.leader.record.curves import *\nwhile True: append(Path({str(tmp_path)!r}), {brief()})"
    result = subprocess.run(
        [sys.executable, "-Bc", fill],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
        cwd=ROOT,
        capture_output=True,
        check=False,
    )
    assert f"[Errno {errno.ENOSPC}]".encode() in result.stderr
    assert len(list(points(tmp_path))) == 2
