"""What DynamoDB refuses in an expression whose syntax is right.

DynamoDB checks function names first, then reserved words, and then goes through the text
from left to right and reports the first fault that it meets. Some faults lie in the values,
which change from request to request. So that last pass is recorded as a list of checks: it is made
once for a text, and run for each request.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from daxstore.protocol.expressions.grammar import MAX_OPERATORS, too_many_operators
from daxstore.protocol.expressions.parser import invalid
from daxstore.protocol.expressions.reserved import RESERVED_WORDS
from daxstore.protocol.expressions.tree import (
    COMPARATORS,
    Action,
    Bindings,
    Compound,
    Node,
    Path,
    Reference,
    Step,
    constant,
    walk,
)
from daxstore.protocol.model.values import MAX_DEPTH, ORDER, SET_TYPES, TYPES, Value, order_key

T = TypeVar("T")

ValueCheck = Callable[[Bindings], str | None]
"""A check of a request's values. It returns an error message, or None if they pass."""

MAX_IN_OPERANDS = 100  # the developer guide, "Constraints in Amazon DynamoDB"
MAX_LIST_INDEX = 2**31 - 1

_CONNECTIVES = frozenset({"AND", "OR", "NOT"})
_OPERATORS = _CONNECTIVES | COMPARATORS | {"BETWEEN", "IN", "+", "-"}
# Functions, with the number of their operands.
TESTS = {
    "attribute_exists": 1,
    "attribute_not_exists": 1,
    "attribute_type": 2,
    "begins_with": 2,
    "contains": 2,
}
CONDITION_FUNCTIONS = TESTS | {"size": 1}
UPDATE_FUNCTIONS = {"if_not_exists": 2, "list_append": 2}
_FUNCTIONS = CONDITION_FUNCTIONS | UPDATE_FUNCTIONS

_PATH_FIRST = frozenset({"attribute_exists", "attribute_not_exists", "if_not_exists"})
_OPERAND_TYPES: dict[str, Collection[str]] = {
    **dict.fromkeys(("<", "<=", ">", ">=", "BETWEEN"), ORDER),
    "+": {"N"},
    "-": {"N"},
    "begins_with": {"S", "B"},
    "list_append": {"L"},
    "size": TYPES - {"N", "BOOL", "NULL"},
}
ACTION_TYPES = {"ADD": SET_TYPES | {"N"}, "DELETE": SET_TYPES}
_TYPE_NAMES = {
    "S": "STRING",
    "N": "NUMBER",
    "B": "BINARY",
    "M": "MAP",
    "L": "LIST",
    "BOOL": "BOOLEAN",
    "NULL": "NULL",
}


