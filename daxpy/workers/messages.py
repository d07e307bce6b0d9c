"""What the owner and a worker say to each other, apart from the events in `commits`."""

import pickle
from pathlib import Path

import msgspec

from daxpy.auth.own_keys import OwnKey
from daxpy.cache.answers import Answer
from daxpy.calls import Route
from daxpy.figures.process import ProcessFigures
from daxpy.http.messages import Head
from daxpy.observing.hot_keys import Interest
from daxpy.origin.forwarding import ErrorFields
from daxpy.setting_values import remembering_files
from daxpy.settings import Settings
from daxpy.workers.commits import FeedPosition
from daxpy.workers.tickets import TicketTerms
from daxstore.engine.directory import Key
from daxstore.store import Usage


class _WorkerMessage(msgspec.Struct, frozen=True, array_like=True, tag=True):
    pass


class ForwardedCaller(msgspec.Struct, frozen=True, array_like=True):
    """Someone whose signature the worker has checked, and whom the owner is to authorise."""

    key: str
    token: bytes


class Send(_WorkerMessage, frozen=True):
    """Gives what `Origin.send` does. `database` is an access key, under `store.isolate`."""

    database: str
    route: Route
    body: bytes


class Submit(_WorkerMessage, frozen=True):
    """Like `Send`, for a request to the store that is already parsed."""

    region: str
    operation: str
    request: bytes
    """The request as MessagePack."""


class AnswerCall(_WorkerMessage, frozen=True):
    """Has the owner's service answer a call. Gives `CallOutcome`."""

    database: str
    route: Route
    caller: ForwardedCaller | None
    body: bytes
    headers: dict[bytes, bytes]


class CallOutcome(msgspec.Struct, frozen=True, array_like=True):
    answer: Answer | ErrorFields | None
    """An answer has no ticket: `terms` stands for that. None means to hang up."""
    terms: TicketTerms | None = None
    headers: tuple[tuple[str, str], ...] = ()
    known_table: str = ""
    """The table of a failed call, if it exists, so that the failure is counted under its name."""


class OpenCachedTable(_WorkerMessage, frozen=True):
    """Gives a list of one `LentSchema`, or of none if the table cannot be cached."""

    database: str
    region: str
    table: str


class PermitTable(_WorkerMessage, frozen=True):
    """Has the owner call `Caller.permit_table`."""

    caller: ForwardedCaller
    region: str
    table: str
    indexes: list[str]


class FetchOwnKey(_WorkerMessage, frozen=True):
    """Gives what `OwnKeys.fetch` does."""

    afresh: bool


class AnswerHttp(_WorkerMessage, frozen=True):
    """Gives the `status`, `opening` and `body` of a `Response`."""

    head: Head
    body: bytes
    sent_body: bytes
    raw_head: bytes


class NoteHit(_WorkerMessage, frozen=True):
    """A sample of the worker's hits, for the origin's background checks."""

    route: Route
    body: bytes


class NoteUse(_WorkerMessage, frozen=True):
    """A call that stands for `weight` calls, for the count of hot keys."""

    route: Route
    body: bytes
    weight: int
    throttled: bool


ToOwner = (
    Send
    | Submit
    | AnswerCall
    | OpenCachedTable
    | PermitTable
    | FetchOwnKey
    | AnswerHttp
    | NoteHit
    | NoteUse
)


class SendReport(_WorkerMessage, frozen=True):
    """Gives `WorkerReport`. It also shows that the worker is alive."""

    hot_keys: Interest


class WorkerReport(msgspec.Struct, frozen=True):
    figures: ProcessFigures
    reads: dict[bytes, Usage]
    """The capacity that the worker's reads of the store have consumed since its last report."""


class RenewSnapshot(_WorkerMessage, frozen=True):
    """Has the worker begin a new read transaction, so that the WAL can be reset."""


class UseSettings(_WorkerMessage, frozen=True):
    """Settings with the files that they name, so that a later worker gets no later edits."""

    pickled: bytes
    files: dict[str, str]

    @classmethod
    def of(cls, settings: Settings, files: dict[Path, str]) -> "UseSettings":
        return cls(pickle.dumps(settings), {str(path): text for path, text in files.items()})

    def settings(self) -> Settings:
        with remembering_files({Path(path): text for path, text in self.files.items()}):
            settings: Settings = pickle.loads(self.pickled)
        return settings


class Drain(_WorkerMessage, frozen=True):
    pass


ToWorker = SendReport | RenewSnapshot | UseSettings | Drain


class Launch(msgspec.Struct, frozen=True, kw_only=True):
    """All that a worker starts from. It is pickled to the worker's standard input."""

    index: int
    url: str
    settings: UseSettings
    key: Key | None
    own_keys: tuple[OwnKey, ...] | None
    position: FeedPosition
    listeners: list[int]
    memory: int
    calls: int = -1
    feed: int = -1
    """These four are descriptors that the worker inherits."""
