"""Where requests go, and the credentials and region that they are signed with."""

import functools
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import urlsplit

from daxload.errors import LoadError
from daxpy.aws.hosts import UPSTREAM_HEADER, is_aws_host
from daxpy.aws.settings import AWS

CONNECT_TIMEOUT = 10.0


class AccessKeys(NamedTuple):
    access_key: str
    secret_key: str
    token: str | None = None


PLACEHOLDER = AccessKeys("daxload", "daxload")


@dataclass(frozen=True)
class Endpoint:
    """`credentials` is a function, so that temporary credentials are renewed in a long run."""

    url: str
    region: str = "us-east-1"
    credentials: Callable[[], AccessKeys] = lambda: PLACEHOLDER

    def connect(self) -> socket.socket:
        """A blocking socket, past its TLS handshake if there is one."""
        parts = urlsplit(self.url)
        secure = parts.scheme == "https"
        address = (parts.hostname, parts.port or (443 if secure else 80))
        try:
            sock = socket.create_connection(address, CONNECT_TIMEOUT)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if secure:
                context = _tls_context(os.environ.get("AWS_CA_BUNDLE"))
                return context.wrap_socket(sock, server_hostname=parts.hostname)
        except OSError as error:
            raise LoadError(f"cannot connect to {self.url}: {error.strerror or error}") from None
        return sock


def find_endpoint(url: str, region: str | None) -> Endpoint:
    """An endpoint that the user named, with the credentials that an SDK would use for it."""
    import botocore.session

    from daxpy.aws.addresses import find_region
    from daxpy.aws.settings import UpstreamError, UpstreamSettings
    from daxpy.aws.signer import CREDENTIAL_ERRORS, find_credentials

    session, at_aws = botocore.session.get_session(), is_aws(url)
    try:
        region = region or find_region(UpstreamSettings(url=url), session)
        found = find_credentials(session, at_aws)
        found.get_frozen_credentials()  # an expired login fails here, not in a measurement
    except CREDENTIAL_ERRORS as error:
        raise LoadError(f"cannot load AWS credentials: {error}") from None
    except UpstreamError as error:
        raise LoadError(f"{url}: {error}") from None
    return Endpoint(url, region, lambda: AccessKeys(*found.get_frozen_credentials()[:3]))


def is_aws(url: str) -> bool:
    """Whether the URL's host is one of AWS's. Raises `LoadError` if it is no endpoint URL."""
    try:
        parts = urlsplit(url)
        plain = not (parts.query or parts.username or " " in url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return is_aws_host(parts.hostname.encode("idna").decode())
    except ValueError:
        pass
    raise LoadError(f"{url!r} is not an endpoint URL; write it like http://127.0.0.1:8000")


def leads_to_aws(endpoint: Endpoint) -> bool:
    """Whether the endpoint is a daxpy whose upstream is AWS, as its health check says."""
    if is_aws(endpoint.url):
        return False
    try:
        with closing(HTTPConnection(urlsplit(endpoint.url).netloc)) as connection:
            connection.sock = endpoint.connect()
            connection.request("GET", "/healthz")
            return connection.getresponse().getheader(UPSTREAM_HEADER) == AWS
    except (LoadError, OSError, HTTPException):  # The run itself will say what is wrong.
        return False


@functools.cache
def _tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_bundle)
