"""The query planner: it finds the key ranges that a WHERE clause can match.

The conditions on key attributes are expanded into branches joined by OR (disjunctive form). If
every branch names a partition, each becomes one range of keys and the SELECT is a series of
queries; otherwise it is a scan. The ranges may include items that do not match, because the
whole clause is still applied as a filter.
"""

from collections.abc import Container, Iterable
from functools import reduce
from typing import Any, NamedTuple

from daxstore.protocol.expressions.conditions import Condition
from daxstore.protocol.expressions.key_conditions import KEY_OPERATORS, check_not_empty
from daxstore.protocol.expressions.partiql.statement import Statement
from daxstore.protocol.expressions.tree import (
    MIRRORED,
    Bindings,
    Compound,
    Constant,
    Node,
    Path,
    attributes_in,
    constant,
    split,
    walk,
)
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.keys import Bounds, KeyRange, range_bounds
from daxstore.protocol.model.schema import KeyAttribute, KeySchema
from daxstore.protocol.model.values import Item, Value, order_key

MAX_PARTITIONS = 50  # the developer guide, "PartiQL operators for DynamoDB"
# ANDs of ORs multiply. Past this many terms, part of the clause is left to the filter alone.
_MAX_TERMS = 512


class _Restriction(NamedTuple):
    """A term that compares an attribute with values."""

    name: str
    operator: str
    operands: tuple[Value, ...]


class _Branch(NamedTuple):
    terms: tuple[_Restriction, ...] = ()
    filtered: bool = False
    """Whether the branch has other conditions, which only a filter can apply."""
    vague: bool = False
    """Whether such a condition names a key attribute. DynamoDB then allows overlapping ranges."""


_OVERLAP = "Overlapping conditions with range keys are not supported in where clause"
_GIVEN_UP = _Branch(filtered=True, vague=True)


class _Span(NamedTuple):
    bounds: Bounds
    branch: _Branch


class KeyPlan(NamedTuple):
    ranges: list[Bounds] | None
    """The key ranges in reading order, without the key space prefix. None for a scan."""
    reverse: bool
    filtered: bool
    """Whether the ranges may hold items that do not match."""


def exact_key(statement: Statement, values: Bindings, key: KeySchema) -> Item | None:
    """The one key that the WHERE clause allows, if it sets each key attribute equal to a value."""
    if not key.names <= statement.equalities.keys():
        return None
    return {
        attribute.name: _checked(attribute, values[statement.equalities[attribute.name]])
        for attribute in key.attributes
    }


def pinned_values(statement: Statement, values: Bindings) -> tuple[Item, ...]:
    """The combinations of values that equalities require. Every match has one of them.

    If an attribute has two equalities, a plan may use either, so both values are included.
    """
    certain = {name: values[value] for name, value in statement.equalities.items()}
    if statement.where is None or len(certain) == statement.term_count:
        return (certain,)
    pinned = [
        {term.name: term.operands[0] for term in branch.terms if term.operator == "="} | certain
        for branch in _branches(statement.where, values, statement.tested)
    ]
    listed = {(name, id(value)) for item in pinned for name, value in item.items()}
    rivals = [
        pinned[0] | {name: value}
        for node in walk([statement.where])
        if isinstance(node, Compound) and node.operator in ("=", "IN")
        for branch in _comparison(node, values, statement.tested)
        for name, _, (value,) in branch.terms
        if (name, id(value)) not in listed
    ]
    return (*pinned, *rivals)


def is_keyed(statement: Statement, key: KeySchema) -> bool:
    """Whether the WHERE clause as a whole, not branch by branch, names its partitions."""
    name = key.partition[0].name
    return name in statement.equalities or any(
        isinstance(term, Compound) and term.operator == "IN" and term.operands[0] == Path(name)
        for term in (split(statement.where, "AND") if statement.where else ())
    )