class Review:
    """Resolves the names in one expression, and collects and runs the checks on its values."""

    def __init__(self, parameter: str, names: Mapping[str, str], values: Bindings) -> None:
        self.parameter = parameter
        self._names = names
        self._values = values
        self.used: set[str] = set()
        self.checks: list[str | ValueCheck] = []
        """The checks in the order to run them. A string is a placeholder that must be defined."""

    def condition(self, root: Node) -> Node:
        self._survey([root], CONDITION_FUNCTIONS, "a condition")
        return self._passed(self._resolve(root))

    def projection(self, paths: Sequence[Path]) -> list[Path]:
        self._survey(paths, {}, "a projection")
        return self._passed([self._path(path) for path in paths])

    def update(self, actions: Sequence[Action], sections: Sequence[str]) -> list[Action]:
        nodes = [node for action in actions for node in (action.path, action.operand) if node]
        self._survey(nodes, UPDATE_FUNCTIONS, "an update")
        for place, section in enumerate(sections):
            if section in sections[:place]:
                raise invalid(
                    self.parameter,
                    f'The "{section}" section can only be used once in an update expression;',
                )
        return self._passed([self._action(action) for action in actions])

    def _passed(self, resolved: T) -> T:
        if fault := first_fault(self.checks, self._values):
            raise invalid(self.parameter, fault)
        return resolved

    def _refuse(self, detail: str) -> None:
        """Add a check that always fails. An earlier check that fails is reported instead."""
        self.checks.append(lambda _: detail)

    def _survey(self, roots: Sequence[Node], functions: Collection[str], place: str) -> None:
        nodes = list(walk(roots))
        operations = [node for node in nodes if isinstance(node, Compound)]
        detail = _unknown_function(operations, functions, place)
        if not detail and functions is CONDITION_FUNCTIONS:
            detail = misplaced_function(roots[0], operations)
        elif not detail:
            detail = _nested_append(operations)
        if detail := detail or _reserved_word(nodes):
            raise invalid(self.parameter, detail)
        if len(operations) > MAX_OPERATORS:
            raise invalid(self.parameter, too_many_operators(len(operations)))

    def _action(self, action: Action) -> Action:
        path = self._path(action.path)
        operand = action.operand and self._resolve(action.operand)
        if isinstance(operand, Reference) and action.verb in ACTION_TYPES:
            self.checks.append(partial(_check_action_type, action.verb, operand.name))
        return Action(action.verb, path, operand)

    def _resolve(self, node: Node) -> Node:
        if isinstance(node, Path):
            return self._path(node)
        if isinstance(node, Reference):
            self.used.add(node.name)
            self.checks.append(node.name)
        elif isinstance(node, Compound):
            node = Compound(node.operator, tuple(map(self._resolve, node.operands)))
            if detail := malformed(node):
                self._refuse(detail)
            else:
                self.checks += value_checks(node)
        return node

    def _path(self, path: Path) -> Path:
        resolved = Path(self._name(path.name), tuple(map(self._step, path.below)))
        if detail := overlong(resolved):
            self._refuse(detail)
        return resolved

    def _step(self, step: Step) -> Step:
        return self._name(step) if isinstance(step, str) else step

    def _name(self, name: str) -> str:
        if name.startswith("#"):
            self.used.add(name)
            if name in self._names:
                return self._names[name]
            self._refuse(
                "An expression attribute name used in the document path is not defined; "
                f"attribute name: {name}"
            )
        return name


def first_fault(checks: Iterable[str | ValueCheck], values: Bindings) -> str | None:
    for check in checks:
        if isinstance(check, str):
            if check not in values:
                return (
                    "An expression attribute value used in expression is not defined; "
                    f"attribute value: {check}"
                )
        elif detail := check(values):
            return detail
    return None


# Faults in the text


def _unknown_function(
    operations: list[Compound], allowed: Collection[str], place: str
) -> str | None:
    for function in (operation.operator for operation in operations):
        if function in _OPERATORS or function in allowed:
            continue
        if function in _FUNCTIONS:
            return f"The function is not allowed in {place} expression; function: {function}"
        return f"Invalid function name; function: {function}"
    return None


def misplaced_function(root: Node, operations: list[Compound]) -> str | None:
    """The error for a boolean function used as an operand, or `size` used as a condition."""
    for parent in (Compound("NOT", (root,)), *operations):
        misfits = ("size",) if parent.operator in _CONNECTIVES else TESTS
        for node in parent.operands:
            if isinstance(node, Compound) and node.operator in misfits:
                return _misused(node.operator)
    return None


def _nested_append(operations: list[Compound]) -> str | None:
    for parent in operations:
        for node in parent.operands:
            if isinstance(node, Compound) and node.operator == parent.operator == "list_append":
                return _misused(node.operator)
    return None


def _misused(function: str) -> str:
    return f"The function is not allowed to be used this way in an expression; function: {function}"


def _reserved_word(nodes: list[Node]) -> str | None:
    for step in (step for node in nodes if isinstance(node, Path) for step in node.steps):
        if isinstance(step, str) and step.upper() in RESERVED_WORDS:
            return f"Attribute name is a reserved keyword; reserved keyword: {step}"
    return None


