"""Keys that buckets allow and obstore refuses, such as `a//b`. GCS and S3 list and serve them by the same XML API."""

from __future__ import annotations

import abc
import functools
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import obstore
from obstore.store import S3Store

from hooks.common import gcs
from hooks.common.retry import UnreachableError
from hooks.setup.download.google import Tokens
from hooks.setup.download.web import body_of, get

Address = tuple[str, dict[str, str]]  # a URL, and the headers that go with it
FIELDS = ("Key", "ETag", "Size", "LastModified")
HOUR = timedelta(hours=1)


class Service(abc.ABC):
    @abc.abstractmethod
    def address(self, key: str, query: str = "") -> Address:
        """Where to get an object, or the bucket's answer to a query."""

    def objects(self, prefix: str) -> Iterator[dict[str, Any]]:
        """Every key that starts with `prefix`, in order."""
        query = {"list-type": "2", "prefix": prefix}
        while True:
            with get(*self.address("", urlencode(query, quote_via=quote))) as response:
                try:
                    page = ElementTree.fromstring(response.content)
                except ElementTree.ParseError as error:
                    raise UnreachableError(f"the answer is not a list of objects: {error}") from None
            for item in page.iterfind("{*}Contents"):
                key, tag, size, time = (item.findtext(f"{{*}}{name}", "") for name in FIELDS)
                modified = datetime.fromisoformat(time.replace("Z", "+00:00"))
                yield {"path": key, "e_tag": tag, "last_modified": modified, "size": int(size)}
            if not (token := page.findtext("{*}NextContinuationToken")):
                return
            query["continuation-token"] = token

    def read(self, key: str) -> Iterator[bytes]:
        url, headers = self.address(key)
        with get(url, {**headers, "Accept-Encoding": "identity"}) as response:
            yield from body_of(response)


class Gcs(Service):
    def __init__(self, bucket: str, tokens: Tokens | None) -> None:
        self.url = f"{gcs.endpoint()}/{bucket}"
        self.tokens = tokens

    def address(self, key: str, query: str = "") -> Address:
        url = f"{self.url}?{query}" if query else f"{self.url}/{quote(key, safe='')}"
        return url, {"Authorization": f"Bearer {self.tokens()['token']}"} if self.tokens else {}


class S3(Service):
    """obstore finds the credentials and signs. It takes an endpoint as it is, so that holds the odd part of a URL."""

    def __init__(self, bucket: str, anonymous: bool) -> None:
        self.bucket, self.anonymous = bucket, anonymous
        nobody = S3Store(bucket, access_key_id="none", secret_access_key="none")
        self.url = obstore.sign(nobody, "GET", "key", HOUR).partition("/key?")[0]
        self.store_at = functools.lru_cache(32)(self.new_store_at)  # each asks for credentials anew

    def new_store_at(self, url: str) -> S3Store:
        settings: dict[str, Any] = {"endpoint": url, "aws_endpoint_url_s3": url, "client_options": {"allow_http": True}}
        return S3Store(self.bucket, virtual_hosted_style_request=True, **settings)

    def address(self, key: str, query: str = "") -> Address:
        folder, slash, name = key.rpartition("/")
        url, name = (f"{self.url}?{query}#", "-") if query else (f"{self.url}{slash}{quote(folder)}", name)
        if self.anonymous:
            return f"{url}/{quote(name)}", {}
        return obstore.sign(self.store_at(url), "GET", name, HOUR), {}
