"""A PartiQL statement with its parameters, and its conversion to an action on one item."""

from collections.abc import Sequence
from typing import Self

import msgspec

from daxstore.protocol.expressions import CompiledUpdate, Condition
from daxstore.protocol.expressions.partiql import Statement, planner
from daxstore.protocol.expressions.partiql.statement import ITEM
from daxstore.protocol.expressions.tree import Bindings
from daxstore.protocol.model.errors import DuplicateItemException, ValidationException
from daxstore.protocol.model.images import Image
from daxstore.protocol.model.packing import PackedValues
from daxstore.protocol.model.schema import IndexSchema, TableSchema
from daxstore.protocol.model.values import ITEM_TOO_LARGE, MAX_ITEM_BYTES, Item, Value, item_size
from daxstore.protocol.requests.actions import Check, Delete, Get, Put, Update, Write
from daxstore.protocol.requests.base import Access
from daxstore.protocol.requests.ranges import filter_not_projected, not_projected


class _Absent(Condition):
    """The condition of an INSERT: the item must not exist. It raises its own error."""

    def __init__(self) -> None:
        self.attributes = frozenset()
        self.matches = self._require_absent

    @staticmethod
    def _require_absent(item: Item) -> bool:
        if item:
            raise DuplicateItemException("Duplicate primary key exists in table")
        return True


class _IfPresent(Condition):
    """The WHERE clause of a DELETE, which a missing item passes."""

    def __init__(self, condition: Condition) -> None:
        self.attributes = condition.attributes
        self.matches = lambda item: not item or condition.matches(item)


_ABSENT = _Absent()


class BoundStatement(msgspec.Struct):
    statement: Statement
    values: Bindings
    """A write keeps only an outline of large values: see `PackedValues`."""
    consistent: bool
    old_on_failure: bool
    image: Image | None = None
    """The item of an INSERT."""
    condition: Condition | None = None
    update: CompiledUpdate | None = None
    """The WHERE clause and the changes of any other write."""

    @classmethod
    def of(
        cls,
        statement: Statement,
        parameters: Sequence[Value],
        size: int,
        consistent: bool,
        old_on_failure: bool,
    ) -> Self:
        """`parameters` are canonical, and `size` is their size."""
        values = statement.bind(parameters)
        if statement.verb == "SELECT":
            return cls(statement, values, consistent, old_on_failure)
        if statement.verb == "INSERT":
            item = values[ITEM]["M"]
            image = Image.outlined(item, item_size(item))
            return cls(statement, {}, consistent, old_on_failure, image)
        condition, update = statement.condition(values), statement.update(values)
        if packed := PackedValues.if_large(values, size):
            packed.hand_to(condition, update)
            values = packed.outline
        return cls(statement, values, consistent, old_on_failure, None, condition, update)

    @property
    def table(self) -> str:
        return self.statement.table

    @property
    def only_reads(self) -> bool:
        return self.statement.verb == "SELECT"

    def access(self, enclosing_operation: str | None = None) -> Access:
        """The IAM access. Its keys are the WHERE clause's equalities, which may omit the key."""
        statement = self.statement
        named = statement.tested
        for part in (statement.columns, statement.actions):
            named |= part.attributes if part else frozenset()
        keys: tuple[Item, ...]
        if self.image is not None:
            keys = (self.image.outline,)
            named = frozenset(keys[0])
        else:
            keys = planner.pinned_values(statement, self.values)
        select = returned = None
        if statement.verb in ("SELECT", "EXISTS"):
            select = "ALL_PROJECTED_ATTRIBUTES" if statement.index else "ALL_ATTRIBUTES"
        if not self.only_reads:
            returned = statement.returning
        return Access(
            "PartiQLSelect" if select else f"PartiQL{statement.verb.title()}",
            statement.table,
            statement.index,
            keys if all(keys) else None,
            named,
            "SPECIFIC_ATTRIBUTES" if statement.columns else select,
            returned,
            enclosing_operation,
            self.old_on_failure and not self.only_reads,
        )

    def index(self, schema: TableSchema) -> IndexSchema | None:
        """The index that a SELECT reads, if any. Refuses what cannot be read from it."""
        statement = self.statement
        index = None
        if statement.index is not None:
            if statement.index in schema.vectors:
                raise ValidationException("Scan operation not supported on this index type")
            index = schema.indexes.get(statement.index)
            if index is None:
                raise ValidationException("The table does not have the specified index")
            if len(index.key.partition) > 1 or len(index.key.sort) > 1:
                raise ValidationException(
                    "PartiQL statements cannot be executed on tables with multi-attribute HASH "
                    "keys or multi-attribute RANGE keys."
                )
            if self.consistent and not index.local:
                raise ValidationException(
                    "Strongly consistent read is not supported on Global Secondary Indexes"
                )
            if index.projected is not None:
                self._check_projected(index, index.projected)
        if statement.column_fault:
            raise ValidationException(statement.column_fault)
        return index

    def _check_projected(self, index: IndexSchema, held: frozenset[str]) -> None:
        statement = self.statement
        columns = statement.columns.names if statement.columns and not index.local else ()
        if lacking := [name for name in columns if name not in held]:
            raise not_projected(index, lacking)
        lacking = sorted(statement.tested - held)
        if lacking and planner.is_keyed(statement, index.key):
            raise filter_not_projected(index, lacking)

    def get(self, schema: TableSchema) -> Get | None:
        """The equivalent Get, if a SELECT names a table's whole key and has no other condition."""
        statement = self.statement
        if self.index(schema) or statement.order or statement.term_count != len(schema.key.names):
            return None
        key = planner.exact_key(statement, self.values, schema.key)
        return None if key is None else Get(statement.table, key, statement.columns)

    def write(self, schema: TableSchema) -> Write:
        """The action of any statement but a SELECT."""
        statement = self.statement
        if self.image is not None:
            if self.image.row.size > MAX_ITEM_BYTES:
                raise ValidationException(ITEM_TOO_LARGE)
            return Put(statement.table, self.image, _ABSENT)
        key = planner.exact_key(statement, self.values, schema.key)
        asks_more = statement.term_count > len(schema.key.names)
        if statement.verb == "EXISTS" and (key is None or not asks_more or self.index(schema)):
            raise ValidationException(
                "EXISTS() must contain a single item read with additional condition"
            )
        condition = self.condition  # it holds the key, so a missing item fails it
        if key is None or condition is None:
            raise ValidationException(
                "Where clause does not contain a mandatory equality on all key attributes"
            )
        if statement.verb == "EXISTS":
            return Check(statement.table, key, condition, self.old_on_failure)
        if statement.verb == "DELETE":
            condition = _IfPresent(condition) if asks_more else None
            return Delete(statement.table, key, condition, self.old_on_failure)
        return Update(statement.table, key, self.update, condition, self.old_on_failure)
