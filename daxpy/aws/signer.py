"""Signs upstream requests with credentials from botocore's standard chain."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError, MissingDependencyException

from daxpy.aws import sigv4
from daxpy.aws.pool import Pool
from daxpy.aws.settings import UpstreamError
from daxpy.aws.sigv4 import Form
from daxpy.calls import AMZ_JSON
from daxstore.protocol.extras import missing_extra

# botocore raises the last two if a credential_process prints bad JSON or expired keys.
CREDENTIAL_ERRORS = BotoCoreError, ClientError, OSError, ValueError, RuntimeError
# botocore renews credentials 15 minutes before they expire, and until then asking costs nothing.
_REFRESH_INTERVAL = 10
_UNSIGNED = {"Accept-Encoding": "identity", "User-Agent": "daxpy"}
_PLACEHOLDER = Credentials("daxpy", "daxpy")  # a local server accepts any signature
# The sources that give every process the same credentials, by botocore's names. botocore reads a
# file only once, and an endpoint only near expiry, so it would miss a rotation.
_WATCHED = ("iam-role", "container-role", "shared-credentials-file", "config-file")
_SHARED = (*_WATCHED, "custom-process")  # a program may be slow or prompt, so it is not watched


class Signer:
    """The constructor blocks, because finding credentials may take a file, a program or a call."""

    def __init__(
        self, session: Any, region: str, is_aws: bool, renewed: Callable[[str | None], None]
    ) -> None:
        """`renewed` is told how each renewal ends: with None, or with the kind of error."""
        self._session = session
        self._region = region
        self._renewed = renewed
        self._second = 0
        self._forms: dict[str, tuple[bytes, Form]] = {}
        try:
            self._credentials = find_credentials(session, is_aws)
            self._frozen, self._expiry = self._freeze()
        except MissingDependencyException:
            raise UpstreamError(missing_extra("login", "An `aws login` profile")) from None
        except CREDENTIAL_ERRORS as error:
            reason = str(error).partition("\n")[0]
            raise UpstreamError(f"cannot get AWS credentials: {reason}") from None

    @property
    def account(self) -> str | None:
        """The credentials' account, if their source and this botocore tell it."""
        return getattr(self._frozen, "account_id", None)

    def credentials(self) -> sigv4.Credentials | None:
        """The credentials that calls are signed with now, or None if they are the placeholder."""
        return None if self._credentials is _PLACEHOLDER else self._frozen

    def expiry(self) -> float | None:
        """The Unix time at which the credentials expire, if they do."""
        return self._expiry

    async def search(self) -> None:
        """Ask the credentials' source again, although the present ones have not run out."""
        if self._credentials.method in _SHARED:
            load = self._session.get_component("credential_provider").load_credentials
            with suppress(Exception):  # the present ones still serve
                found = await trio.to_thread.run_sync(load, abandon_on_cancel=True)
                if found is not None and found.method == self._credentials.method:
                    self._credentials = found
        await self.refresh()

    def head(self, pool: Pool, target: str, body: bytes) -> bytes:
        """The signed head of a call, for `pool.send`. A target always goes to the same pool."""
        second = int(time.time())
        if second != self._second:
            self._second, self._forms = second, {}
        if target not in self._forms:
            headers = {"Host": pool.host, "Content-Type": AMZ_JSON, "X-Amz-Target": target}
            form = Form(pool.path, headers, self._frozen, self._region, second)
            headers = form.headers | _UNSIGNED | {"Authorization": form.authorization}
            self._forms[target] = pool.head("POST", pool.path, headers), form
        opening, form = self._forms[target]
        return opening + form.signature(body)

    async def keep_fresh(self) -> None:
        while True:
            await trio.sleep(_REFRESH_INTERVAL)
            await (self.search() if self._credentials.method in _WATCHED else self.refresh())

    async def refresh(self) -> None:
        """Take botocore's present credentials, which it renews if they are near their end."""
        try:
            self._frozen, self._expiry = await trio.to_thread.run_sync(
                self._freeze, abandon_on_cancel=True
            )
        except Exception as error:  # the current credentials may stay valid for a while
            self._renewed(type(error).__name__)
        else:
            self._renewed(None)

    def _freeze(self) -> tuple[Any, float | None]:
        credentials = self._credentials
        frozen = credentials.get_frozen_credentials()
        expiry = getattr(credentials, "_expiry_time", None)  # botocore has no public way to ask
        return frozen, None if expiry is None else expiry.timestamp()


def find_credentials(session: Any, is_aws: bool) -> Any:
    """botocore's credentials. Raises `UpstreamError` if AWS is to be called and there are none."""
    # An instance role is of use only at AWS, and elsewhere the look-up takes seconds.
    if not is_aws:
        session.get_component("credential_provider").remove("iam-role")
    found = session.get_credentials()
    if found is None and is_aws:
        raise UpstreamError(
            "no AWS credentials were found: give this process a role, or set AWS_PROFILE,"
            " or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    return found or _PLACEHOLDER
