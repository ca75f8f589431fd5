"""The Cloud TPU API's `nodes.get`."""

from dataclasses import dataclass, field
from typing import Any

from tools.standins.metadata import bearer
from tools.standins.web import Reply, Request

NODE = "/v2/projects/my-project/locations/us-central1-b/nodes/my-tpu"


def error(status: int, message: str) -> Reply:
    return Reply.json({"error": {"code": status, "message": message}}, status)


def ready(*addresses: str) -> dict[str, Any]:
    endpoints = [{"ipAddress": host, "port": int(port)} for host, port in (address.split(":") for address in addresses)]
    return {"state": "READY", "health": "HEALTHY", "networkEndpoints": endpoints}


@dataclass
class TpuApi:
    """Gives `answers` in turn, each a node or a status code, and then keeps to the last."""

    answers: list[dict[str, Any] | int] = field(default_factory=list)

    def __call__(self, request: Request) -> Reply:
        if not bearer(request.headers["Authorization"]):
            return error(401, "Request had invalid authentication credentials.")
        if not request.path.startswith("/v2/projects/my-project/"):
            return error(403, "Permission 'tpu.nodes.get' denied")
        if request.path != NODE:
            return error(404, "Resource was not found")
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return error(answer, "Try again later") if isinstance(answer, int) else Reply.json(answer)
