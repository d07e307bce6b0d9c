"""The values of the `dynamodb:` IAM condition keys for one access of a request.

Each fact covers what the access could reach or reveal, not only what its request spells out.
"""

from collections.abc import Iterable, Iterator

from daxstore.protocol.expressions import KeyCondition
from daxstore.protocol.iam import UNKNOWN, Fact
from daxstore.protocol.iam.facts import PARTITION_KEYS
from daxstore.protocol.model.schema import KeyAttribute, KeySchema, TableSchema
from daxstore.protocol.model.values import Item
from daxstore.protocol.requests.base import Access

ATTRIBUTES = "dynamodb:attributes"
SCHEMA_KEYS = frozenset(
    {"dynamodb:leadingkeys", ATTRIBUTES, "dynamodb:fulltablescan", *PARTITION_KEYS}
)
"""The condition keys whose values depend on the table's schema."""

_PAGED = frozenset({"Query", "Scan", "PartiQLSelect"})
_WHOLE_ITEM = frozenset({"ALL_ATTRIBUTES", "ALL_OLD", "ALL_NEW"})
# These actions reach no item. Any other that names no keys, such as an export, reaches all items.
_METADATA_ACTIONS = ("Describe", "List")


def contexts(access: Access, schema: TableSchema | None) -> Iterator[dict[str, Fact]]:
    """One set of facts for each partition that the access names. All must be allowed."""
    if access.action.startswith(_METADATA_ACTIONS):
        yield {}
        return
    facts = {ATTRIBUTES: _attributes(access, schema)}
    for key, value in (
        ("dynamodb:select", access.select),
        ("dynamodb:enclosingoperation", access.enclosing_operation),
    ):
        if value is not None:
            facts[key] = Fact((value,))
    if access.return_values is not None:
        facts["dynamodb:returnvalues"] = Fact(_return_values(access, access.return_values))
    for partition in _partitions(access, _key_schema(access, schema)):
        if access.action == "PartiQLSelect":
            scans = Fact(("true" if UNKNOWN in partition else "false",))
            facts["dynamodb:fulltablescan"] = UNKNOWN if schema is None else scans
        named = dict(zip(PARTITION_KEYS, partition, strict=False))
        yield {**facts, **named, "dynamodb:leadingkeys": partition[0]}


def _return_values(access: Access, asked: str) -> tuple[str, ...]:
    if not access.old_on_failure:
        return (asked,)
    return ("ALL_OLD",) if asked == "NONE" else ("ALL_OLD", asked)


def _key_schema(access: Access, schema: TableSchema | None) -> KeySchema | None:
    keyed = schema.indexes.get(access.index) if schema and access.index is not None else schema
    return keyed.key if keyed else None


def _partitions(access: Access, key: KeySchema | None) -> Iterable[tuple[Fact, ...]]:
    if key is None or not access.keys:
        return [(UNKNOWN,) * len(PARTITION_KEYS)]
    items = (access.keys.equalities,) if isinstance(access.keys, KeyCondition) else access.keys
    return dict.fromkeys(
        tuple([_key_value(item, part) for part in key.partition]) for item in items
    )


def _key_value(item: Item, attribute: KeyAttribute) -> Fact:
    """Values are canonical, so a number or a binary has only one spelling.

    A value of the wrong type names no partition, and PartiQL may then read them all.
    """
    content = item.get(attribute.name, {}).get(attribute.type)
    return UNKNOWN if content is None else Fact((content,))


def _attributes(access: Access, schema: TableSchema | None) -> Fact:
    named = access.attributes
    shown = access.return_values or access.select
    is_open = shown is None or shown in _WHOLE_ITEM or access.old_on_failure
    if access.action not in _PAGED:
        return Fact(tuple(named), is_open)
    key = _key_schema(access, schema)
    if schema is None or key is None:
        return Fact(tuple(named), is_open=True)
    keys = key.names | schema.key.names
    if shown == "ALL_PROJECTED_ATTRIBUTES" and access.index is not None:
        projected = schema.indexes[access.index].projected
        return Fact(tuple(named | keys | (projected or frozenset())), projected is None)
    # LastEvaluatedKey shows the keys, but AWS's own examples leave some out of their lists.
    return Fact(tuple(named or keys), is_open, incidental=tuple(keys))
