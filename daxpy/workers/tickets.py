"""Lends the owner's tickets to workers, which keep cached replies under them.

The owner's stamps are in shared memory, so a worker checks a ticket against the very numbers that
the owner would. A write then costs the workers nothing, and there is no message to wait for:

    worker A   sends a write ─────────────────────────────── is answered
    owner                     the origin writes ── stamps ──┘
    worker B   keeps a reply with v1                            finds it void, and asks the owner

A ticket also carries its times. If the owner is paused or cut off from its origin, nothing extends
them, and the workers' hits stop when its own would.
"""

from collections.abc import Callable
from math import inf

import msgspec

from daxpy.cache.settings import CacheSettings
from daxpy.cache.stamps import Scope, Stamps, Ticket, last_stamp
from daxpy.cache.tables import CachedTable, Tables
from daxpy.workers.memory import MAX_SCOPES, SharedMemory
from daxstore.protocol.model.schema import TableSchema


class TicketTerms(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A `Ticket` as plain data. `cell` is the place of its scope in shared memory."""

    cell: int
    mark: int
    slot: int
    since: int
    expires: float
    trusted_until: float


class LentTicket(msgspec.Struct, frozen=True, gc=False):
    memory: SharedMemory
    terms: TicketTerms

    def holds(self, now: float) -> bool:
        """Trust is read first, because the owner stamps a change before it extends trust."""
        memory, terms = self.memory, self.terms
        cell, slot, since = terms.cell, terms.slot, terms.since
        return (
            (now < memory.trusted_until[cell] or now < terms.trusted_until)
            and now < terms.expires
            and memory.floors[cell] <= since
            and (
                memory.stamps[slot] <= since
                or last_stamp(memory.stamps, memory.claims, slot, terms.mark) <= since
            )
        )


class LentSchema(msgspec.Struct, frozen=True, array_like=True):
    """A table's schema. It holds for as long as its scope keeps this floor."""

    schema: TableSchema
    cell: int | None
    floor: float

    @classmethod
    def of(cls, table: CachedTable) -> "LentSchema":
        scope = table.scope
        return cls(
            table.schema, scope.cell if isinstance(scope, _SharedScope) else None, scope.floor
        )

    def holds(self, memory: SharedMemory) -> bool:
        return self.cell is not None and memory.floors[self.cell] == self.floor


def terms_of(ticket: Ticket) -> TicketTerms | None:
    """None if the ticket cannot be lent."""
    scope = ticket.scope
    if not isinstance(scope, _SharedScope) or scope.cell is None:
        return None
    return TicketTerms(
        scope.cell, scope.mark, ticket.slot, ticket.since, ticket.expires, ticket.trusted_until
    )


class LendingTables(Tables):
    """The owner's tables. Their stamps, and their scopes' floors and trust, are shared."""

    def __init__(
        self, settings: CacheSettings, clock: Callable[[], float], memory: SharedMemory
    ) -> None:
        super().__init__(settings, clock, Stamps(clock, arrays=(memory.stamps, memory.claims)))
        self._memory = memory
        self._free_cells = [*range(MAX_SCOPES)]

    def new_scope(self) -> Scope:
        prefix = super().new_scope().prefix
        return _SharedScope(self.stamps, prefix, self._memory, self._free_cells)


class _SharedScope(Scope):
    """Copies its floor and its trust to a cell of shared memory, if one is free.

    A retired scope's cell is used again. That revives no ticket, because a new scope's floor is
    later than every ticket before it.
    """

    __slots__ = ("_free_cells", "_memory", "cell")

    def __init__(
        self, stamps: Stamps, prefix: bytes, memory: SharedMemory, free_cells: list[int]
    ) -> None:
        self.cell = free_cells.pop() if free_cells else None
        self._memory = memory
        self._free_cells = free_cells
        super().__init__(stamps, prefix)

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "trusted_until" and self.cell is not None:
            self._memory.trusted_until[self.cell] = self.trusted_until
        elif name == "floor" and self.cell is not None:
            self._memory.floors[self.cell] = self.floor
            if self.floor == inf:
                self._free_cells.append(self.cell)
                self.cell = None
