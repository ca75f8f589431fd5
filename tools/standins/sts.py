"""Google's Security Token Service, which exchanges another platform's token for an access token (RFC 8693)."""

import json
from pathlib import Path
from urllib.parse import parse_qsl

from tools.standins.metadata import ACCESS_TOKEN_PREFIX, TOKEN_SECONDS, sign
from tools.standins.web import Reply, Request

AUDIENCE = "//iam.googleapis.com/projects/123456789012/locations/global/workloadIdentityPools/pool/providers/cluster"
SUBJECT_TOKEN = "the-clusters-token"
SUBJECT_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:jwt"


def exchange(request: Request) -> Reply:
    form = dict(parse_qsl(request.body.decode()))
    expected = {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "audience": AUDIENCE,
        "subject_token": SUBJECT_TOKEN,
        "subject_token_type": SUBJECT_TOKEN_TYPE,
    }
    if request.method != "POST" or not form.get("scope") or not expected.items() <= form.items():
        return Reply.json({"error": "invalid_grant", "error_description": "The token is not valid."}, 400)
    token = ACCESS_TOKEN_PREFIX + sign({"email": "federated"})
    return Reply.json({"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS})


def key_file(folder: Path, address: str, token: str = SUBJECT_TOKEN) -> Path:
    """What `gcloud iam workload-identity-pools create-cred-config` writes."""
    (folder / "token").write_text(token)
    key = {"type": "external_account", "audience": AUDIENCE, "subject_token_type": SUBJECT_TOKEN_TYPE}
    places = {"token_url": f"http://{address}/v1/token", "credential_source": {"file": str(folder / "token")}}
    (folder / "key.json").write_text(json.dumps(key | places))
    return folder / "key.json"
