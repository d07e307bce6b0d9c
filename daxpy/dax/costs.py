"""Consumed capacity and item collection metrics, as DAX's replies carry them.

Every amount is a float, because Go's client reads no integer in these places.
"""

from typing import Any

from daxpy.dax import cbor
from daxpy.dax.values import to_cbor

_Json = dict[str, Any]

_INDEXES = ("GlobalSecondaryIndexes", "LocalSecondaryIndexes")
_AMOUNTS = {"CapacityUnits": 1, "ReadCapacityUnits": 2, "WriteCapacityUnits": 3}
_TABLE_NAME, _TABLE, _FIRST_INDEXES = 4, 5, 6


def packed_capacity(consumed: _Json) -> bytes:
    """The form for all operations but transactions."""
    table = _units(consumed["Table"]) if "Table" in consumed else None
    indexes = [
        {name: _units(each) for name, each in consumed[kind].items()} if kind in consumed else None
        for kind in _INDEXES
    ]
    return cbor.encode([consumed["TableName"], _units(consumed), table, *indexes])


def numbered_capacity(consumed: _Json) -> dict[int, object]:
    """The form for transactions, which tells reads from writes."""
    fields: dict[int, object] = {_TABLE_NAME: consumed["TableName"], **_amounts(consumed)}
    if "Table" in consumed:
        fields[_TABLE] = _amounts(consumed["Table"])
    for number, kind in enumerate(_INDEXES, _FIRST_INDEXES):
        if kind in consumed:
            fields[number] = {name: _amounts(each) for name, each in consumed[kind].items()}
    return fields


def packed_metrics(metrics: _Json) -> bytes:
    (key,) = metrics["ItemCollectionKey"].values()
    return cbor.encode([*to_cbor([key]), *map(float, metrics["SizeEstimateRangeGB"])])


def metrics_by_table(reply: _Json) -> dict[str, list[bytes]]:
    tables = reply.get("ItemCollectionMetrics") or {}
    return {table: [*map(packed_metrics, metrics)] for table, metrics in tables.items()}


def _units(capacity: _Json) -> float:
    return float(capacity.get("CapacityUnits", 0))


def _amounts(capacity: _Json) -> dict[int, float]:
    return {number: float(capacity[name]) for name, number in _AMOUNTS.items() if name in capacity}
