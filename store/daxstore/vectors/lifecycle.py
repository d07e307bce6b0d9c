"""Adds vector indexes to live tables, fills, describes and removes them."""

from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from daxstore.core.backfills import run_backfills
from daxstore.core.database import Database
from daxstore.core.read_view import ReadView
from daxstore.core.table_hooks import TableHooks
from daxstore.core.transaction import Job, Transaction
from daxstore.core.vector_entries import held_part, put_entry
from daxstore.global_tables.groups import peers
from daxstore.protocol.model.keys import SPACE_BYTES, prefix_bounds, resume
from daxstore.protocol.model.members import Members
from daxstore.protocol.model.rows import Row
from daxstore.protocol.model.schema import VectorSchema
from daxstore.protocol.model.table import Table, VectorIndex
from daxstore.protocol.model.times import MICROSECONDS
from daxstore.protocol.requests.table_rules import check_projected_count
from daxstore.protocol.requests.table_schemas import Types, key_types
from daxstore.protocol.requests.table_shapes import attribute_types
from daxstore.protocol.requests.table_updates import UpdateTable
from daxstore.protocol.requests.vector_indexes import VectorIndexDefinition, check_vector_indexes
from daxstore.tables.description import describe_table
from daxstore.tables.lookup import in_use, indexes_changing, no_such_index
from daxstore.tables.updates import check_names_unused, too_many_index_changes

Phase = Literal["allocating", "backfilling", "active"]

INDEX_DELETED = object()
"""The signal that memory can be freed."""
_BACKFILL_BEGUN = object()

_ALLOCATING_SHARE = 0.25  # of `store.vector_index_delay`
_STATUS: dict[Phase, Members] = {
    "allocating": {"IndexStatus": "CREATING", "Backfilling": False},
    "backfilling": {"IndexStatus": "CREATING", "Backfilling": True},
}


def phase_of(read_view: ReadView, index: VectorIndex) -> Phase:
    """As in DynamoDB, an index that is added to a live table passes through two phases."""
    age = (read_view.now() - index.added) / MICROSECONDS
    delay = read_view.settings.vector_index_delay
    if 0 <= age < delay * _ALLOCATING_SHARE:
        return "allocating"
    return "backfilling" if index.backfill is not None or 0 <= age < delay else "active"


class VectorHooks(TableHooks):
    def describe(self, read_view: ReadView, table: Table) -> Members:
        if not table.vectors:
            return {}
        indexes = table.vectors.values()
        members: Members = {"VectorIndexes": [_describe(read_view, table, i) for i in indexes]}
        if any(phase_of(read_view, index) == "allocating" for index in indexes):
            members["TableStatus"] = "UPDATING"
        return members

    def before_update(self, txn: Transaction, table: Table, request: UpdateTable) -> Members | None:
        updates = request.vector_index_updates or []
        if not updates and not table.vectors:
            return None
        names = [update.index_name() for update in updates]
        _check_one_at_a_time(txn, table, request, names)
        _check_definitions(table, request)
        if not updates:
            return None
        if added := updates[0].create:
            _add(txn, table, added.schema(_types(table, request)))
            shown, status = txn.table(table.name), _STATUS["allocating"]
        else:
            _remove(txn, table, names[0])
            shown, status = table, {"IndexStatus": "DELETING"}
        description = describe_table(txn, shown)
        description["TableStatus"] = "UPDATING"
        description["VectorIndexes"][list(shown.vectors).index(names[0])].update(status)
        return description

    def before_delete(self, read_view: ReadView, table: Table) -> None:
        if _unfinished(read_view, table):
            raise indexes_changing()

    def before_drop(self, txn: Transaction, table: Table) -> bool:
        for index in table.vectors.values():
            _discard(txn, index)
        return False


async def finish_backfills(database: Database) -> None:
    """Every write keeps its own entry right, so a backfill only has to pass each item once."""

    def next_steps() -> list[Job[object]]:
        return [
            partial(_fill_chunk, table=table, name=name)
            for table in database.read_view().catalog.values()
            for name, index in table.vectors.items()
            if index.backfill is not None
        ]

    await run_backfills(database, next_steps, _BACKFILL_BEGUN)


