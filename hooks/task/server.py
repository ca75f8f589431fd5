"""Serve as the TensorFlow task that TF_CONFIG names, until stopped."""

import argparse
import json
import os
import signal


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    import tensorflow as tf

    config = json.loads(os.environ["TF_CONFIG"])
    task = config["task"]
    server = tf.distribute.Server(config["cluster"], job_name=task["type"], task_index=task["index"], protocol="grpc")
    # There is nothing to save, and no clean way to shut a server down.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    print(f"Serving as {task['type']} {task['index']} at {server.target}", flush=True)
    while True:
        signal.pause()  # unlike server.join(), this lets the handler run