def overlong(path: Path) -> str | None:
    if (levels := len(path.steps)) > MAX_DEPTH:
        return f"The document path has too many nesting levels; nesting levels: {levels}"
    for step in path.below:
        if isinstance(step, int) and step > MAX_LIST_INDEX:
            return f"List index is not within the allowable range; index: [{step}]"
    return None


def malformed(operation: Compound) -> str | None:
    """The error in an operation that does not depend on the request's values, if any."""
    operator = operation.operator
    if (count := len(operation.operands)) != _FUNCTIONS.get(operator, count):
        return (
            "Incorrect number of operands for operator or function; "
            f"operator or function: {operator}, number of operands: {count}"
        )
    first, *rest = operation.operands
    if operator in _PATH_FIRST and not isinstance(first, Path):
        return f"Operator or function requires a document path; operator or function: {operator}"
    if operator == "IN" and len(rest) > MAX_IN_OPERANDS:
        return (
            f"The IN operator is provided with too many operands; number of operands: {len(rest)}"
        )
    if (operator in COMPARATORS or operator in TESTS) and isinstance(first, Path) and first in rest:
        return (
            "The first operand must be distinct from the remaining operands for this operator or "
            f"function; operator: {operator}, first operand: {first}"
        )
    return None


# Faults in the values


def value_checks(operation: Compound) -> list[ValueCheck]:
    operator, operands = operation.operator, operation.operands
    checks: list[ValueCheck] = []
    if operator in _OPERAND_TYPES:
        checks += [
            partial(_check_type, operator, _OPERAND_TYPES[operator], operand)
            for operand in operands
            if not isinstance(operand, Path)
        ]
    if operator == "BETWEEN":
        checks.append(partial(_check_bounds, operands[1], operands[2]))
    elif operator == "attribute_type":
        checks.append(partial(_check_type, operator, {"S"}, operands[1]))
        checks.append(partial(_check_type_name, operands[1]))
    return checks


def _check_type(
    operator: str, allowed: Collection[str], node: Node, values: Bindings
) -> str | None:
    if value := constant(node, values):
        (kind,) = value
    elif isinstance(node, Compound) and node.operator in ("size", "list_append"):
        kind = "N" if node.operator == "size" else "L"
    elif operator == "attribute_type":  # the type's name cannot come from the item
        kind = "{NS,SS,L,BS,N,M,B,BOOL,NULL,S}"
    else:
        return None
    if kind in allowed:
        return None
    return (
        "Incorrect operand type for operator or function; "
        f"operator or function: {operator}, operand type: {kind}"
    )


def _check_action_type(verb: str, reference: str, values: Bindings) -> str | None:
    (kind,) = values[reference]
    if kind in ACTION_TYPES[verb]:
        return None
    return (
        f"Incorrect operand type for operator or function; operator: {verb}, "
        f"operand type: {_TYPE_NAMES[kind]}, typeSet: ALLOWED_FOR_{verb}_OPERAND"
    )


def _check_type_name(node: Node, values: Bindings) -> str | None:
    value = constant(node, values)
    if value is None or value["S"] in TYPES:
        return None
    return (
        f"Invalid attribute type name found; type: {value['S']}, "
        "valid types: { B,NULL,SS,BOOL,L,BS,N,NS,S,M }"
    )


def _check_bounds(low_node: Node, high_node: Node, values: Bindings) -> str | None:
    low, high = constant(low_node, values), constant(high_node, values)
    if low is None or high is None:
        return None
    if low.keys() != high.keys():
        need = "same data type for lower and upper bounds"
    elif order_key(low) > order_key(high):
        need = "upper bound to be greater than or equal to lower bound"
    else:
        return None
    return (
        f"The BETWEEN operator requires {need}; lower bound operand: {_shown(low)}, "
        f"upper bound operand: {_shown(high)}"
    )


def _shown(value: Value) -> str:
    ((kind, content),) = value.items()
    return f"AttributeValue: {{{kind}:{content}}}"
