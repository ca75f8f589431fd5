from hooks.run.plan import Plan


def plan(**changes):
    defaults = {
        "generation": "one",
        "mode": "multiWorker",
        "replicas": {"worker": 2},
        "hostnames": {"worker": "worker-{}.run"},
        "port": 1,
        "control_port": 2,
        "leader": "worker-0",
        "leader_host": "127.0.0.1",
        "run_dir": "/nonexistent",
        "success_rule": "chief",
        "backoff_limit": 1,
        "start_deadline_seconds": 60,
        "stop_grace_seconds": 30,
        "frozen_seconds": 0,
    }
    return Plan(**defaults | changes)
