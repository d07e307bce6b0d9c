"""A parsed statement, which is kept and used with the parameters of many requests."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from daxstore.protocol.expressions.conditions import Condition
from daxstore.protocol.expressions.partiql.literals import build
from daxstore.protocol.expressions.paths import Projection, look_up
from daxstore.protocol.expressions.rules import ValueCheck, first_fault
from daxstore.protocol.expressions.tree import Bindings, Compound, Node, Path
from daxstore.protocol.expressions.updates import Actions, CompiledUpdate
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import Item, Value, check_item, check_value

ITEM = "item"
"""The name of the value that an INSERT puts."""

Verb = Literal["SELECT", "INSERT", "UPDATE", "DELETE", "EXISTS"]


class Columns(Projection):
    """Unlike a ProjectionExpression, a SELECT lifts what each path finds to the top level."""

    __slots__ = ("_paths", "names")

    def __init__(self, paths: Sequence[Path]) -> None:
        self.names = list(dict.fromkeys(path.name for path in paths))
        """The top-level attributes, in the order written."""
        super().__init__(map(Path, self.names))
        self._paths = {_label(path): path for path in paths}

    def apply(self, item: Item) -> Item:
        return {name: found for name, path in self._paths.items() if (found := look_up(path, item))}


def _label(path: Path) -> str:
    """A column is named after the last name in its path, and any indexes that follow it."""
    label = path.name
    for step in path.below:
        label = step if isinstance(step, str) else f"{label}[{step}]"
    return label


class Statement(msgspec.Struct, kw_only=True):
    """A parsed statement. Requests share it, so only the parser may change it."""

    verb: Verb
    table: str
    index: str | None = None
    where: Node | None = None
    columns: Columns | None = None
    """What a SELECT returns. None for `*`."""
    column_fault: str | None = None
    """Why the columns are refused, which DynamoDB says only once it has found the table."""
    order: dict[str, bool] = {}
    """The attributes of ORDER BY, and whether each descends."""
    actions: Actions | None = None
    returning: str = "NONE"
    """RETURNING, as the ReturnValues that means the same."""

    tested: frozenset[str] = frozenset()
    """The top-level names in the WHERE clause."""
    equalities: dict[str, str] = {}
    """Attributes that the WHERE clause as a whole sets equal to a value, and that value's name."""
    term_count: int = 0
    """How many terms the WHERE clause joins with AND."""
    parameter_names: list[str] = []
    constants: dict[str, Value] = {}
    composites: dict[str, Node] = {}
    """Literals that have parameters in them."""
    checks: list[ValueCheck] = []

    def bind(self, parameters: Sequence[Value]) -> dict[str, Value]:
        """The values that the statement's references stand for. `parameters` are canonical."""
        if len(parameters) != len(self.parameter_names):
            raise ValidationException("Number of parameters in request and statement don't match.")
        values = dict(zip(self.parameter_names, parameters, strict=True)) | self.constants
        for name, literal in self.composites.items():
            values[name] = checked_literal(name, literal, values)
        if fault := first_fault(self.checks, values):
            raise ValidationException(fault)
        return values

    def condition(self, values: Bindings) -> Condition | None:
        return Condition(self.where, self.tested, values) if self.where else None

    def update(self, values: Bindings) -> CompiledUpdate | None:
        return CompiledUpdate(self.actions, values) if self.actions else None


def checked_literal(name: str, literal: Node, parameters: Bindings) -> Value:
    if name != ITEM:
        value = build(literal, parameters)
        if isinstance(literal, Compound):
            check_value(value)
        return value
    value = build(literal, parameters, None)
    if "M" not in value:
        raise ValidationException("Unsupported operation: Only a tuple can be inserted")
    check_item(value["M"])
    return value
