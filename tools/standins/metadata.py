"""Google Compute Engine's metadata server: a project, a zone, and one service account with its tokens.

Point GCE_METADATA_HOST and GCE_METADATA_IP at it. Other stand-ins check tokens with `bearer` and `identity`.
"""

import argparse
import base64
import hashlib
import hmac
import json
import time
from dataclasses import dataclass
from typing import Any

from tools.standins.web import Reply, Request, listen

SIGNING_KEY = b"not a secret: it only lets stand-ins tell their own tokens from made-up ones"
TOKEN_SECONDS = 3600
ACCESS_TOKEN_PREFIX = "ya29."


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def signature(text: str) -> str:
    return encode(hmac.digest(SIGNING_KEY, text.encode(), hashlib.sha256))


def sign(claims: dict[str, Any]) -> str:
    parts = {"alg": "HS256", "typ": "JWT"}, {**claims, "exp": int(time.time()) + TOKEN_SECONDS}
    text = ".".join(encode(json.dumps(part).encode()) for part in parts)
    return f"{text}.{signature(text)}"


def verify(token: str) -> dict[str, Any]:
    text, _, given = token.rpartition(".")
    if given != signature(text):
        return {}
    claims: dict[str, Any] = json.loads(base64.urlsafe_b64decode(text.partition(".")[2] + "=="))
    return claims if claims["exp"] > time.time() else {}


def bearer(authorization: str | None) -> str | None:
    """The account whose access token an Authorization header holds, if it holds a valid one."""
    _, found, token = (authorization or "").partition(f"Bearer {ACCESS_TOKEN_PREFIX}")
    return verify(token).get("email") if found else None


def identity(token: str | None, audience: str) -> str | None:
    """The machine that an identity token names, if it is valid, for this audience, and in the full format."""
    claims = verify(token or "")
    machine: str | None = claims.get("google", {}).get("compute_engine", {}).get("instance_name")
    return machine if claims.get("aud") == audience else None


@dataclass
class Metadata:
    project: str = "my-project"
    zone: str = "us-central1-a"
    machine: str = "node1"
    account: str = "xprofiler@my-project.iam.gserviceaccount.com"

    def __call__(self, request: Request) -> Reply:
        allowed = request.headers["Metadata-Flavor"] == "Google"
        reply = self.answer(request) if allowed else Reply(403, b"Missing Metadata-Flavor:Google header.")
        reply.headers["Metadata-Flavor"] = "Google"
        return reply

    def answer(self, request: Request) -> Reply:
        path = request.path.removeprefix("/computeMetadata/v1/").replace(self.account, "default")
        texts = {
            "/": "computeMetadata/\n",
            "project/project-id": self.project,
            "instance/zone": f"projects/123456789012/zones/{self.zone}",
            "instance/service-accounts/default/email": self.account,
            "universe/universe-domain": "googleapis.com",
        }
        match path:
            case "instance/service-accounts/default/":
                scopes = ["https://www.googleapis.com/auth/cloud-platform"]
                return Reply.json({"aliases": ["default"], "email": self.account, "scopes": scopes})
            case "instance/service-accounts/default/token":
                token = ACCESS_TOKEN_PREFIX + sign({"email": self.account})
                return Reply.json({"access_token": token, "expires_in": TOKEN_SECONDS, "token_type": "Bearer"})
            case "instance/service-accounts/default/identity":
                return self.identity_token(request.query)
            case _ if path in texts:
                return Reply(200, texts[path].encode(), {"Content-Type": "application/text"})
        return Reply(404)

    def identity_token(self, query: dict[str, str]) -> Reply:
        if not query.get("audience"):
            return Reply(400, b"non-empty audience parameter required")
        claims: dict[str, Any] = {"aud": query["audience"]}
        if query.get("format") == "full":
            claims["google"] = {"compute_engine": {"instance_name": self.machine, "zone": self.zone}}
        return Reply(200, sign(claims).encode(), {"Content-Type": "application/text"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    listen(Metadata(), options.host, options.port).serve_forever()
