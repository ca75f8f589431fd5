"""The pulling side of an OCI registry, with one image, whose every tag `push` moves."""

import hashlib
import json
import tarfile
import uuid
from pathlib import Path
from typing import Any

from tools.standins.web import Reply, Request

OCI = "application/vnd.oci.image"


class Registry:
    def __init__(self, docker_archive: Path) -> None:
        self.blobs: dict[str, tuple[str, bytes]] = {}
        with tarfile.open(docker_archive) as tar:

            def read(name: str) -> bytes:
                file = tar.extractfile(name)
                assert file
                return file.read()

            (image,) = json.loads(read("manifest.json"))
            self.config = json.loads(read(image["Config"]))
            self.layers = [self.store("layer.v1.tar", read(name)) for name in image["Layers"]]
        self.latest = ""

    def store(self, kind: str, content: bytes) -> dict[str, Any]:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.blobs[digest] = f"{OCI}.{kind}", content
        return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(content)}

    def push(self, variable: str) -> str:
        """Publish the image with one more variable, as NAME=VALUE, and return its digest."""
        settings = {**self.config["config"], "Env": [*self.config["config"]["Env"], variable]}
        config = {**self.config, "config": settings, "author": uuid.uuid4().hex}  # no node has it yet
        manifest = {"schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json", "layers": self.layers}
        manifest["config"] = self.store("config.v1+json", json.dumps(config).encode())
        self.latest = str(self.store("manifest.v1+json", json.dumps(manifest).encode())["digest"])
        return self.latest

    def __call__(self, request: Request) -> Reply:
        name = request.path.rpartition("/")[2]
        digest = self.latest if "/manifests/" in request.path and ":" not in name else name
        if digest not in self.blobs:
            return Reply(404)
        kind, content = self.blobs[digest]
        return Reply(200, content, {"Content-Type": kind, "Docker-Content-Digest": digest})