def plan_select(statement: Statement, values: Bindings, key: KeySchema) -> KeyPlan:
    """Plan a SELECT. `key` has one partition attribute and at most one sort attribute."""
    where, order = statement.where, statement.order
    branches = _branches(where, values, key.names, key.partition[0].name) if where else [_Branch()]
    partitions = _by_partition(branches, key)
    if order:
        _check_order(statement, values, key, is_scan=partitions is None)
    if partitions is None:
        return KeyPlan(None, False, where is not None)
    if len(partitions) > MAX_PARTITIONS:
        raise ValidationException("Too many decomposed read operations for a given query.")
    if where and len(branches) > 1 and key.partition[0].name in statement.equalities:
        _check_negations(where, key)
    ranked: Iterable[Any] = partitions
    if (descending := order.get(key.partition[0].name)) is not None:
        ranked = sorted(partitions, reverse=descending)
    reverse = any(order.get(attribute.name) for attribute in key.sort)
    ranges: list[Bounds] = []
    for rank in ranked:
        merged = _merge(partitions[rank], key)
        ranges += reversed(merged) if reverse else merged
    return KeyPlan(ranges, reverse, any(branch.filtered for branch in branches))


def _branches(
    node: Node, values: Bindings, names: Container[str], partition: str | None = None
) -> list[_Branch]:
    """Expand `node` over the attributes `names`. Terms on `partition` are dropped last."""
    assert isinstance(node, Compound)
    if node.operator not in ("AND", "OR"):
        return _comparison(node, values, names)
    parts = [_branches(term, values, names, partition) for term in split(node, node.operator)]
    if node.operator == "AND":
        return _product(parts, partition)
    branches = [branch for part in parts for branch in part]
    if len(branches) > _MAX_TERMS:
        return [_GIVEN_UP]
    if any(branch.terms or branch.vague for branch in branches):
        return branches
    return [_Branch(filtered=True)]


def _product(factors: list[list[_Branch]], partition: str | None) -> list[_Branch]:
    """Distribute AND over OR up to the limit: factors that name partitions, then the smallest."""
    product, *rest = sorted(factors, key=lambda each: (not _all_pin(each, partition), len(each)))
    tails = [each[0] for each in rest if len(each) == 1]
    for factor in (each for each in rest if len(each) > 1):
        if _weight(product) * len(factor) + _weight(factor) * len(product) > _MAX_TERMS:
            tails.append(_GIVEN_UP)
            break
        product = [_both(one, two) for one in product for two in factor]
    tail = reduce(_both, tails, _Branch())
    if len(tail.terms) * len(product) > _MAX_TERMS:
        tail = _GIVEN_UP
    return [_both(branch, tail) for branch in product]


def _both(one: _Branch, two: _Branch) -> _Branch:
    return _Branch(one.terms + two.terms, one.filtered or two.filtered, one.vague or two.vague)


def _weight(branches: list[_Branch]) -> int:
    return sum(len(branch.terms) or 1 for branch in branches)


def _all_pin(branches: list[_Branch], name: str | None) -> bool:
    return all(_equality(branch, name) for branch in branches)


def _equality(branch: _Branch, name: str | None) -> _Restriction | None:
    return next((term for term in branch.terms if term.name == name and term.operator == "="), None)


def _comparison(node: Compound, values: Bindings, names: Container[str]) -> list[_Branch]:
    operator, (subject, *others) = node.operator, node.operands
    if operator in MIRRORED and not isinstance(subject, Path):
        operator, subject, others = MIRRORED[operator], others[0], [subject]
    operands = tuple(filter(None, (constant(other, values) for other in others)))
    if isinstance(subject, Path) and subject.name in names and not subject.below:
        if len(operands) == len(others) and operator == "IN":
            return [_Branch((_Restriction(subject.name, "=", (operand,)),)) for operand in operands]
        if len(operands) == len(others) and operator in KEY_OPERATORS:
            return [_Branch((_Restriction(subject.name, operator, operands),))]
    return [_Branch(filtered=True, vague=any(name in names for name in attributes_in([node])))]


