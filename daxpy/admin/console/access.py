"""What the console's page may ask of the server. Every other web page is refused.

Its DynamoDB calls are ordinary ones, signed with the viewer's key and authorised like any other.
They are known by their `Origin`, which a page cannot choose, and are only ever narrowed here.
"""

from collections.abc import Callable

from daxpy.admin.console import HOT_KEYS, STATE
from daxpy.admin.console.files import PAGE_PATHS, find_file
from daxpy.http.browsers import Forbidden, refuse_unknown_hosts
from daxpy.http.messages import Handler, Head, HttpRequest, Response, Router
from daxpy.http.settings import ServerSettings
from daxstore.protocol.pending import Later, then
from daxstore.protocol.requests.statements import ExecuteStatement

_READS = (
    *("ListTables", "DescribeTable", "DescribeTimeToLive", "GetItem", "Query", "Scan"),
    *("DescribeStream", "GetShardIterator", "GetRecords"),
)
_WRITES = ("CreateTable", "PutItem", "UpdateItem", "DeleteItem", "ExecuteStatement")
_READ_ONLY = "The console does not write to an upstream unless admin.console_writes is true"


class ConsoleAccess:
    """`calls` routes DynamoDB calls, and `admin` routes admin pages behind their key check.

    `identify` raises `DynamoError` unless a request is signed as calls must be. It is None if
    anyone may call.
    """

    def __init__(
        self,
        server: ServerSettings,
        has_keys: bool,
        may_write: bool,
        calls: Router,
        admin: Router,
        identify: Callable[[Head, HttpRequest], object] | None,
    ) -> None:
        self._may_write = may_write
        self._server = server
        self._has_keys = has_keys
        self._calls = calls
        self._admin = admin
        self._identify = identify

    def route(self, head: Head) -> Handler | None:
        """None for a request that is not the console's."""
        is_own = head.origin in (f"http://{head.host}", f"https://{head.host}")
        if head.origin and not is_own:
            return None
        if head.method == "POST" and head.target:
            return self._call(self._checked(head)) if is_own else None
        path = head.bare_path
        if (head.method, path) == ("POST", HOT_KEYS):
            return self._for_readers(self._checked(head))
        if head.method != "GET" or not path.startswith("/console"):
            return None
        self._checked(head)
        if path in PAGE_PATHS:
            return self._page(head, path)
        if path == STATE or (file := find_file(path)) is None:
            return self._admin(head)
        return lambda _: file

    def _checked(self, head: Head) -> Head:
        """DNS rebinding: such a page is of the same origin. It has no key, if one is needed."""
        if not self._has_keys:
            refuse_unknown_hosts(head, self._server)
        return head

    def _page(self, head: Head, path: str) -> Handler:
        """A refusal keeps its status, and has the page for a body, which asks for a key itself.

        The browser's own prompt would keep the key from the script, which needs it to sign.
        """
        guarded = self._admin(head)
        return lambda request: then(
            guarded(request), lambda reply: find_file(path, reply.status) or reply
        )

    def _for_readers(self, head: Head) -> Handler:
        """A sidecar's admin pages may be open while its data is not, and keys are data."""
        guarded = self._admin(head)

        def answer(request: HttpRequest) -> Later[Response]:
            if self._identify is not None:
                self._identify(head, request)
            return guarded(request)

        return answer

    def _call(self, head: Head) -> Handler:
        operation = head.target.partition(".")[2]
        if operation not in (*_READS, *_WRITES):
            raise Forbidden("The console does not make this call")
        handler = self._calls(head)
        if self._may_write or operation in _READS:
            return handler
        if operation != "ExecuteStatement":
            raise Forbidden(_READ_ONLY)

        def select(request: HttpRequest) -> Later[Response]:
            if not ExecuteStatement.parse(request.body).only_reads:
                raise Forbidden(_READ_ONLY)
            return handler(request)

        return select
