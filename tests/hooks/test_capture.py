from hooks.training.capture import expand, without_a_file


def test_a_worker_whose_file_is_missing_or_empty_is_named():
    targets = expand(["3*worker-{}.run:2222", "chief:2222"])
    sizes = {"worker-0.run_2222.xplane.pb": 9, "worker-1.run_2222.xplane.pb": 0, "chief_2222.xplane.pb": 9}
    assert without_a_file(targets, sizes) == ["worker-1.run:2222", "worker-2.run:2222"]
