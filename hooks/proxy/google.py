"""Google's side: the metadata server's tokens, the list of proxies, and the proxy itself."""

from __future__ import annotations

import os
import uuid
from typing import Any

import requests
from google.auth import compute_engine
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import Request
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from hooks.common.errors import HookError
from hooks.proxy.registration import is_valid

TIMEOUT_SECONDS = 15
RETRIES = Retry(
    3,
    read=False,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
    respect_retry_after_header=False,
)
REFUSED = (401, 403)
VM_ID = "X-Inverting-Proxy-VM-ID"


def candidates(config: Any, region: str) -> list[str]:
    """The region's proxies, then those of regions that differ only in their number, then its continent's."""
    try:
        urls = config["agent-docker-containers"]["latest"]["proxy-urls"]
        siblings = sorted(name for name in urls if name.rstrip("0123456789") == region.rstrip("0123456789"))
        found = [url.rstrip("/") for name in (region, *siblings, region.split("-")[0]) for url in urls.get(name, [])]
    except (AttributeError, KeyError, TypeError):
        raise HookError("proxy.configUrl: the file has no agent-docker-containers.latest.proxy-urls") from None
    if not found:
        raise HookError(f"proxy.region: there is no proxy in or near {region}. Use one of: {', '.join(sorted(urls))}.")
    return [url for url in dict.fromkeys(found) if is_valid("proxy_url", url)]


def quote(reply: requests.Response) -> str:
    """A reply for a message, without the tokens that an error page may echo."""
    text = reply.text
    for header in ("Authorization", VM_ID):
        if token := str(reply.request.headers.get(header, "")).removeprefix("Bearer "):
            text = text.replace(token, "<token>")
    return f"{reply.status_code} {text.strip()[:200]!r}"


class Google:
    def __init__(self) -> None:
        self.session = requests.Session()
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, HTTPAdapter(max_retries=RETRIES))
        self.metadata = requests.Session()
        self.metadata.trust_env = False  # the metadata server is never behind HTTP_PROXY
        self.access = compute_engine.Credentials()
        self.identities: dict[str, compute_engine.IDTokenCredentials] = {}

    def require_metadata_server(self) -> None:
        """google-auth would try for half a minute, and then say less."""
        host = os.environ.get("GCE_METADATA_HOST", "metadata.google.internal")
        try:
            headers = self.metadata.get(f"http://{host}/", headers={"Metadata-Flavor": "Google"}, timeout=3).headers
            if headers.get("Metadata-Flavor") == "Google":
                return
        except requests.RequestException:
            pass
        raise HookError(
            f"there is no Google metadata server at {host}. The inverting proxy works only on Google Cloud: "
            "elsewhere, set proxy.enabled=false and use ingress or httpRoute."
        )

    def proof(self, audience: str) -> dict[str, str]:
        """The headers that tell the proxy which account is calling, and from which machine."""
        request = Request(self.metadata)
        try:
            if audience not in self.identities:
                self.identities[audience] = compute_engine.IDTokenCredentials(
                    request, audience, use_metadata_identity_endpoint=True
                )
            for credentials in (self.access, self.identities[audience]):
                if not credentials.valid:
                    credentials.refresh(request)  # type: ignore[no-untyped-call]
        except GoogleAuthError as error:
            raise HookError(
                "the metadata server gave no token. Set proxy.hostNetwork=true to use the node's account, or bind "
                f"this pod's ServiceAccount to a Google service account. It said: {str(error)[:400]}"
            ) from None
        return {"Authorization": f"Bearer {self.access.token}", VM_ID: str(self.identities[audience].token)}

    def call(self, method: str, url: str, headers: dict[str, str] | None = None) -> requests.Response:
        try:
            # A redirect would take the identity token to wherever it leads.
            follow = method == "GET" and not headers
            return self.session.request(method, url, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=follow)
        except requests.RequestException as error:
            raise HookError(f"no answer from {url}. Check the pod's way out to Google: {error}") from error

    def find_proxy(self, config_url: str, region: str) -> str:
        reply = self.call("GET", config_url)
        try:
            reply.raise_for_status()
            urls = candidates(reply.json(), region)
        except (requests.HTTPError, ValueError):
            raise HookError(f"proxy.configUrl: {config_url} is not a list of proxies: {quote(reply)}") from None
        for url in urls:
            if config_url.startswith("https:") and not url.startswith("https:"):
                continue  # it would be sent tokens in the clear
            try:
                if self.call("HEAD", url).status_code == 307:  # a live proxy sends strangers to the sign-in page
                    return url
            except HookError as error:
                print(error)
        raise HookError(f"no proxy for {region} is up. Try another proxy.region. Tried: {', '.join(urls)}")

    def register(self, proxy_url: str, endpoint: str) -> tuple[str, str]:
        """Return a backend id and its hostname."""
        url = f"{proxy_url}/{endpoint}"
        reply = self.call("POST", url, self.proof(url))
        if reply.status_code in REFUSED:
            raise HookError(
                f"{url} refused {self.access.service_account_email}: {quote(reply)}. "
                "Set proxy.hostNetwork=true, on nodes that have the cloud-platform scope."
            )
        if reply.status_code != 200:
            raise HookError(f"{url} failed to register this pod: {quote(reply)}")
        try:
            backend_id, hostname = reply.json()["backendID"], reply.json()["hostname"]
        except (ValueError, KeyError, TypeError):
            backend_id = hostname = None
        if not (is_valid("backend_id", backend_id) and is_valid("hostname", hostname)):
            raise HookError(f"{url} sent no usable backendID and hostname: {quote(reply)}")
        return backend_id, hostname

    def rejects(self, proxy_url: str, backend_id: str) -> bool:
        """Whether the agent is being turned away. It would retry for ever, and look healthy."""
        headers = {**self.proof(f"{proxy_url}/"), "X-Inverting-Proxy-Backend-ID": backend_id}
        # Asking for a request that does not exist takes nothing away from the agent.
        unknown = {"X-Inverting-Proxy-Request-ID": uuid.uuid4().hex}
        if self.call("GET", f"{proxy_url}/agent/request", {**headers, **unknown}).status_code not in REFUSED:
            return False
        # A URL is too much to give up on one answer, so make the agent's own call too.
        try:
            return self.call("GET", f"{proxy_url}/agent/pending", headers).status_code in REFUSED
        except HookError as error:
            if isinstance(error.__cause__, requests.ReadTimeout):  # the proxy holds a poll that it accepts
                return False
            raise
