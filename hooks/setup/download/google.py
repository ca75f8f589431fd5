"""Google's access tokens, through google-auth, which is installed only for a download that needs it."""

from __future__ import annotations

import os
import threading
from datetime import timezone
from pathlib import Path
from typing import Any

from hooks.common import gcs, libraries
from hooks.common.errors import HookError
from hooks.common.files import read_json
from hooks.common.retry import Retrier, fault_in, fault_of_status, without_secrets

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
LOCK = threading.Lock()


def obstore_reads_the_key() -> bool:
    """It does not read `external_account`, the key file of Workload Identity Federation, among others."""
    path = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    key = read_json(Path(path), {}) if path else {}
    return key.get("type") in (None, "service_account", "authorized_user")


class Tokens:
    def __init__(self, retrier: Retrier) -> None:
        self.retrier = retrier
        self.credentials: Any = None

    def __call__(self) -> Any:
        """A token that is still good, as obstore wants it from a credential provider."""
        with LOCK:
            if not self.credentials:
                libraries.ensure("google", self.retrier)
            if not (self.credentials and self.credentials.valid):
                self.refresh()
            expiry = self.credentials.expiry
            return {"token": self.credentials.token, "expires_at": expiry and expiry.replace(tzinfo=timezone.utc)}

    def refresh(self) -> None:
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.auth.transport.requests import Request

        statuses = []

        def request(*arguments: Any, **options: Any) -> Any:
            """google-auth's errors leave the status out."""
            response = Request()(*arguments, **options)
            statuses.append(response.status)
            return response

        try:
            self.credentials = self.credentials or gcs.default_credentials(SCOPE)
            self.credentials.refresh(request)
        except GoogleAuthError as error:
            kind = fault_of_status(statuses[-1]) if statuses else HookError
            kind = fault_in(str(error)) if isinstance(error, TransportError) else kind
            raise kind(without_secrets(f"no Google access token: {error}")) from None
