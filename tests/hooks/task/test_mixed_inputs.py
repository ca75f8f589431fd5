"""Whatever storage a run has, the leader starts no program beside a pod that has got other inputs."""

import contextlib

from tests.hooks.launchers import Launchers


def test_a_task_with_another_version_of_a_package_fails_the_run_before_any_program_starts(tmp_path):
    with contextlib.closing(Launchers(tmp_path)) as cluster:
        cluster.hand_over("worker-0", inputs={"the package six": "1.0", "the package of one platform": "1"})
        cluster.hand_over("worker-1", inputs={"the package six": "2.0"})
        cluster.start("")
        assert cluster.codes() == [4, 4]
    assert "the package six: the run has 1.0, and this pod got 2.0" in cluster.text("worker-0.message")
    assert cluster.starts("worker-0") == cluster.starts("worker-1") == []