def _by_partition(branches: list[_Branch], key: KeySchema) -> dict[Any, list[_Span]] | None:
    """Group the branches' ranges by partition key. None if any branch lacks a partition key."""
    (attribute,) = key.partition
    chosen = [_equality(branch, attribute.name) for branch in branches]
    if None in chosen:
        return None
    partitions: dict[Any, list[_Span]] = {}
    for term, branch in zip(filter(None, chosen), branches, strict=True):
        if attribute.type not in term.operands[0] and _has_two_sided_range(branch, key):
            return None  # DynamoDB runs a scan in this case, and finds nothing
        partition = _checked(attribute, term.operands[0])
        span = _Span(_bounds(partition, branch, key), branch)
        partitions.setdefault(order_key(partition), []).append(span)
    return partitions


def _has_two_sided_range(branch: _Branch, key: KeySchema) -> bool:
    sort_names = {attribute.name for attribute in key.sort}
    return {"<", ">"} <= {term.operator[0] for term in branch.terms if term.name in sort_names}


def _bounds(partition: Value, branch: _Branch, key: KeySchema) -> Bounds:
    low, high = range_bounds(b"", KeyRange((partition,)))
    for name, operator, operands in branch.terms:
        if key.sort and name == key.sort[0].name:
            operands = tuple(_checked(key.sort[0], operand) for operand in operands)
            if operator == "=":
                selected = KeyRange((partition,), operands)
            else:
                selected = KeyRange((partition,), (), operator.lower(), operands)  # type: ignore[arg-type]
            start, end = range_bounds(b"", selected)
            low, high = max(low, start), min(high, end)
        elif not _partition_passes(partition, operator, operands):
            return low, low
    return low, high


def _partition_passes(partition: Value, operator: str, operands: tuple[Value, ...]) -> bool:
    if operator == "=":
        return operands[0] == partition
    test = Compound(operator, tuple(map(Constant, (partition, *operands))))
    return Condition(test, frozenset(), {}).matches({})


def _checked(attribute: KeyAttribute, value: Value) -> Value:
    if attribute.type not in value:
        raise ValidationException(
            "Key attribute's data type should match its data type in table's schema: "
            f"Key {attribute.name}"
        )
    check_not_empty(attribute, value)
    return value


def _merge(spans: list[_Span], key: KeySchema) -> list[Bounds]:
    """Sort and merge one partition's ranges. Refuses the overlaps that DynamoDB refuses."""
    lenient = any(branch.vague or low >= high for (low, high), branch in spans) or all(
        branch.filtered and all(term.name == key.partition[0].name for term in branch.terms)
        for _, branch in spans
    )
    merged: list[Bounds] = []
    for low, high in sorted(span.bounds for span in spans):
        if low >= high:
            continue
        if not merged or low >= merged[-1][1]:
            merged.append((low, high))
        elif lenient:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            raise ValidationException(_OVERLAP)
    return merged


def _check_negations(where: Node, key: KeySchema) -> None:
    """With an equality on the partition key, DynamoDB refuses an OR that negates the sort key."""
    choices = [term for term in split(where, "AND") if _is(term, "OR")]
    negated = attributes_in(node for node in walk(choices) if _is(node, "NOT"))
    if any(attribute.name in negated for attribute in key.sort):
        raise ValidationException(_OVERLAP)


def _is(node: Node, operator: str) -> bool:
    return isinstance(node, Compound) and node.operator == operator


def _check_order(statement: Statement, values: Bindings, key: KeySchema, is_scan: bool) -> None:
    partition_name = key.partition[0].name
    if statement.where is None:
        raise ValidationException(
            "Must have WHERE clause in the statement when using ORDER BY clause."
        )
    if is_scan:
        raise ValidationException(
            "Must have at least one non-optional hash key condition in WHERE clause when using "
            "ORDER BY clause."
        )
    for name in statement.order:
        if name not in key.names:
            raise ValidationException(
                f"Variable reference {name} in ORDER BY clause must be part of the primary key"
            )
    conditions = _branches(statement.where, values, {partition_name})
    if len(conditions) > 1 and next(iter(statement.order)) != partition_name:
        raise ValidationException(
            "Must have hash key in ORDER BY clause when more than one hash key condition specified "
            "in WHERE clause."
        )