def _describe(read_view: ReadView, table: Table, index: VectorIndex) -> Members:
    totals = read_view.totals(index.space)
    return {
        **msgspec.to_builtins(VectorIndexDefinition.of(index.schema)),
        **_STATUS.get(phase_of(read_view, index), {"IndexStatus": table.status}),
        "IndexArn": table.index_arn(index.schema.name),
        "ItemCount": totals.items,
        "IndexSizeBytes": totals.size,
    }


def _unfinished(read_view: ReadView, table: Table) -> set[str]:
    return {name for name, each in table.vectors.items() if phase_of(read_view, each) != "active"}


def _check_one_at_a_time(
    txn: Transaction, table: Table, request: UpdateTable, vector_names: list[str]
) -> None:
    """Vector and global indexes share their names, and the limit on changes under way."""
    added = [each.create.index_name for each in request.vector_index_updates or () if each.create]
    check_names_unused(table, added + [each.index_name for each in request.new_indexes])
    names = [*vector_names, *request.removed_indexes, *(i.index_name for i in request.new_indexes)]
    busy = _unfinished(txn, table) | (
        {table.backfilling.schema.name} if table.backfilling else set()
    )
    if len(names) > 1 or (names and busy - {*names}):
        raise too_many_index_changes()


def _check_definitions(table: Table, request: UpdateTable) -> None:
    """The table's vector indexes must keep their rules after the update, whatever it changes."""
    indexes = [VectorIndexDefinition.of(each.schema) for each in table.vectors.values()]
    indexes += [each.create for each in request.vector_index_updates or () if each.create]
    check_vector_indexes(
        indexes, _types(table, request), request.billing_mode or table.billing_mode
    )
    check_projected_count(
        sum(each.projected_count() for each in indexes)
        + sum(len(each.included) for each in table.indexes.values())
        + sum(len(each.projection.non_key_attributes or ()) for each in request.new_indexes)
    )


def _types(table: Table, request: UpdateTable) -> Types:
    return attribute_types(request.attribute_definitions or []) | key_types(table.schema)


def _add(txn: Transaction, table: Table, schema: VectorSchema) -> None:
    for each in (table, *peers(txn, table)):
        index = VectorIndex(schema, txn.new_space(), backfill=each.space, added=txn.now())
        txn.put_table(each.with_vectors(each.vectors | {schema.name: index}))
        _fill_chunk(txn, each, schema.name)
    txn.signals.add(_BACKFILL_BEGUN)


def _remove(txn: Transaction, table: Table, name: str) -> None:
    if name not in table.vectors:
        raise no_such_index(table, name)
    if phase_of(txn, table.vectors[name]) == "allocating":
        raise in_use(
            "Index creation is in resource allocation phase. Retry deletion during backfilling "
            f"phase or when the index is active. Table: {table.name} Index: {name}"
        )
    for each in (table, *peers(txn, table)):
        kept = each.vectors.copy()
        _discard(txn, kept.pop(name))
        txn.put_table(each.with_vectors(kept))


def _discard(txn: Transaction, index: VectorIndex) -> None:
    txn.discard_space(index.space)
    txn.signals.add(INDEX_DELETED)


def _fill_chunk(txn: Transaction, table: Table, name: str) -> None:
    latest = txn.latest(table)
    index = latest.vectors.get(name) if latest else None
    if latest is None or index is None or index.backfill is None:
        return
    entries, more = txn.range(resume(prefix_bounds(table.space), index.backfill))
    for key, data in entries:
        held = held_part(latest, index.schema, Row.unpack(data).item())
        put_entry(txn, index, key[SPACE_BYTES:], held)
    index = replace(index, backfill=entries[-1][0] if more else None)
    txn.put_table(latest.with_vectors(latest.vectors | {name: index}))
