"""The sections of the settings. A feature with a package of its own keeps its section there."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, field

from daxpy.admin.settings import AdminSettings, Prices
from daxpy.auth.settings import AuthSettings
from daxpy.aws.settings import UpstreamSettings
from daxpy.cache.settings import CacheSettings
from daxpy.cluster.settings import PostgresSettings
from daxpy.dax.settings import DaxSettings
from daxpy.http.settings import ServerSettings
from daxpy.net.limits import Limits
from daxpy.net.tls import TlsSettings
from daxpy.observing.logs import LogSettings
from daxpy.origin.remote.fleet.settings import FleetSettings
from daxpy.triggers.settings import TriggerSettings, check_triggers
from daxstore.store import StoreSettings

if TYPE_CHECKING:
    from daxstore.engine.directory import Key


class BundledStoreSettings(StoreSettings, frozen=True, kw_only=True):
    data: Path = Path("daxpy-data")
    memory: bool = False
    isolate: bool = False
    """Gives each access key a database of its own, in memory."""
    max_databases: Annotated[int, Meta(ge=1)] = 256
    seed: Path | None = None
    seed_types: Literal["infer", "text"] | None = None
    """How to read the seed's CSV columns that look typed."""
    seed_parameters: dict[str, str] = field(default_factory=dict)
    """Values that the seed's templates do not settle."""
    key_file: Path | None = None
    """Encrypts the data directory."""

    def read_key(self) -> "Key | None":
        from daxstore.engine.directory import Key

        return Key(self.key_file) if self.key_file else None


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    server: ServerSettings = field(default_factory=ServerSettings)
    http: Limits = field(default_factory=Limits)
    dax: DaxSettings = field(default_factory=DaxSettings)
    cache: CacheSettings = field(default_factory=CacheSettings)
    store: BundledStoreSettings = field(default_factory=BundledStoreSettings)
    postgres: PostgresSettings = field(default_factory=PostgresSettings)
    upstream: UpstreamSettings = field(default_factory=UpstreamSettings)
    fleet: FleetSettings = field(default_factory=FleetSettings)
    triggers: tuple[TriggerSettings, ...] = ()
    auth: AuthSettings = field(default_factory=AuthSettings)
    tls: TlsSettings = field(default_factory=TlsSettings)
    admin: AdminSettings = field(default_factory=AdminSettings)
    log: LogSettings = field(default_factory=LogSettings)
    prices: Prices = field(default_factory=Prices)

    @property
    def caches(self) -> bool:
        """Whether to cache. `replica_lag` turns caching off, because hits would not show it."""
        return self.cache.enabled and not self.store.replica_lag

    @property
    def console_writes(self) -> bool:
        """Whether the console may write."""
        return self.upstream.url is None or self.admin.console_writes

    def __post_init__(self) -> None:
        if self.upstream.url is None:
            if self.fleet.url is not None:
                raise ValueError("fleet.url is for proxies of one upstream: set upstream.url too")
        elif self.triggers or self.store != BundledStoreSettings():
            raise ValueError("[store] and [[triggers]] are for the bundled store, not upstream.url")
        else:
            self.auth.upstream_account()
        if self.store.isolate and (self.auth.enabled or self.triggers or not self.store.memory):
            raise ValueError(
                "store.isolate makes a database in memory for any access key, so it needs"
                " store.memory, and cannot be used with auth.keys or [[triggers]]"
            )
        check_triggers(self.triggers, self.store.regions)
        self._check_postgres()
        self._check_buckets()
        self._check_encryption()
        if not (self.server.on_loopback or self.server.allow_anonymous or self.auth.enabled):
            raise ValueError(
                f"listening on {self.server.host} would let anyone who can reach it use the data:"
                " set auth.keys, or pass --allow-anonymous"
            )

    def _check_postgres(self) -> None:
        if self.postgres.url is None:
            return
        store = self.store
        if self.upstream.url is not None or store.memory or store.replica_lag:
            raise ValueError(
                "postgres.url cannot be combined with upstream.url, store.memory or"
                " store.replica_lag"
            )
        if store.key_file is not None and not self.postgres.encrypted:
            raise ValueError(
                "store.key_file encrypts only this node's copy, and not the data in PostgreSQL:"
                " encrypt its disks, backups and connections, then set postgres.encrypted = true"
            )

    def _check_buckets(self) -> None:
        """Clients can read and write what is under `bucket_root`, by imports and exports."""
        store, auth = self.store, self.auth
        private = [
            ("store.data", None if store.memory else store.data),
            ("store.key_file", store.key_file),
            ("tls.key", self.tls.key or self.tls.certificate),
            ("auth.session_secret_file", auth.session_secret_file),
            *((f"the secret_file of {key.id}", key.secret_file) for key in auth.keys),
        ]
        for name, path in private:
            if _is_inside(path, store.bucket_root):
                raise ValueError(
                    f"{name} is inside store.bucket_root, where clients could read it:"
                    " move one of them"
                )

    def _check_encryption(self) -> None:
        """Exports and the batches that a trigger sets aside are plain files, for other programs."""
        store = self.store
        if store.key_file is None or store.memory:
            return
        plain = [("store.key_file", store.key_file), ("store.bucket_root", store.bucket_root)]
        for trigger in self.triggers:
            if not trigger.failed_batches.is_absolute():  # as only the default is
                raise ValueError(
                    f"the trigger {trigger.identity} would keep failed batches unencrypted:"
                    " set its failed_batches to a directory that is fit for that"
                )
            plain.append((f"the failed_batches of {trigger.identity}", trigger.failed_batches))
        for name, path in plain:
            if _is_inside(path, store.data):
                raise ValueError(f"{name} is not encrypted, so it cannot be inside store.data")


def _is_inside(path: Path | None, directory: Path | None) -> bool:
    if path is None or directory is None:
        return False
    return path.resolve().is_relative_to(directory.resolve())
