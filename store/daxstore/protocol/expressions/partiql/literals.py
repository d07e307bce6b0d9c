"""Converts the literals in a PartiQL statement to attribute values.

A literal is a `Constant` whose number is still as written, a `Reference` to a parameter, or a
`Compound` named after the bracket that opens it. The operands of `{` are names and values in turn.
"""

from daxstore.protocol.expressions.tree import Bindings, Compound, Constant, Node, Reference
from daxstore.protocol.model import numbers
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import Value, check_value, type_of

CLOSERS = {"[": "]", "{": "}", "<<": ">>"}


def build(node: Node, parameters: Bindings, place: str | None = "root") -> Value:
    """The value, with canonical numbers and sets. Its depth and names are not yet checked.

    `place` is the value's path in error messages. It is None for a whole item.
    """
    if isinstance(node, Reference):
        return parameters[node.name]
    if isinstance(node, Constant):
        try:
            return {"N": numbers.canonical(node.value["N"])} if "N" in node.value else node.value
        except numbers.InvalidNumber as error:
            raise ValidationException(f"{error.message} under {place}") from None
    assert isinstance(node, Compound)
    if node.operator == "{":
        return {"M": _members(node.operands, parameters, place)}
    elements = [
        build(element, parameters, f"{place}[{index}]")
        for index, element in enumerate(node.operands)
    ]
    return {"L": elements} if node.operator == "[" else _set(elements)


def _members(
    operands: tuple[Node, ...], parameters: Bindings, place: str | None
) -> dict[str, Value]:
    members = {}
    for key, member in zip(operands[::2], operands[1::2], strict=True):
        name = build(key, parameters).get("S")
        if name is None:
            raise ValidationException("The keys of a tuple must be strings")
        if name in members:
            raise ValidationException(f"Duplicate key in a tuple: {name}")
        members[name] = build(member, parameters, f"{place}.{name}" if place else "root")
    return members


def _set(members: list[Value]) -> Value:
    if not members:
        raise ValidationException("Empty bags are not supported")
    kind = type_of(members[0])
    if kind not in ("S", "N", "B") or any(kind not in member for member in members):
        raise ValidationException("A bag must hold only strings, only numbers or only binaries")
    value = {f"{kind}S": [member[kind] for member in members]}
    check_value(value)
    return value
