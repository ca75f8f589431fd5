"""A real S3 server, SeaweedFS, with one key that may do anything and one that may do nothing."""

import contextlib
import hashlib
import hmac
import json
import os
import random
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tools.kube import wait_for
from tools.paths import BIN
from tools.standins.web import Request

KEY = {"AWS_ACCESS_KEY_ID": "owner", "AWS_SECRET_ACCESS_KEY": "the-owners-secret"}
POWERLESS_KEY = {"AWS_ACCESS_KEY_ID": "guest", "AWS_SECRET_ACCESS_KEY": "the-guests-secret"}


def is_signed(request: Request) -> bool:
    """Whether KEY has signed it, by Signature Version 4. It is for keys such as `a//b`, which SeaweedFS cannot hold."""
    query = request.query
    if "X-Amz-Signature" in query:
        given, time, payload = query.pop("X-Amz-Signature"), query["X-Amz-Date"], "UNSIGNED-PAYLOAD"
        credential, names = query["X-Amz-Credential"], query["X-Amz-SignedHeaders"]
    elif header := request.headers["Authorization"]:
        credential, names, given = (part.partition("=")[2] for part in header.split(","))
        time, payload = request.headers["X-Amz-Date"], request.headers["X-Amz-Content-Sha256"]
    else:
        return False
    account, _, scope = credential.partition("/")
    pairs = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join([request.method, request.path, pairs, headers, names, payload])
    text = "\n".join(["AWS4-HMAC-SHA256", time, scope, hashlib.sha256(canonical.encode()).hexdigest()])
    signature = f"AWS4{KEY['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope.split("/"), text]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    return account == KEY["AWS_ACCESS_KEY_ID"] and given == signature.hex()


@dataclass
class S3:
    endpoint: str

    def environment(self, key: dict[str, str] = KEY) -> dict[str, str]:
        settings = {"RCLONE_S3_ENV_AUTH": "true", "RCLONE_S3_PROVIDER": "Other", "RCLONE_S3_ENDPOINT": self.endpoint}
        return {"PATH": f"{BIN}:{os.environ['PATH']}", "AWS_EC2_METADATA_DISABLED": "true", **settings, **key}

    def rclone(self, *arguments: str | Path, check: bool = True) -> bool:
        command = [BIN / "rclone", "--config=/dev/null", "--retries=1", "--low-level-retries=2", *arguments]
        return not subprocess.run(command, env=self.environment(), capture_output=True, check=check).returncode


def identity(key: dict[str, str], actions: list[str]) -> dict[str, object]:
    name, secret = key.values()
    return {"name": name, "credentials": [{"accessKey": name, "secretKey": secret}], "actions": actions}


def free_ports(count: int) -> list[int]:
    """Below the range that the kernel hands out, and with room for the gRPC port that lies 10,000 above each."""
    while True:
        ports = random.sample(range(10_300, 20_000), count)
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in ports + [port + 10_000 for port in ports]:
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return ports


@contextlib.contextmanager
def s3_server(folder: Path, bucket: str, host: str = "127.0.0.1") -> Iterator[S3]:
    identities = [identity(KEY, ["Admin", "Read", "Write", "List"]), identity(POWERLESS_KEY, ["Read:other"])]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = dict(zip(("master", "volume", "filer", "s3"), free_ports(4), strict=True))
    command = [str(BIN / "weed"), "server", f"-dir={folder}", f"-ip={host}", "-s3", "-s3.port.iceberg=0"]
    command += [f"-s3.config={folder}/s3.json", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-master.peers=none"]
    command += ["-master.telemetry=false", *(f"-{name}.port={port}" for name, port in ports.items())]
    server = S3(f"http://{host}:{ports['s3']}")
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            # For some 15 s it makes buckets and cannot store in them, but for one write that may get a first volume.
            probe = f":s3:{bucket}/probe"
            wait_for("the S3 server", lambda: server.rclone("copyto", folder / "s3.json", probe, check=False), 120)
            wait_for("its other volumes", lambda: len(list(folder.glob(f"{bucket}_*.dat"))) > 1, 120)
            server.rclone("deletefile", probe)
            yield server
        finally:
            process.kill()
